"""What the user can ask of a segmentation."""

from dataclasses import dataclass
from typing import Any, Self

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import declare_parameter, declare_seed_parameter
from covey.methods.core.parameters import get_declared_parameters, validate_parameters

MAX_SEGMENTS = 50


@dataclass(frozen=True)
class SegmentOptions:
    n_clusters: int | range = declare_parameter(
        range(3, 9), "the number of segments, or a range to select it from", minimum=2, maximum=MAX_SEGMENTS
    )
    min_share: float = declare_parameter(
        0.05, "the smallest share of the rows that a segment may have", minimum=0, maximum=0.5
    )
    random_state: int = declare_seed_parameter()

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Validate the values. None selects the default."""
        given = {name: value for name, value in keywords.items() if value is not None}
        options = cls(**validate_parameters(get_declared_parameters(SegmentOptions), given, "segment"))
        if not options.counts:
            raise InputError(
                t"No number of segments in {Option('n_clusters', options.n_clusters)} lets each have "
                t"{Option('min_share', options.min_share)} of the rows. Lower either."
            )
        return options

    @property
    def counts(self) -> list[int]:
        """The requested numbers of segments that `min_share` permits, ascending."""
        requested = [self.n_clusters] if isinstance(self.n_clusters, int) else sorted(self.n_clusters)
        return [count for count in requested if count * self.min_share <= 1]
