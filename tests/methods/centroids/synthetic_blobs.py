import numpy as np


def make_blobs(centers, cluster_size, std=1.0, seed=0):
    true_labels = np.arange(len(centers)).repeat(cluster_size)
    noise = np.random.default_rng(seed).normal(scale=std, size=(len(true_labels), len(centers[0])))
    return np.asarray(centers)[true_labels] + noise, true_labels


THREE_BLOBS, TRUE_LABELS = make_blobs([[0, 0], [10, 0], [0, 10]], 100)
