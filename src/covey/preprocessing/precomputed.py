"""Preprocessing a precomputed distance matrix. New rows contain their distances to the fitted rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.io.table import Table
from covey.preprocessing import column_selection, exclusion_reasons
from covey.preprocessing.encoder import make_unscaled_encoder
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.runtime import FloatArray
from covey.spatial.sparse import is_sparse


def preprocess_distance_matrix(source: Any, candidate_names: list[str]) -> tuple[Preprocessor, FeatureMatrix]:
    """Extract the distances from a dense matrix, or from a table that may also have columns of row names."""
    if is_sparse(source):
        raise InputError(t"{Option('metric', 'precomputed')} requires a dense matrix; got a sparse one.")
    if isinstance(source, Table):
        preprocessor = _plan_distance_table(source, candidate_names)
    else:
        preprocessor = Preprocessor(make_unscaled_encoder(candidate_names), "precomputed", source.shape[1])
    matrix = preprocessor.encode_features(source)
    if matrix.shape[0] == matrix.shape[1] and np.isnan(matrix.sum()):
        matrix = _fill_by_symmetry(matrix, preprocessor.used_columns)
        note = Diagnostic("distances_mirrored", "Filled in the missing distances from the transpose.")
        preprocessor = replace(preprocessor, notes=(note,))
    return preprocessor, preprocessor.transform_encoded(matrix)


def _plan_distance_table(table: Table, candidate_names: list[str]) -> Preprocessor:
    columns = column_selection.extract_numeric_columns(table, candidate_names)
    numeric_names = [column.name for column in columns if column is not None]
    if len(numeric_names) - len(table) not in (0, 1):  # there may be a column of row numbers
        raise InputError(
            t"{Option('metric', 'precomputed')} needs a column of distances for each of the {len(table):,} "
            t"rows, but {table.name} has {len(numeric_names):,} numeric columns. "
            t"Name them with {Option('columns')}, in the rows' order."
        )
    distance_names = dict.fromkeys(numeric_names[-len(table) :])
    excluded = {
        name: exclusion_reasons.NOT_DISTANCE for name in table.values.columns if name not in distance_names
    }
    return Preprocessor(make_unscaled_encoder(list(distance_names)), "precomputed", excluded_columns=excluded)


def _fill_by_symmetry(matrix: FloatArray, names: tuple[str, ...]) -> FloatArray:
    """Take each missing distance from the transpose. A missing diagonal entry is 0."""
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))
    missing_pairs = np.argwhere(np.isnan(matrix))
    if missing_pairs.size:
        row, column = missing_pairs[0]
        raise InputError(
            f"The distance between {names[row]} and {names[column]} is missing. "
            "Fill it in, or remove the row and the column of either one."
        )
    return matrix
