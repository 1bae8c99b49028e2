"""Sparse coding, and learning a dictionary for it."""

import warnings
from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from alzlearn.dictionary.lasso import admm, descend

MAX_ITER = 30_000
# ADMM settles most rows well within this many steps. Coordinate descent finishes the rest.
ADMM_STEPS = 120


def sparse_code(
    X: ArrayLike,
    dictionary: ArrayLike,
    alpha: float,
    *,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
) -> np.ndarray:
    """For each row x, the z that minimises ‖x − z·dictionary‖² + alpha·‖z‖₁.

    Parameters
    ----------
    X : array (n_samples, n_features).
    dictionary : array (n_atoms, n_features), one atom a row.
    alpha : the weight λ of sparsity. At 0 the codes are those of least squares.
    tol : a row is finished when every optimality condition holds within `tol · alpha`.
        With g = 2(x − z·dictionary)·dictionaryᵀ, they are gₖ = alpha·sign(zₖ) where zₖ ≠ 0, and
        |gₖ| ≤ alpha elsewhere.
    max_iter : passes over the atoms, after which a `ConvergenceWarning` is given.

    Returns
    -------
    array (n_samples, n_atoms), in single precision if X is, which is also quicker.
    """
    rows = check_array(X, dtype=[np.float64, np.float32], input_name="X")
    atoms = check_array(dictionary, dtype=np.float64, input_name="dictionary")
    if rows.shape[1] != atoms.shape[1]:
        raise ValueError(
            f"X has {rows.shape[1]} columns and the dictionary has {atoms.shape[1]}. "
            "Atoms are rows: transpose a dictionary whose atoms are columns."
        )
    if not 0 <= alpha < np.inf:
        raise ValueError(f"alpha must be a number of 0 or more, not {alpha!r}.")
    return _codes(rows, atoms, float(alpha), tol, max_iter)


def learn_dictionary(
    batches: Iterable[np.ndarray], start: np.ndarray, alpha: float, tol: float
) -> np.ndarray:
    """Unit-norm atoms for `sparse_code`, by the online updates of Mairal et al. 2010."""
    atoms = start.astype(np.float64, order="C")
    code_products = np.zeros((len(atoms), len(atoms)))
    row_products = np.zeros_like(atoms)
    for step, rows in enumerate(batches, start=1):
        codes = _codes(rows.astype(np.float64), atoms, float(alpha), tol)
        # Early codes came from poor atoms, so they are forgotten fast.
        kept = (1 - 1 / step) ** 15
        code_products = kept * code_products + codes.T @ codes
        row_products = kept * row_products + codes.T @ rows
        _update_atoms(atoms, code_products, row_products)
    return atoms


def _codes(
    rows: np.ndarray, atoms: np.ndarray, alpha: float, tol: float, max_iter: int = MAX_ITER
) -> np.ndarray:
    """`sparse_code` of arguments that are known to be sound."""
    if alpha == 0:
        return (rows @ np.linalg.pinv(atoms)).astype(rows.dtype)
    products, gram = rows @ atoms.T.astype(rows.dtype), atoms @ atoms.T
    allowed = np.maximum(tol * alpha / 2, 1e-13 * np.abs(products).max(axis=1), dtype=np.float64)
    n_steps = min(ADMM_STEPS, max_iter)
    codes, optimal = admm(products, gram, alpha / 2, allowed, n_steps)
    if len(hard := np.flatnonzero(~optimal)):
        # In double precision, whatever that of the rows.
        codes[hard], optimal[hard] = descend(
            rows[hard] @ atoms.T, gram, alpha / 2, allowed[hard], max_iter - n_steps, codes[hard]
        )
    if n_left := np.count_nonzero(~optimal):
        message = f"{n_left} codes are not within tol={tol}. Raise max_iter, tol or alpha."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return codes


@njit(cache=True, fastmath=True, nogil=True)
def _update_atoms(atoms: np.ndarray, code_products: np.ndarray, row_products: np.ndarray) -> None:
    """Turn each atom to the unit vector that best explains what the others leave."""
    n_atoms, width = atoms.shape
    direction = np.empty(width)
    for k in range(n_atoms):
        for j in range(width):
            direction[j] = row_products[k, j]
        for other in range(n_atoms):
            weight = code_products[k, other] if other != k else 0.0
            for j in range(width):
                direction[j] -= weight * atoms[other, j]
        length = np.sqrt(np.sum(direction * direction))
        # An atom that no code uses stays as it is.
        if code_products[k, k] > 1e-100 and length > 0:
            for j in range(width):
                atoms[k, j] = direction[j] / length
