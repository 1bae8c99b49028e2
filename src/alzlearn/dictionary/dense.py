"""A dense layer: the dictionary that minimises ‖X − ZD‖² with no penalty on the codes Z."""

import numpy as np

ALTERNATIONS = 10


class NarrowLayerWarning(UserWarning):
    """A dense layer got fewer atoms than were asked for."""


def gram_matrix(X: np.ndarray) -> np.ndarray:
    """XᵀX, in double precision as it squares the spread of scales."""
    rows = X.astype(np.float64, copy=False)
    return rows.T @ rows


def principal_atoms(gram: np.ndarray, width: int) -> np.ndarray:
    """The leading right singular vectors of X, from XᵀX, and at most as many as X's rank.

    They solve eq. 6 and 7 of Singhal and Majumdar exactly (Eckart and Young 1936). Any other basis
    of their span does too, but would distort the distances between codes.
    """
    energies, vectors = _eigenpairs(gram)
    atoms = vectors[:, : max(width, 1)].T if len(energies) else np.eye(1, len(gram))
    largest = atoms[np.arange(len(atoms)), np.abs(atoms).argmax(axis=1)]
    return atoms * np.sign(largest)[:, None]


def alternating_atoms(gram: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    """Unit-norm atoms by alternating least squares from a random start (Tariyal et al. 2016).

    A round is `reference.alternate`, which needs only XᵀX. The atoms approach the span of
    `principal_atoms`, in an arbitrary basis.
    """
    energies, vectors = _eigenpairs(gram)
    if not len(energies):
        return principal_atoms(gram, width)
    # In the eigenvectors' coordinates XᵀX is diagonal, and of full rank.
    start = rng.normal(size=(min(width, len(energies)), len(gram)))
    atoms = start @ vectors
    for _ in range(ALTERNATIONS):
        # With Dᵀ = QR the codes are XQR⁻ᵀ, and the next dictionary is Rᵀ(QᵀXᵀXQ)⁻¹QᵀXᵀX.
        basis, triangle = np.linalg.qr(atoms.T)
        weighted = basis.T * energies
        atoms = triangle.T @ np.linalg.solve(weighted @ basis, weighted)
    return (atoms / np.linalg.norm(atoms, axis=1, keepdims=True)) @ vectors.T


def _eigenpairs(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues above rounding error, largest first, and their vectors as columns."""
    energies, rounding = gram.diagonal(), len(gram) * np.finfo(float).eps
    # The codes of principal atoms are uncorrelated, so the layer after them needs no solver.
    if np.abs(gram - np.diag(energies)).max() <= rounding * energies.max():
        vectors = np.eye(len(gram))
    else:
        energies, vectors = np.linalg.eigh(gram)
    order = np.argsort(-energies, kind="stable")
    order = order[energies[order] > rounding * energies.max()]
    return energies[order], vectors[:, order]
