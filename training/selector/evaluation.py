"""Score the selector on sources that it was not fitted on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from covey.methods.auto.arbiter import Answer, arbitrate_answers
from covey.methods.core.mlp import MLPEnsemble
from training.selector.examples import SelectorExample
from training.selector.fitting import fit_models, select_with_models


def score_example(example: SelectorExample, models: dict[str, MLPEnsemble]) -> float:
    decision = arbitrate_answers(
        select_with_models(example, models), example.density_statistics, models["arbiter"]
    )
    if decision.answer == Answer.ONE_CLUSTER:
        return float(example.true_count == 1)
    if decision.answer == Answer.DENSITY:
        return example.density_score
    # Only the first reference is recorded, so this omits the reassignment by consensus.
    return float(example.scores[decision.selection.choose_candidate()])


def iter_folds(
    examples: Sequence[SelectorExample], fold_count: int | None
) -> Iterator[tuple[list[SelectorExample], dict[str, MLPEnsemble]]]:
    """Yield held-out examples, and models fitted on the others. By default each public set is one fold.

    A public set is held out with all its subsets. Generated datasets are divided evenly among the folds.
    """
    sources = sorted(
        {(example.suite, example.source) for example in examples if example.suite != "generated"}
    )
    fold_count = fold_count or len(sources)
    folds = [
        (index // 10 if example.suite == "generated" else sources.index((example.suite, example.source)))
        % fold_count
        for index, example in enumerate(examples)
    ]
    for held_out in range(fold_count):
        training = [example for example, fold in zip(examples, folds, strict=True) if fold != held_out]
        yield (
            [example for example, fold in zip(examples, folds, strict=True) if fold == held_out],
            fit_models(training),
        )


def print_held_out_scores(examples: Sequence[SelectorExample], fold_count: int | None = None) -> None:
    scores = defaultdict(list)
    for held_out, models in iter_folds(examples, fold_count):
        for example in held_out:
            group = f"{example.suite}, {'whole sets' if example.is_whole else 'subsets'}"
            if example.suite == "generated":
                group = f"generated, {'one cluster' if example.true_count == 1 else 'several clusters'}"
            scores[group].append(
                (score_example(example, models), example.density_score, example.scores.max())
            )
    for group, values in sorted(scores.items()):
        selected, density, best = np.mean(values, axis=0)
        print(
            f"{group} ({len(values)}): {selected:.3f}; density model {density:.3f}, best candidate {best:.3f}"
        )
