"""Generate methods.md from the method registry: `uv run python docs/reference.py`.

Pass method names, or `all`, to also redraw their plots.
"""

import sys
from pathlib import Path

from covey.methods.registry import METHODS
from covey.spatial.distances import METRICS

DOCS_DIRECTORY = Path(__file__).parent
DATASET_NAMES = ("needles", "pebbles", "targets", "toys-in-noise", "one-blob")

INTRODUCTION = """\
<!-- Made from the catalog by docs/reference.py. To change it, edit the method and run that. -->
# Methods

Run any of these with `covey.cluster(data, "NAME")` or `covey cluster FILE --method NAME`. On the command line
a parameter such as `n_clusters` is the flag `--n-clusters`. [Choosing a method](choosing.md) says where to
start.

Each plot shows the method on the same five datasets of the [gallery](datasets.md#the-gallery), given no
parameters. "4 for 5" means that it found 4 clusters where there are 5, and grey is noise. A method that is
told the number of clusters often does better.
"""


def format_reference():
    index = [(f"[`{name}`](#{name})", format_sentence(method.summary)) for name, method in METHODS.items()]
    return "\n".join(
        [INTRODUCTION, format_table(("method", "what it does"), index), *map(format_method, METHODS.values())]
    )


def format_method(method):
    capabilities = {
        "keeps a sparse matrix sparse": method.accepts_sparse,
        "takes graphs": method.accepts_graphs,
        "gives memberships": method.has_memberships,
        f"plots {format_names(method.pictures)}": method.pictures,
    }
    capability_text = "; ".join(text for text, is_supported in capabilities.items() if is_supported)
    facts = {
        "Strengths": method.strengths,
        "Limits": f"{method.limits} At most {method.max_rows:,} rows.",
        "Distances": "[all](distances.md)"
        if set(method.metrics) == set(METRICS)
        else format_names(method.metrics),
        "Also": capability_text,
        "Source": method.citation,
    }
    parameters = [
        (f"`{name}`", parameter.help, parameter.constraint_text, format_default(parameter))
        for name, parameter in method.parameters.items()
    ]
    return "\n".join(
        [
            f"## {method.name}\n\n{format_sentence(method.summary)}\n",
            f"![{method.name} on five datasets](pictures/methods/{method.name}.png)\n",
            "".join(f"- **{name}:** {text.rstrip('.')}.\n" for name, text in facts.items() if text),
            format_table(("parameter", "meaning", "takes", "default"), parameters),
        ]
    )


def format_default(parameter):
    if parameter.default is None:
        return "chosen from the data" if parameter.is_tuned else "left out"
    return f"`{parameter.default!r}`"


def format_table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


def format_names(names):
    return ", ".join(f"`{name}`" for name in names)


def format_sentence(text):
    start = text[0] if text.startswith("k-") else text[0].upper()
    return f"{start}{text[1:].rstrip('.')}."


def draw_method_plot(method):
    from pictures.draw import draw_panels, make_cluster_panel
    from PIL import Image

    draw_panels(
        name := f"methods/{method}.png",
        [make_cluster_panel(dataset_name, method) for dataset_name in DATASET_NAMES],
        len(DATASET_NAMES),
        1.7,
    )
    path = DOCS_DIRECTORY / "pictures" / name
    Image.open(path).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    (DOCS_DIRECTORY / "methods.md").write_text(format_reference(), encoding="utf-8")
    for method in METHODS if sys.argv[1:] == ["all"] else sys.argv[1:]:
        draw_method_plot(method)
