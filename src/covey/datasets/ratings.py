"""Sample a survey with ratings from 1 to 5 by respondents who form groups.

On each question the group means are evenly spaced along the scale in random order, so any two groups
differ. An answer is the group mean plus the respondent's response bias plus noise, rounded and clipped.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from covey.datasets.common import (
    check_dataset_size,
    create_dataset_rng,
    sample_group_labels,
    validate_integer,
    validate_positive,
)
from covey.runtime import FloatArray, IntArray

if TYPE_CHECKING:
    import polars as pl

_RESPONSE_BIAS_RATIO = 0.3  # standard deviation of the bias, relative to that of the noise


@dataclass(frozen=True)
class SurveyData:
    frame: "pl.DataFrame"  # respondent_id, q1, q2, ...  # noqa: UP037
    labels: IntArray  # each respondent's group; 0 is the largest
    opinions: FloatArray  # the group means, (n_groups, n_questions)


def survey(
    n_groups: int = 3,
    n_respondents: int = 600,
    n_questions: int = 12,
    random_state: int = 0,
    *,
    noise: float = 0.8,
) -> SurveyData:
    """Sample survey answers from 1 to 5. No group is empty.

    Parameters
    ----------
    n_groups, n_respondents, n_questions : int
        The number of groups, rows and answer columns.
    random_state : int, default=0
        The random seed.
    noise : float, default=0.8
        The standard deviation of the answers before rounding.

    Returns
    -------
    SurveyData
        The `frame` of answers, the `labels`, and each group's mean answers as `opinions`.

    Examples
    --------
    >>> survey(3, 600, 12).frame.shape
    (600, 13)
    """
    import polars as pl

    n_groups = validate_integer("n_groups", n_groups)
    n_respondents = validate_integer("n_respondents", n_respondents)
    n_questions = validate_integer("n_questions", n_questions)
    noise = validate_positive("noise", noise)
    check_dataset_size(n_groups, n_respondents, n_questions)
    rng = create_dataset_rng(random_state)

    levels = np.linspace(1.8, 4.2, n_groups) if n_groups > 1 else np.array([3.0])
    opinions = rng.permuted(np.tile(levels[:, None], n_questions), axis=0)
    _, labels = sample_group_labels(rng, n_groups, n_respondents)
    response_biases = rng.normal(0, _RESPONSE_BIAS_RATIO * noise, (n_respondents, 1))
    answers = np.clip(np.rint(rng.normal(opinions[labels] + response_biases, noise)), 1, 5).astype(np.int64)
    questions = {f"q{index + 1}": column for index, column in enumerate(answers.T)}
    frame = pl.DataFrame({"respondent_id": np.arange(1, n_respondents + 1), **questions})
    return SurveyData(frame, labels, opinions)
