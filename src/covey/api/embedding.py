"""`covey.embed`: load and preprocess as `covey.cluster` does, and reduce the dimension."""

from dataclasses import replace
from typing import Any

from covey.api.embedding_result import Embedding, PartitionedEmbedding
from covey.embeddings.reduction import EmbeddingSpec
from covey.exceptions import label_error_rows
from covey.loading import load_dataset
from covey.pipeline.options import (
    PREPROCESS_OPTIONS,
    READ_OPTIONS,
    EdgesOption,
    PreprocessOptions,
    ReadOptions,
    drop_keywords,
    validate_affinity,
)
from covey.runtime import Monitor, use_monitor, use_threads
from covey.stats.index_alignment import get_index


def embed(
    data: Any,
    method: str = "pca",
    n_components: int = 2,
    *,
    affinity: str | None = None,
    edges: EdgesOption = None,
    layer: str | None = None,
    n_jobs: int | None = None,
    monitor: Monitor | None = None,
    **params: Any,
) -> Embedding:
    """Compute low-dimensional coordinates for each row of `data`.

    Parameters
    ----------
    data
        As in `covey.cluster`.
    method : {"pca", "spectral", "tsne"}, default="pca"
        The embedding algorithm.
    n_components : int, default=2
        The number of coordinates.
    affinity : "precomputed", optional
        Declares `data` to be a graph's adjacency matrix.
    layer : str, optional
        The layer of an AnnData that holds the counts.
    edges, n_jobs, monitor
        As in `covey.cluster`.
    **params
        The read and preprocessing options of `covey.cluster`, and the algorithm's parameters: `whiten` for
        "pca"; `n_neighbors` for "spectral"; `perplexity`, `max_iter` and `random_state` for "tsne".

    Returns
    -------
    Embedding
        `np.asarray` converts it to an array of shape (n_rows, n_components).

    Examples
    --------
    >>> import covey
    >>> covey.embed([[0, 0, 1], [1, 2, 0], [2, 4, 1], [5, 9, 0]]).shape
    (4, 2)
    """
    preprocess_names = [name for name in PREPROCESS_OPTIONS if name != "reduce"]
    spec = EmbeddingSpec.from_options(
        method, n_components, **drop_keywords(params, (*READ_OPTIONS, *preprocess_names))
    )
    validate_affinity(affinity)
    preprocess_options = PreprocessOptions.from_keywords(params)
    read_options = replace(ReadOptions.from_keywords(params), layer=layer, edges=edges, affinity=affinity)
    with use_threads(n_jobs), use_monitor(monitor), label_error_rows(get_index(data)):
        dataset = load_dataset(data, read_options.with_edge_detection(preprocess_options))
        embedded = dataset.embed_rows(spec, preprocess_options)
        return Embedding(embedded) if dataset.is_in_memory else PartitionedEmbedding(embedded)
