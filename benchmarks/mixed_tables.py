"""Tables of numeric and categorical columns with planted classes, and the peers that cluster them."""

from typing import Any

import numpy as np

from benchmarks.job import Contender, Data


def make_mixed_table(
    n_classes: int,
    n_numeric: int,
    n_categorical: int,
    n_rows: int,
    *,
    seed: int = 0,
    separation: float = 1.0,
    noise_fraction: float = 0.3,
    correlation: float = 0.0,
    missing_fraction: float = 0.0,
) -> Data:
    """A pandas frame. `noise_fraction` of its columns are independent of the classes."""
    import pandas as pd

    rng = np.random.default_rng(seed)
    shares = rng.uniform(1, 2.2, n_classes)
    truth = rng.choice(n_classes, n_rows, p=shares / shares.sum())
    columns: dict[str, Any] = {}
    factor = rng.standard_normal(n_rows)
    for index in range(n_numeric):
        is_informative = index >= int(noise_fraction * n_numeric)
        means = is_informative * separation * rng.standard_normal(n_classes)
        deviations = np.exp(is_informative * 0.2 * rng.standard_normal(n_classes))
        residuals = correlation**0.5 * factor + (1 - correlation) ** 0.5 * rng.standard_normal(n_rows)
        columns[f"amount_{_format_suffix(index)}"] = 10 ** rng.uniform(0, 3) * (
            8 + means[truth] + deviations[truth] * residuals
        )
    for index in range(n_categorical):
        level_count = int(rng.integers(2, 6))
        is_informative = index >= int(noise_fraction * n_categorical)
        logits = is_informative * 1.3 * separation * rng.standard_normal((n_classes, level_count))
        codes = (logits[truth] + rng.gumbel(size=(n_rows, level_count))).argmax(axis=1)
        levels = ["amber", "blue", "coral", "dune", "elm"]
        columns[f"kind_{_format_suffix(index)}"] = pd.Categorical.from_codes(codes, levels)
    frame = pd.DataFrame(columns)
    return Data(frame.mask(rng.random(frame.shape) < missing_fraction) if missing_fraction else frame, truth)


def make_stepmix_contender(counts: range) -> Contender:
    """StepMix with one start for each count. Of several counts, it takes that of the lowest BIC."""

    def run_stepmix(frame: Any, seed: int) -> Any:
        from stepmix.stepmix import StepMix
        from stepmix.utils import get_mixed_descriptor

        encoded, numeric, categorical = _encode_columns(frame)
        suffix = "_nan" if encoded.isna().to_numpy().any() else ""
        data, descriptor = get_mixed_descriptor(
            encoded, **{f"continuous{suffix}": numeric, f"categorical{suffix}": categorical}
        )
        models = [
            StepMix(count, measurement=descriptor, random_state=seed, progress_bar=0).fit(data)
            for count in counts
        ]
        return (models[0] if len(models) == 1 else min(models, key=lambda model: model.bic(data))).predict(
            data
        )

    return run_stepmix


def make_kprototypes_contender(n_clusters: int) -> Contender:
    """kmodes' k-prototypes with one start. A missing value is the mean, or a level of its own."""

    def run_kprototypes(frame: Any, seed: int) -> Any:
        from kmodes.kprototypes import KPrototypes

        encoded, numeric, _ = _encode_columns(frame)
        encoded = encoded.fillna(dict.fromkeys(numeric, 0)).fillna(-1)
        categorical_indices = list(range(len(numeric), encoded.shape[1]))
        model = KPrototypes(n_clusters, n_init=1, random_state=seed)
        return model.fit_predict(encoded.to_numpy(), categorical=categorical_indices)

    return run_kprototypes


def _encode_columns(frame: Any) -> tuple[Any, list[str], list[str]]:
    """Z-scores and then category codes, with the names of each kind."""
    encoded, categorical = frame.select_dtypes("number"), list(frame.select_dtypes("category"))
    numeric = list(encoded)
    encoded = (encoded - encoded.mean()) / encoded.std()
    for name in categorical:
        encoded[name] = frame[name].cat.codes.where(frame[name].notna())
    return encoded, numeric, categorical


def _format_suffix(index: int) -> str:
    return "".join(chr(ord("a") + digit) for digit in divmod(index, 26))
