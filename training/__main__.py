"""Train the models of `auto` from scratch, and write their weights into the package."""

import argparse
from pathlib import Path

from covey import methods
from training.selector.command import train_selector
from training.training_loop import train_models


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of the public sets that docs/auto.md lists")
    parser.add_argument("--only", choices=("density", "selector"), help="keep the other weights")
    parser.add_argument("--seed", type=int, default=0, help="of the density model")
    parser.add_argument(
        "--scale", type=float, default=1, help="the fraction of the generated datasets to use"
    )
    parser.add_argument(
        "--cache", type=Path, help="a directory that keeps the selector's examples between runs"
    )
    arguments = parser.parse_args()
    methods_directory = Path(methods.__file__).parent
    if arguments.only != "selector":
        for models in train_models(arguments.seed, arguments.scale):
            for name, model in models.items():
                model.save_weights(methods_directory / "auto" / f"{name}.npz")
    if arguments.only != "density":
        for name, model in train_selector(arguments.data, arguments.scale, arguments.cache).items():
            model.save_weights(
                methods_directory / ("auto" if name == "arbiter" else "selection") / f"{name}.npz"
            )


if __name__ == "__main__":
    main()
