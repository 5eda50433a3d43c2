"""Clustering data that exceeds memory: a Dask array or frame, or a directory of Parquet files.

Only a few partitions and a row sample are in memory at a time. Dask is imported on first use.
"""

from covey.out_of_core.partitions import PartitionedData, is_partitioned_source

__all__ = ["PartitionedData", "is_partitioned_source"]
