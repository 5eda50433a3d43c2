"""The forward-only pipeline.

load_dataset(data, ReadOptions)          -> Dataset        (in `covey.loading`)
dataset.preprocess(PreprocessOptions)    -> PreparedData
fit_clustering(prepared, method, params) -> Clustering
dataset.assign_rows(clustering.model)    -> Assignment
"""
