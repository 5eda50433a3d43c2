"""The other modes of `covey compare`: --labels, --choose-k and --axioms."""

import argparse

import numpy as np

from covey.api.agreement import consensus, match
from covey.api.axioms import axioms
from covey.api.choose_k import choose_k
from covey.cli.columns import get_preprocess_options, parse_column_names
from covey.cli.compare_methods import (
    CompareOutcome,
    parse_shared_params,
    write_consensus_rows,
    write_output_rows,
)
from covey.cli.files import get_read_options
from covey.exceptions import InputError
from covey.loading import load_dataset
from covey.pipeline.dataset import Dataset

AXIOM_FLAGS = ("trials", "distance", "share")


def compare_label_columns(args: argparse.Namespace) -> CompareOutcome:
    dataset = _load_input(args)
    params = parse_shared_params(args)
    columns = [
        dataset.get_label_column(name) for name in parse_column_names(args.labels, dataset.column_names)
    ]
    if len(columns) < 2:
        raise InputError("--labels takes two or more comma-separated columns.")
    if len(columns) > 2 or params:
        result = consensus(columns, **params)
        return CompareOutcome(result, lambda: write_consensus_rows(args, dataset, result))
    matching = match(*columns)
    is_moved = np.isin(np.arange(len(columns[0])), matching.moved)
    return CompareOutcome(matching, lambda: write_output_rows(args, dataset, {"moved": is_moved}))


def run_choose_k(args: argparse.Namespace) -> CompareOutcome:
    dataset = _load_input(args)
    params = parse_shared_params(args)
    options = get_preprocess_options(args, dataset.column_names)
    if args.truth is not None:
        options = options.exclude_columns(args.truth)
    return CompareOutcome(choose_k(dataset, **params, **options.to_keywords()))


def _load_input(args: argparse.Namespace) -> Dataset:
    return load_dataset(args.file, get_read_options(args), in_memory=True)


def run_axiom_tests(args: argparse.Namespace) -> CompareOutcome:
    options = {
        name: getattr(args, name) for name in (*AXIOM_FLAGS, "metric") if getattr(args, name) is not None
    }
    return CompareOutcome(axioms(args.file, **options, **parse_shared_params(args)))
