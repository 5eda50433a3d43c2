"""Generate tables with known column roles: surveys, panels, nested samples, experiments and time series."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

FACTOR_COUNT = 3


class GeneratedColumn(NamedTuple):
    values: np.ndarray
    kind: str  # "text", a key of `MEASUREMENT_WEIGHTS`, or one of `IDENTIFIER_KINDS`


class LabeledTable(NamedTuple):
    frame: pl.DataFrame
    kinds: dict[str, str]


IDENTIFIER_KINDS = ("row", "group", "replicate", "year", "code")
MEASUREMENT_WEIGHTS = {
    "float": 9.0,
    "text": 3.0,
    "binary": 2.5,
    "rounded": 4.0,
    "amount": 3.0,
    "count": 3.0,
    "rating": 2.5,
    "uniform": 1.5,
    "age": 1.5,
    "percent": 0.8,
    "tiers": 0.7,
    "irregular": 0.7,
    "near_year": 0.12,
}
# Names that a table's owner might choose, including abbreviated and misleading ones.
NAMES_BY_KIND = {
    "row": "id rownames X obs record_no seqn caseid ref index Nr",
    "group": "subject school firm distid ccode plot eid hhid Quake ship airline mcode unit Lake vessel",
    "replicate": "rep block wave trial visit index position run",
    "year": "year yr season cohort built founded yob",
    "code": "region type race occ zip product_type mode dept sic",
    "measurement": "age income score kids exp visits lipid working_class calories size bp pop crim nox "
    "hp lat_pulldown long_jump school city seed_number ears stations tenure accidents q chol glu",
}


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_size(rng: np.random.Generator, low: int, high: int) -> int:
    return int(sample_log_uniform(rng, low, high + 1))


def transform_latent(rng: np.random.Generator, latent: np.ndarray, kind: str) -> np.ndarray:
    """Map standard normal scores monotonically to a measurement of `kind`."""
    uniform = special.ndtr(latent).clip(1e-6, 1 - 1e-6)
    match kind:
        case "float":
            values = np.exp(latent * rng.uniform(0.1, 1.2)) * sample_log_uniform(rng, 1, 100)
            return values.round(rng.integers(1, 5))
        case "rounded" | "near_year":
            mean = sample_log_uniform(rng, 8, 20_000) if kind == "rounded" else rng.uniform(1700, 2100)
            spread = mean * (
                sample_log_uniform(rng, 0.02, 0.5) if kind == "rounded" else rng.uniform(0.005, 0.1)
            )
            step = rng.choice([1, 5, 10, 25, 100], p=[0.8, 0.07, 0.07, 0.03, 0.03])
            offset = mean * (rng.random() > 0.08)
            return ((offset + max(1, spread) * latent) / min(step, max(1, spread // 2))).round() * min(
                step, max(1, spread // 2)
            )
        case "amount":
            median = sample_log_uniform(rng, 10, 3e7)
            step = 10 ** rng.integers(0, max(1, int(np.log10(median)))) if rng.random() < 0.3 else 1
            values = (median * np.exp(latent * rng.uniform(0.2, 2)) / step).round() * step
            return values * (uniform > rng.uniform(-2, 0.6))
        case "count":
            values = np.floor(
                sample_log_uniform(rng, 0.5, 40) * (-np.log1p(-uniform)) ** rng.uniform(0.3, 1.6)
            )
            return np.minimum(values, rng.choice([np.inf, np.inf, np.quantile(values, 0.9) // 1])) + (
                rng.random() < 0.3
            )
        case "rating":
            level_count = rng.choice([3, 4, 5, 5, 5, 6, 7, 10, 11])
            scores = (level_count - 1) * (rng.uniform(0.2, 0.8) + rng.uniform(0.15, 0.45) * latent)
            return scores.round().clip(0, level_count - 1) + (rng.random() < 0.7)
        case "uniform":
            low = rng.choice([0, 1, sample_size(rng, 2, 2000)])
            return low + np.floor(uniform * max(sample_size(rng, 3, 4000), low * rng.uniform(0.3, 4)))
        case "age":
            low = rng.choice([0, 1, 15, 18, rng.integers(5, 60)])
            return low + np.floor(rng.integers(6, 70) * special.betaincinv(*rng.uniform(1, 3, 2), uniform))
        case "percent":
            scores = rng.uniform(0.1, 0.9) + rng.uniform(0.1, 0.6) * latent
            return (rng.choice([100, 100, 255, 52, 16]) * scores.clip(0, 1)).round()
        case "tiers":
            tiers = generate_tiers(rng, rng.integers(3, 10))
            return tiers[cut_uniform(rng, uniform, len(tiers))]
        case "irregular":  # such as years of schooling, whose histogram has several peaks
            return rng.choice([0, 1, 1, 4, 8]) + cut_uniform(rng, uniform, sample_size(rng, 3, 22)).astype(
                float
            )
        case "binary":
            return (uniform > rng.uniform(0.1, 0.9)).astype(float)
    return np.char.add("level", cut_uniform(rng, uniform, sample_size(rng, 2, 10)).astype(str))


def cut_uniform(rng: np.random.Generator, uniform: np.ndarray, level_count: int) -> np.ndarray:
    shares = rng.dirichlet(np.full(level_count, sample_log_uniform(rng, 1, 30)))
    return np.searchsorted(shares.cumsum()[:-1], uniform)


def generate_tiers(rng: np.random.Generator, level_count: int) -> np.ndarray:
    """Return doses, prices or sizes."""
    match rng.integers(4):
        case 0:
            return (np.arange(level_count) + rng.choice([0, 0, 1, 2, 4])) * rng.choice(
                [2.0, 5, 10, 20, 25, 50, 100]
            )
        case 1:
            return rng.choice([1, 5, 10, 25]) * 2.0 ** np.arange(level_count)
    tiers = sample_log_uniform(rng, 1, 200) * np.cumprod(rng.uniform(1.2, 3, level_count))
    return (tiers / 10).round() * 10 + rng.choice([0, 9]) if rng.random() < 0.6 else tiers.round()


def generate_codes(rng: np.random.Generator, count: int) -> np.ndarray:
    """Return `count` distinct identifiers, in the order of the entities."""
    match rng.choice(7, p=[0.42, 0.14, 0.09, 0.09, 0.12, 0.07, 0.07]):
        case 0:
            codes = np.arange(count) + (rng.random() < 0.93)
        case 1:  # some entities were dropped
            codes = rng.geometric(sample_log_uniform(rng, 0.1, 0.95), count).cumsum()
        case 2:
            offset = (
                10 ** rng.integers(2, 7) * rng.integers(1, 10)
                if rng.random() < 0.7
                else sample_size(rng, 10, 10**7)
            )
            codes = offset + rng.geometric(rng.choice([1, 1, 0.7]), count).cumsum()
        case 3:  # a fixed number of digits
            low = 10 ** (len(str(count)) + rng.integers(1, 6))
            codes = low + np.sort(rng.choice(9 * low, count, replace=False))
        case 4:  # blocks of nearby numbers, as in postal or country codes
            jumps = rng.geometric(1 / sample_log_uniform(rng, 10, 3000), count) * (
                rng.random(count) < rng.uniform(0.03, 0.4)
            )
            codes = (rng.geometric(rng.uniform(0.2, 1), count) + jumps).cumsum() * rng.choice([1, 1, 1, 10])
            codes += rng.choice([0, 100, 1000, 10_000 * rng.integers(1, 10)])
        case 5:  # issued in several series
            starts = 10 ** rng.integers(3, 9) * rng.uniform(1, rng.uniform(1.5, 10), rng.integers(2, 30))
            offsets = rng.exponential(starts.min() * sample_log_uniform(rng, 0.001, 0.2), count)
            codes = np.sort(rng.choice(starts, count) + offsets).round() + np.arange(count)
        case _:  # a prefix and a serial number
            prefixes = np.sort(rng.integers(1, rng.integers(3, 40), count))
            serials = number_within_groups(prefixes)
            codes = prefixes * 10 ** (len(str(serials.max())) + rng.integers(2)) + serials
    return (rng.permutation(codes) if rng.random() < 0.22 else codes).astype(float)


def number_within_groups(sorted_groups: np.ndarray) -> np.ndarray:
    return np.arange(len(sorted_groups)) - np.searchsorted(sorted_groups, sorted_groups) + 1


def sample_group_sizes(rng: np.random.Generator, count: int, mean: float) -> np.ndarray:
    match rng.integers(3):
        case 0:
            return np.full(count, max(2, round(mean)))
        case 1:
            return 1 + rng.poisson(max(0.3, mean - 1), count)
    return np.ceil(mean * rng.lognormal(-0.3, rng.uniform(0.3, 1.1), count)).astype(int)


@dataclass
class TableBuilder:
    rng: np.random.Generator
    factors: np.ndarray  # (n_rows, FACTOR_COUNT): what the measurements have in common
    keys: list[GeneratedColumn] = field(default_factory=list)
    attributes: list[GeneratedColumn] = field(default_factory=list)

    @classmethod
    def from_row_count(cls, rng: np.random.Generator, row_count: int) -> TableBuilder:
        return cls(rng, rng.normal(size=(row_count, FACTOR_COUNT)))

    def add_measurements(self, count: int, factors: np.ndarray, groups: np.ndarray | None = None) -> None:
        """Add columns that depend on `factors`, which have a row for each of `groups` if that is given."""
        rng = self.rng
        weights = np.array(list(MEASUREMENT_WEIGHTS.values())) * rng.gamma(1.5, size=len(MEASUREMENT_WEIGHTS))
        max_loading = rng.choice([0, 0.6, 0.9, 0.99], p=[0.12, 0.28, 0.35, 0.25])
        for _ in range(count):
            kind = str(rng.choice(list(MEASUREMENT_WEIGHTS), p=weights / weights.sum()))
            seed = rng.integers(2**32)
            for _ in range(rng.integers(2, 5) if rng.random() < 0.1 else 1):  # repeats share a scale
                signal = factors @ (rng.normal(size=FACTOR_COUNT) * [1, 0.5, 0.3])
                loading = max_loading * rng.random() ** 0.4
                latent = loading * (signal - signal.mean()) / (signal.std() + 1e-9)
                latent += np.sqrt(1 - loading**2) * rng.normal(size=len(factors))
                values = transform_latent(np.random.default_rng(seed), latent, kind)
                self.attributes.append(GeneratedColumn(values if groups is None else values[groups], kind))

    def add_grouping(self, groups: np.ndarray, codes: np.ndarray | None = None) -> np.ndarray:
        """Add a grouping's identifier, its effect on the rows and its own attributes. Returns its codes."""
        rng = self.rng
        group_count = groups.max() + 1
        effects = rng.normal(size=(group_count, FACTOR_COUNT))
        if rng.random() < 0.4:  # numbered by time, region or treatment, on which the measurements depend
            effects = effects[np.argsort(effects[:, 0] + rng.normal(0, rng.uniform(0.3, 2), group_count))]
        self.factors = self.factors + rng.choice([0, 0.5, 1, 3]) * effects[groups]
        codes = generate_codes(rng, group_count) if codes is None else codes
        style = rng.random()
        if style < 0.8:
            self.keys.append(GeneratedColumn(codes[groups], "group"))
        if 0.68 < style < 0.94:
            self.keys.append(GeneratedColumn(np.char.add("name", groups.astype(str)), "text"))
        self.add_measurements(rng.choice([0, 0, 1, 2, 3, 5]), effects, groups)
        return codes

    def add_occasions(self, steps: np.ndarray, groups: np.ndarray) -> None:
        """Add the time of each row, which is step `steps` from 0 in its group."""
        rng = self.rng
        if rng.random() < 0.6:
            self.factors = self.factors + np.outer(
                steps / (steps.std() + 1e-9), rng.normal(size=FACTOR_COUNT)
            )
        style = rng.random()
        if style < 0.45 and steps.max() < 200:
            interval = rng.choice([1, 1, 1, 1, 2, 4, 5]) if steps.max() < 20 else 1
            last_year = 2026 - int(rng.exponential(22))
            self.keys.append(GeneratedColumn(last_year - interval * (steps.max() - steps), "year"))
        elif style < 0.75:
            self.keys.append(GeneratedColumn(steps + 1.0, "replicate"))
        elif style < 0.88 and steps.max() < 12:
            self.keys.append(GeneratedColumn(generate_tiers(rng, steps.max() + 1)[steps], "tiers"))
        if (
            groups.max() > 3 and rng.random() < 0.35
        ):  # age or experience, from a different start in each group
            starts = transform_latent(
                rng, rng.normal(size=groups.max() + 1), str(rng.choice(["age", "count"]))
            )
            self.attributes.append(GeneratedColumn(starts[groups] + steps, "age"))


def build_cross_section(rng: np.random.Generator) -> TableBuilder:
    row_count = sample_size(rng, 8, 3000)
    builder = TableBuilder.from_row_count(rng, row_count)
    if rng.random() < 0.5:  # latent classes, often in sorted order
        classes = rng.integers(rng.integers(2, 8), size=row_count)
        classes = np.sort(classes) if rng.random() < 0.6 else classes
        builder.factors += rng.normal(0, rng.uniform(1, 6), (8, FACTOR_COUNT))[classes]
        if rng.random() < 0.2:
            builder.attributes.append(GeneratedColumn(classes + 1.0, "code"))
    if rng.random() < 0.15:  # inputs of a simulation, or positions in an image
        for _ in range(rng.integers(1, 4)):
            values = transform_latent(rng, rng.normal(size=row_count), "uniform")
            builder.attributes.append(GeneratedColumn(values, "uniform"))
    if rng.random() < 0.4:
        builder.keys.append(GeneratedColumn(generate_codes(rng, row_count), "row"))
    if rng.random() < 0.2:  # a foreign key
        group_count = sample_size(rng, 5, max(6, row_count // 2))
        shares = rng.lognormal(0, rng.uniform(0.3, 1.5), group_count)
        groups = rng.choice(group_count, row_count, p=shares / shares.sum())
        builder.add_grouping(np.sort(groups) if rng.random() < 0.5 else groups)
    if rng.random() < 0.12:
        ages = rng.beta(1, rng.uniform(1, 3), row_count) if rng.random() < 0.7 else rng.beta(3, 3, row_count)
        years = 2026 - int(rng.exponential(15)) - np.floor(ages * sample_size(rng, 3, 130))
        builder.attributes.append(GeneratedColumn(years, "year"))
    return builder


def build_panel(rng: np.random.Generator) -> TableBuilder:
    step_count = sample_size(rng, 2, 60)
    group_count = sample_size(rng, 4, 4000 // step_count)
    groups, steps = np.divmod(np.arange(group_count * step_count), step_count)
    if rng.random() < 0.35:  # dropout
        is_observed = steps <= rng.integers(2 * step_count, size=group_count)[groups]
        groups, steps = groups[is_observed], steps[is_observed]
    if rng.random() < 0.15:
        order = np.argsort(steps, kind="stable")
        groups, steps = groups[order], steps[order]
    builder = TableBuilder.from_row_count(rng, len(groups))
    builder.add_grouping(groups)
    builder.add_occasions(steps, groups)
    return builder


def build_nested_sample(rng: np.random.Generator) -> TableBuilder:
    outer_count = sample_size(rng, 4, 200)
    outer = np.arange(outer_count).repeat(
        sample_group_sizes(rng, outer_count, sample_log_uniform(rng, 1.5, 25))
    )
    has_third_level = rng.random() < 0.55
    inner = np.arange(len(outer))
    if has_third_level:
        inner = inner.repeat(sample_group_sizes(rng, len(outer), sample_log_uniform(rng, 1.3, 6)))[:5000]
        outer = outer[: inner.max() + 1]
    builder = TableBuilder.from_row_count(rng, len(inner))
    outer_codes = builder.add_grouping(outer[inner])
    serials = number_within_groups(outer).astype(float)
    composite_codes = outer_codes[outer] * 10 ** (len(str(int(serials.max()))) + rng.integers(4)) + serials
    unrelated_codes = rng.permutation(generate_codes(rng, len(outer)))
    unrelated_codes = unrelated_codes[np.lexsort((unrelated_codes, outer))]
    builder.add_grouping(inner, [None, unrelated_codes, serials, composite_codes][rng.integers(4)])
    if has_third_level and rng.random() < 0.4:
        builder.add_occasions(number_within_groups(inner) - 1, inner)
    return builder


def build_experiment(rng: np.random.Generator) -> TableBuilder:
    shape = [sample_size(rng, 2, high) for high in (12, 8, 25)][rng.integers(2) :]
    design = np.indices(shape).reshape(len(shape), -1)
    if rng.random() < 0.4:  # treatments are randomized within blocks
        design[-1] = rng.permuted(design[-1].reshape(-1, shape[-1]), axis=1).ravel()
    builder = TableBuilder.from_row_count(rng, design.shape[1])
    for levels, level_count in zip(design, shape, strict=True):
        if rng.random() < 0.3 and level_count < 10:
            builder.factors += np.outer(levels / levels.std(), rng.normal(size=FACTOR_COUNT))
            builder.keys.append(GeneratedColumn(generate_tiers(rng, level_count)[levels], "tiers"))
        else:
            builder.add_grouping(levels, np.arange(level_count) + 1.0 if rng.random() < 0.8 else None)
    return builder


def build_time_series(rng: np.random.Generator) -> TableBuilder:
    row_count = sample_size(rng, 10, 600)
    trend = rng.choice([0, 0.3, 3])
    builder = TableBuilder(rng, rng.normal(trend, 1, (row_count, FACTOR_COUNT)).cumsum(axis=0))
    builder.add_occasions(np.arange(row_count), np.zeros(row_count, dtype=int))
    if rng.random() < 0.5:  # a population or an index that grows smoothly
        rates = rng.normal(1, rng.uniform(0.2, 2), row_count) * rng.uniform(0.3, 3) / row_count
        builder.attributes.append(
            GeneratedColumn((sample_log_uniform(rng, 50, 1e7) * np.exp(rates.cumsum())).round(), "amount")
        )
    return builder


_BUILDERS = (build_cross_section, build_panel, build_nested_sample, build_experiment, build_time_series)
_BUILDER_PROBABILITIES = (0.5, 0.2, 0.13, 0.1, 0.07)


def generate_table(rng: np.random.Generator, has_names: bool = False) -> LabeledTable:
    """Without `has_names`, the columns are named by letters that carry no information."""
    builder = _BUILDERS[rng.choice(len(_BUILDERS), p=_BUILDER_PROBABILITIES)](rng)
    builder.add_measurements(sample_size(rng, 1, 14), builder.factors)
    attributes = builder.attributes
    if rng.random() < 0.6:
        attributes = [attributes[index] for index in rng.permutation(len(attributes))]
    columns = [*builder.keys, *attributes]
    layout = rng.random()
    if layout < 0.12:
        columns = [*attributes, *builder.keys]
    elif layout < 0.28:
        columns = [columns[index] for index in rng.permutation(len(columns))]

    rows = sample_rows(rng, len(builder.factors), attributes)
    columns = [GeneratedColumn(values[rows], kind) for values, kind in columns]
    if rng.random() < 0.45:
        columns.insert(0, GeneratedColumn(np.arange(len(rows)) + 1.0, "row"))
    series, kinds = [], {}
    for index, (values, kind) in enumerate(columns):
        name = f"v{chr(97 + index // 26)}{chr(97 + index % 26)}x"
        if has_names:
            name = str(rng.choice([name, *NAMES_BY_KIND.get(kind, NAMES_BY_KIND["measurement"]).split()]))
            name += "_" * sum(other.rstrip("_") == name for other in kinds)
        if kind in MEASUREMENT_WEIGHTS and kind != "text" and rng.random() < 0.1:
            values = np.where(rng.random(len(values)) < rng.uniform(0, 0.3), np.nan, values)
        series.append(pl.Series(name, values, nan_to_null=True))
        kinds[name] = kind
    return LabeledTable(pl.DataFrame(series), kinds)


def sample_rows(rng: np.random.Generator, row_count: int, attributes: list[GeneratedColumn]) -> np.ndarray:
    """Return the indices of the rows as they are saved: perhaps filtered, shuffled or sorted by a column."""
    rows = np.arange(row_count)
    if row_count > 30 and rng.random() < 0.15:
        rows = rows[rng.random(row_count) < rng.uniform(0.4, 0.98)]
    ordering = rng.random()
    if ordering < 0.14:
        return rng.permutation(rows)
    if ordering < 0.3:
        key = attributes[0 if rng.random() < 0.5 else rng.integers(len(attributes))]
        return rows[np.argsort(key.values[rows], kind="stable")[:: rng.choice([1, 1, -1])]]
    return rows
