"""A plain search in float64."""

import numpy as np


def compute_distances(stored, cues, metric="euclidean", known=True):
    """Return the distance from each cue to each stored vector, over the known elements."""
    rows = []
    stored = np.asarray(stored, np.float64).reshape(len(stored), -1)
    for cue, mask in zip(cues, np.broadcast_to(known, np.shape(cues)), strict=True):
        cue, vectors = np.asarray(cue, np.float64)[mask], stored[:, mask.ravel()]
        if metric == "euclidean":
            rows.append(np.linalg.norm(vectors - cue, axis=1))
        else:
            norms = np.linalg.norm(vectors, axis=1) * np.linalg.norm(cue)
            rows.append(1 - vectors @ cue / np.where(norms > 0, norms, 1))
    return np.array(rows)


def find_nearest(stored, cues, metric="euclidean", known=None):
    """Return the index of the nearest vector. It is faster, but too coarse for near-duplicates."""
    stored, cues = (np.asarray(rows, np.float64).reshape(len(rows), -1) for rows in (stored, cues))
    known = np.ones((1, stored.shape[1])) if known is None else np.reshape(known, (-1, stored.shape[1]))
    products, squared_norms = (cues * known) @ stored.T, known @ (stored**2).T
    if metric == "cosine":
        return (products / np.sqrt(squared_norms.clip(1e-30))).argmax(axis=1)
    return (squared_norms - 2 * products).argmin(axis=1)
