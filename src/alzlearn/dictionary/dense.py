"""A dense layer: the dictionary that minimises ‖X − ZD‖² with no penalty on the codes Z."""

from collections.abc import Iterable

import numpy as np


class NarrowLayerWarning(UserWarning):
    """A dense layer got fewer atoms than were asked for."""


def gram_matrix(chunks: Iterable[np.ndarray]) -> np.ndarray:
    """XᵀX of the stacked chunks, in double precision as it squares the spread of scales."""
    doubles = (chunk.astype(np.float64, copy=False) for chunk in chunks)
    return np.asarray(sum(rows.T @ rows for rows in doubles))


def principal_atoms(gram: np.ndarray, width: int) -> np.ndarray:
    """The leading right singular vectors of X, from XᵀX, and at most as many as X's rank.

    They solve eq. 6 and 7 of Singhal and Majumdar exactly (Eckart and Young 1936). Any other basis
    of their span does too, but would distort the distances between codes.
    """
    energies, vectors = np.linalg.eigh(gram)
    rank = np.sum(energies > energies[-1] * len(energies) * np.finfo(float).eps)
    atoms = vectors[:, ::-1][:, : max(min(width, rank), 1)].T
    largest = atoms[np.arange(len(atoms)), np.abs(atoms).argmax(axis=1)]
    return atoms * np.sign(largest)[:, None]
