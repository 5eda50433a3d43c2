"""The columns and embeddings that a clustering adds to an AnnData."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covey.methods.core import Assignment
from covey.pipeline.dataset import OutputColumns
from covey.pipeline.predict import build_label_columns, expand_to_rows
from covey.runtime import FloatArray
from covey.single_cell.pca import ReducedCells

_SCANPY_METHODS = ("leiden", "louvain")  # Scanpy keeps their labels under the method's name


def build_cell_columns(
    method_name: str, assignment: Assignment, with_memberships: bool, names: Sequence[str]
) -> OutputColumns:
    scanpy_columns = {method_name: assignment.labels} if method_name in _SCANPY_METHODS else {}
    return scanpy_columns | build_label_columns(assignment, with_memberships, names)


def build_cell_embeddings(reduced: ReducedCells, tsne_coordinates: FloatArray) -> dict[str, Any]:
    """Empty cells get principal components of 0, because NaN would break Scanpy's later steps."""
    usable_mask = reduced.usable_mask
    return {
        "X_pca": expand_to_rows(reduced.points.astype(np.float32), usable_mask, 0),
        "X_tsne": np.where(usable_mask[:, None], expand_to_rows(tsne_coordinates, usable_mask, 0), np.nan),
    }
