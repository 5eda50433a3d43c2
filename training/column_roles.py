"""Train the network that tells integer measurements from identifiers, and write it into the package."""

import argparse
from pathlib import Path

import numpy as np

from covey.io.table import Table
from covey.methods.core.mlp import MLPEnsemble, apply_softsign
from covey.preprocessing import column_roles
from covey.preprocessing.categorical import to_numeric_column
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.role_features import RoleFeatures
from training.column_roles_tables import IDENTIFIER_KINDS, LabeledTable, generate_table
from training.mlp_training import TrainingSet, train_mlp

HIDDEN_SIZES = (48, 24)
MEMBER_COUNT = 4
EPOCHS = 30
TEST_TABLE_COUNT = 400


def load_columns(labeled: LabeledTable) -> tuple[Table, list[NumericColumn]]:
    columns = [to_numeric_column(series) for series in labeled.frame if series.dtype.is_numeric()]
    return Table(labeled.frame, labeled.frame), [column for column in columns if column is not None]


def generate_examples(rng: np.random.Generator, table_count: int) -> tuple[list[RoleFeatures], list[bool]]:
    """Return the features of every integer column, and whether each is an identifier."""
    features, targets = [], []
    for _ in range(table_count):
        labeled = generate_table(rng)
        table, columns = load_columns(labeled)
        names = {column.name for column in columns if column.n_distinct > 2 and column.is_integer}
        for name, column_features in column_roles.compute_table_features(table, columns, names).items():
            features.append(column_features)
            targets.append(labeled.kinds[name] in IDENTIFIER_KINDS)
    return features, targets


def train_model(features: list[RoleFeatures], targets: list[bool], seed: int) -> MLPEnsemble:
    matrix = np.array([list(row.values()) for row in features], dtype=np.float32)
    examples = TrainingSet(apply_softsign(matrix), np.float32(targets)[:, None], np.ones(len(matrix)))
    members = [train_mlp(examples, HIDDEN_SIZES, EPOCHS, seed + index)[0] for index in range(MEMBER_COUNT)]
    return MLPEnsemble(
        [np.concatenate(layers) for layers in zip(*(member.layers for member in members), strict=True)]
    )


def score_roles(rng: np.random.Generator, table_count: int, has_names: bool) -> tuple[float, float]:
    """Return the accuracy of the packaged classifier on identifiers and on measurements with 3+ integers."""
    outcomes: dict[bool, list[bool]] = {True: [], False: []}
    for _ in range(table_count):
        labeled = generate_table(rng, has_names)
        table, columns = load_columns(labeled)
        estimates = column_roles.classify_columns(table, columns)
        for column in columns:
            if column.n_distinct > 2 and column.is_integer:
                is_identifier = labeled.kinds[column.name] in IDENTIFIER_KINDS
                outcomes[is_identifier].append(bool(estimates[column.name].exclusion_reason) == is_identifier)
    return float(np.mean(outcomes[True])), float(np.mean(outcomes[False]))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.column_roles", description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tables", type=int, default=12_000, help="the number of tables to generate")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    features, targets = generate_examples(rng, arguments.tables)
    model = train_model(features, targets, arguments.seed)
    path = Path(column_roles.__file__).with_name(f"{column_roles.MODEL_NAME}.npz")
    MLPEnsemble(model.layers, tuple(features[0])).save_weights(path)
    for has_names in (False, True):
        identifier_accuracy, measurement_accuracy = score_roles(rng, TEST_TABLE_COUNT, has_names)
        print(
            f"New tables {'with' if has_names else 'without'} names: {identifier_accuracy:.1%} of "
            f"identifiers excluded, {measurement_accuracy:.1%} of integer measurements used."
        )


if __name__ == "__main__":
    main()
