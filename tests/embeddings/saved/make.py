"""How the stored examples of a reduction and a transform were made. It never writes over one."""

import json
from pathlib import Path

import numpy as np

import covey

rng = np.random.default_rng(0)
angles = np.outer(1 + 2 * (np.arange(72) % 3), np.arange(16) * np.pi / 8) + rng.uniform(0, 7, (72, 1))
signals = (np.sin(angles) + rng.normal(0, 0.2, angles.shape)).round(2)
for name, reduce in {"v2-pca": "pca:2:whiten", "v2-tsne": "tsne:2"}.items():
    path = Path(__file__).with_name(f"{name}.covey")
    if not path.exists():
        result = covey.cluster(signals[:60], "kmeans", n_clusters=3, transform="fourier", reduce=reduce)
        result.save(path)
        expected = {"rows": signals[60:].tolist(), "labels": result.predict(signals[60:]).tolist()}
        path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
