"""The fitted parameters of preprocessing, which `Preprocessor` applies and `serialization` saves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from covey.diagnostics import Diagnostic
from covey.embeddings import PCAProjection
from covey.embeddings.landmarks import LandmarkEmbedding
from covey.embeddings.reduction import EmbeddingModel, make_axis_names
from covey.io.units import ColumnUnit
from covey.preprocessing.adjustment import Adjustment
from covey.preprocessing.encoder import FeatureEncoder
from covey.preprocessing.transforms import FeatureTransform
from covey.runtime import FloatArray
from covey.spatial.distances import EUCLIDEAN, Distance


@dataclass(frozen=True, eq=False)
class PreprocessorState:
    encoder: FeatureEncoder
    metric: str = "euclidean"
    array_width: int | None = None  # the fitted array's number of columns; None for a table
    load_imputation_neighbors: Callable[[], FloatArray] | None = None  # None disables imputation
    # Whether input rows are stored: as embedding landmarks, or as the neighbors of saved formats 1 and 2.
    has_training_rows: bool = False
    components: PCAProjection | None = None  # of automatic PCA, or of Mahalanobis whitening
    excluded_columns: Mapping[str, str] = field(default_factory=dict)  # each unused column's exclusion reason
    notes: tuple[Diagnostic, ...] = ()
    minkowski_p: float = 2.0
    # From the fitted file's field separator to its decimal separator, for reading new files of that kind.
    decimal_by_separator: Mapping[str, str] = field(default_factory=dict)
    feature_transform: FeatureTransform | None = None  # the `transform` option
    reduction: EmbeddingModel | None = None  # the `reduce` option
    units: Mapping[str, ColumnUnit] | None = field(default_factory=dict)  # None in saved formats 1 and 2
    decimals: FloatArray | None = None  # the precision of imputed values; see `FeatureEncoder.count_decimals`
    adjustment: Adjustment | None = None  # the `adjust_for` option
    role_evidence: Mapping[str, str] = field(
        default_factory=dict
    )  # why a column has its role, if not obvious
    doubtful_columns: tuple[str, ...] = ()  # those whose role is uncertain

    @property
    def before_reduction(self) -> Self:
        """The steps that produce `FeatureMatrix.before_reduction`."""
        return self if self.reduction is None else replace(self, reduction=None)

    @property
    def landmark_model(self) -> LandmarkEmbedding | None:
        """The reduction's model if it is landmark-based, which stores input rows and has no inverse."""
        if self.reduction and isinstance(self.reduction.model, LandmarkEmbedding):
            return self.reduction.model
        return None

    @property
    def distance(self) -> Distance:
        """The distance between prepared points."""
        return EUCLIDEAN if self.reduction else Distance(self.metric, self.minkowski_p)

    @property
    def is_reduced(self) -> bool:
        return self.reduction is not None or (self.components is not None and self.metric != "mahalanobis")

    @property
    def is_identity(self) -> bool:
        """Whether the prepared points equal the input's values, apart from normalization to unit length."""
        is_transformed = self.components or self.feature_transform or self.reduction or self.metric == "gower"
        return self.encoder.is_identity and not (
            is_transformed or self.adjustment or self.encoder.column_weights
        )

    @cached_property
    def imputation_neighbors(self) -> FloatArray | None:
        """Encoded points of shape (n_neighbors, n_features), from which missing values are imputed."""
        return None if self.load_imputation_neighbors is None else self.load_imputation_neighbors()

    @property
    def used_columns(self) -> tuple[str, ...]:
        return self.encoder.columns

    @property
    def covariate_columns(self) -> tuple[str, ...]:
        return () if self.adjustment is None else self.adjustment.encoder.columns

    @property
    def input_columns(self) -> tuple[str, ...]:
        """The columns that new rows must have."""
        return (*self.used_columns, *self.covariate_columns)

    @property
    def original_feature_names(self) -> tuple[str, ...]:
        """The column names of the output of `Preprocessor.to_original_units`."""
        if self.landmark_model:
            return self.feature_names
        if self.feature_transform:
            return self.feature_transform.feature_names
        return (*self.encoder.non_categorical_columns, *self.encoder.one_hot_names)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The column names of the prepared points."""
        if self.reduction:
            return self.reduction.axis_names
        if self.components is not None:
            return make_axis_names("pca", len(self.components.axes))
        if self.feature_transform:
            return self.feature_transform.feature_names
        encoder = self.encoder
        numeric_names = [
            f"log {name}" if cofactor else name
            for name, cofactor in zip(encoder.numeric_columns, encoder.asinh_cofactors, strict=True)
        ]
        location_names = ("location x", "location y", "location z") if encoder.location_columns else ()
        periodic_names = [f"{axis} {name}" for name in encoder.periodic_scales for axis in ("cos", "sin")]
        return (*numeric_names, *periodic_names, *location_names, *encoder.one_hot_names)
