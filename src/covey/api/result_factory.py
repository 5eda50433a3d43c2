"""Construction of the `Result` subclass that suits a clustering or a saved file."""

import os
from dataclasses import replace
from pathlib import Path

from covey.api.cell_result import CellResult
from covey.api.partitioned_result import PartitionedResult
from covey.api.result import Result
from covey.out_of_core.dataset import PreparedPartitions
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import PreparedData
from covey.pipeline.predict import FittedModel
from covey.preprocessing.column_descriptions import describe_column_roles
from covey.single_cell.dataset import PreparedCells
from covey.single_cell.preprocessor import SingleCellPreprocessor

# Only a kind of input whose result has further behavior needs an entry.
_RESULT_CLASSES: dict[type[PreparedData], type[Result]] = {
    PreparedCells: CellResult,
    PreparedPartitions: PartitionedResult,
}


def build_result(clustering: Clustering) -> Result:
    return _RESULT_CLASSES.get(type(clustering.prepared), Result).from_clustering(clustering)


def load(path: str | os.PathLike[str]) -> Result:
    """Read a file that `Result.save` wrote. The file holds only data: loading it runs no code.

    Parameters
    ----------
    path : str or path-like
        The saved file.

    Returns
    -------
    Result
        It can predict. It holds no input data, so it cannot plot or cut.

    Examples
    --------
    >>> import covey
    >>> covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2).save("model.covey")
    >>> covey.load("model.covey").predict([[0], [60]]).tolist()
    [0, 1]
    """
    from covey.persistence.serialization import read_result

    fit, preprocessor, summary, drift_baseline, has_name_column = read_result(Path(path).expanduser())
    result_class = CellResult if isinstance(preprocessor, SingleCellPreprocessor) else Result
    result = result_class(
        FittedModel(summary.method, fit, preprocessor, tuple(summary.names) if has_name_column else ())
    )
    result.drift_baseline = drift_baseline
    result.summary = replace(summary, columns=describe_column_roles(preprocessor))
    return result
