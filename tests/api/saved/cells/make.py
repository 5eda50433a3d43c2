"""Write a saved result on single cells, with what it predicts. A released one is never made again."""

import json
from pathlib import Path

import covey

adata = covey.datasets.cell_counts(130, 60, 3, depth=400).to_anndata()
result, new = covey.cluster(adata[:120], reduce="pca:4"), adata[120:, ::-1]
result.save(Path(__file__).with_name("v2.covey"))
counts, labels = new.X.toarray().astype(int).tolist(), result.predict(new).tolist()
stored = {"genes": new.var_names.tolist(), "counts": counts, "labels": labels}
Path(__file__).with_name("v2.json").write_text(json.dumps(stored) + "\n")
