"""Label encoding, and the contingency table of two labelings."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from covey.exceptions import InputError
from covey.runtime import BoolArray, FloatArray, IntArray, kernel, map_blocks
from covey.stats.index_alignment import align_arguments
from covey.stats.sample_weights import validate_sample_weights

_MIN_KERNEL_ROWS = 2**15
_ROWS_PER_BLOCK = 2**18


class EncodedLabels(NamedTuple):
    codes: IntArray  # each row's index into `classes`; may alias the input array
    classes: NDArray[Any]  # may include unused classes; all missing labels share one

    @property
    def is_noise(self) -> BoolArray:
        """For each class, whether it is -1 or missing."""
        if self.classes.dtype.kind in "iuf":
            return np.asarray((self.classes == -1) | np.isnan(self.classes))
        return np.array(
            [label_class is None or label_class in (-1, "-1", b"-1") for label_class in self.classes.tolist()]
        )

    def to_cluster_codes(self) -> EncodedLabels:
        """Drop unused classes, and encode noise as -1."""
        is_cluster = (np.bincount(self.codes, minlength=len(self.classes)) > 0) & ~self.is_noise
        if is_cluster.all():
            return self
        return EncodedLabels(
            np.where(is_cluster, np.cumsum(is_cluster) - 1, -1)[self.codes], self.classes[is_cluster]
        )


def encode_labels(labels: ArrayLike) -> EncodedLabels:
    """Encode labels as integers. Numeric classes are sorted; others are in order of first appearance."""
    values = _as_label_array(labels)
    if values.dtype.kind in "iu":
        low, high = int(values.min()), int(values.max())
        if high - low <= len(values) and high < 2**63 - 1:
            codes = values.astype(np.int64, copy=False)
            return EncodedLabels(codes - low if low else codes, np.arange(low, high + 1))
    if values.dtype.kind not in "OUST":
        classes, codes = np.unique(values, return_inverse=True)
        return EncodedLabels(codes, classes)
    items = values.tolist()
    try:
        class_of_label = {label: None if _is_missing(label) else label for label in dict.fromkeys(items)}
    except TypeError as error:
        raise InputError(f"Each label must be a number or a string ({error}).") from None
    code_of_class = {
        label_class: code for code, label_class in enumerate(dict.fromkeys(class_of_label.values()))
    }
    code_of_label = {label: code_of_class[label_class] for label, label_class in class_of_label.items()}
    codes = np.fromiter(map(code_of_label.__getitem__, items), np.int64, len(items))
    return EncodedLabels(codes, np.fromiter(code_of_class, object, len(code_of_class)))


def noise_share(labels: ArrayLike, *, sample_weight: Any = None) -> float:
    """The fraction of rows that are in no cluster.

    Parameters
    ----------
    labels : array-like of shape (n_rows,)
        The cluster labels. -1 or a missing value marks noise.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> round(noise_share([0, 0, 1, -1]), 3)
    0.25
    """
    labels, sample_weight = align_arguments(labels=labels, sample_weight=sample_weight)
    encoded = encode_labels(labels)
    weights = validate_sample_weights(sample_weight, len(encoded.codes))
    return float(np.average(encoded.is_noise[encoded.codes], weights=weights))


def _as_label_array(labels: ArrayLike) -> NDArray[Any]:
    raw_labels: Any = labels.tolist() if isinstance(labels, np.ma.MaskedArray) else labels
    try:
        values = np.asarray(raw_labels)
    except ValueError:
        raise InputError("Expected one label for each row; got lists of unequal length.") from None
    if values.ndim != 1 or not len(values):
        raise InputError(f"Expected one label for each row; got the shape {values.shape}.")
    if values.dtype.kind == "U" and isinstance(
        raw_labels, list | tuple
    ):  # NumPy converted NaN to the string "nan"
        return np.array(raw_labels, dtype=object)
    return values


def _is_missing(label: Any) -> bool:
    equals_itself = label == label  # False for NaN and NaT; not a bool for pandas' NA
    return label is None or not (isinstance(equals_itself, bool | np.bool_) and equals_itself)


class ContingencyTable(NamedTuple):
    """A sparse contingency table of nonzero cells, so its size is linear in the rows. Marginals may be 0."""

    first_codes: IntArray  # each cell's class in the first labeling
    second_codes: IntArray
    counts: NDArray[Any]  # integers, unless the rows have weights
    first_sizes: NDArray[Any]
    second_sizes: NDArray[Any]

    @classmethod
    def from_codes(
        cls,
        first: IntArray,
        second: IntArray,
        weights: FloatArray | None = None,
        shape: tuple[int, int] | None = None,
    ) -> ContingencyTable:
        """Build the table from nonnegative codes. `shape` is the number of classes on each side, if known."""
        if len(first) != len(second):
            raise InputError(f"Both labelings must cover the same rows; got {len(first)} and {len(second)}.")
        height, width = shape or (int(first.max()) + 1, int(second.max()) + 1)
        dtype = np.int64 if weights is None else np.float64
        if height * width <= 4 * len(first):
            dense_table = _count_code_pairs(first, second, weights, (height, width)).astype(dtype, copy=False)
            cells = np.flatnonzero(dense_table > 0)
            rows = cells // width
            return cls(
                rows,
                cells - rows * width,
                dense_table.take(cells),
                dense_table.sum(axis=1),
                dense_table.sum(axis=0),
            )
        keys = first.astype(np.int64) * width + second
        if weights is None:
            cells, counts = np.unique(keys, return_counts=True)
        else:
            cells, inverse = np.unique(keys[weights > 0], return_inverse=True)
            counts = np.bincount(inverse, weights[weights > 0])
        rows, columns = np.divmod(cells, width)
        return cls(
            rows, columns, counts, *(np.bincount(side, counts).astype(dtype) for side in (rows, columns))
        )

    @property
    def total_count(self) -> Any:
        return self.counts.sum().item()

    @property
    def is_one_to_one(self) -> bool:
        return len(self.counts) == np.count_nonzero(self.first_sizes) == np.count_nonzero(self.second_sizes)


def build_contingency_table(
    a: ArrayLike, b: ArrayLike, sample_weight: Any
) -> tuple[ContingencyTable, FloatArray | None]:
    """Return the table and the validated weights, scaled up so that the maximum is at least 1."""
    a, b, sample_weight = align_arguments(first=a, labels=b, sample_weight=sample_weight)
    first = encode_labels(a)
    second = encode_labels(b)
    weights = validate_sample_weights(sample_weight, len(first.codes))
    if weights is not None:
        weights = weights / min(weights.max(), 1)
    shape = len(first.classes), len(second.classes)
    return ContingencyTable.from_codes(first.codes, second.codes, weights, shape), weights


def _count_code_pairs(
    first: IntArray, second: IntArray, weights: FloatArray | None, shape: tuple[int, int]
) -> NDArray[Any]:
    if len(first) < _MIN_KERNEL_ROWS:
        return np.bincount(first * np.int64(shape[1]) + second, weights, shape[0] * shape[1]).reshape(shape)

    def count_block(start: int, stop: int) -> FloatArray:
        table = np.zeros(shape)
        codes = [as_readonly_array(label_codes[start:stop], np.int64) for label_codes in (first, second)]
        _accumulate_counts(
            codes[0],
            codes[1],
            as_readonly_array(np.empty(0) if weights is None else weights[start:stop]),
            table,
        )
        return table

    return reduce(np.add, map_blocks(count_block, len(first), max(_ROWS_PER_BLOCK, 4 * shape[0] * shape[1])))


def as_readonly_array(values: NDArray[Any], dtype: type = np.float64) -> NDArray[Any]:
    """A read-only contiguous view, so that a kernel needs one signature and read-only input is not copied."""
    view: NDArray[Any] = np.ascontiguousarray(values, dtype).view()
    view.setflags(write=False)
    return view


@kernel
def _accumulate_counts(first: IntArray, second: IntArray, weights: FloatArray, table: FloatArray) -> None:
    """first, second: (n_rows,) codes. weights: (n_rows,), or empty for unit weights. table: 2D, updated."""
    for row in range(len(first)):
        table[np.uint64(first[row]), np.uint64(second[row])] += weights[row] if len(weights) else 1.0
