"""Sparse coding, and learning a dictionary for it."""

import warnings
from collections.abc import Iterable

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

# Any step below 2 converges; learnt atoms are alike, and overshooting then saves many sweeps.
OVERSHOOT = 1.4
SWEEPS_BETWEEN_SOLVES = 300


def sparse_code(
    X: ArrayLike, dictionary: ArrayLike, alpha: float, *, tol: float = 1e-4, max_iter: int = 30_000
) -> np.ndarray:
    """For each row x, the z that minimises ‖x − z·dictionary‖² + alpha·‖z‖₁.

    Parameters
    ----------
    X : array (n_samples, n_features).
    dictionary : array (n_atoms, n_features), one atom a row.
    alpha : the weight λ of sparsity. At 0 the codes are those of least squares.
    tol : coordinate descent stops when every optimality condition holds within `tol · alpha`.
        With g = 2(x − z·dictionary)·dictionaryᵀ, they are gₖ = alpha·sign(zₖ) where zₖ ≠ 0, and
        |gₖ| ≤ alpha elsewhere.
    max_iter : sweeps over the atoms, after which a `ConvergenceWarning` is given.

    Returns
    -------
    array (n_samples, n_atoms)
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
    if alpha == 0:
        return (rows @ np.linalg.pinv(atoms)).astype(rows.dtype)

    # pull = (x − z·dictionary)·dictionaryᵀ = g/2, kept up to date as z changes.
    pulls, gram = rows @ atoms.T, atoms @ atoms.T
    codes, waiting = np.zeros_like(pulls), np.arange(len(rows))
    allowed = np.maximum(tol * alpha / 2, 1e-13 * np.abs(pulls).max(axis=1))
    for done in range(0, max_iter, SWEEPS_BETWEEN_SOLVES):
        for row in waiting if done else []:
            _solve_on_support(codes[row], pulls[row], gram, alpha / 2)
        n_sweeps = min(SWEEPS_BETWEEN_SOLVES, max_iter - done)
        waiting = waiting[~_descend(codes, pulls, waiting, gram, alpha / 2, allowed, n_sweeps)]
        if len(waiting) == 0:
            break
    else:
        message = f"{len(waiting)} codes are not within tol={tol}. Raise max_iter, tol or alpha."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return codes.astype(rows.dtype, copy=False)


def learn_dictionary(
    batches: Iterable[np.ndarray], start: np.ndarray, alpha: float, tol: float
) -> np.ndarray:
    """Unit-norm atoms for `sparse_code`, by the online updates of Mairal et al. 2010."""
    atoms = start.astype(np.float64)
    code_products = np.zeros((len(atoms), len(atoms)))
    row_products = np.zeros_like(atoms)
    for step, rows in enumerate(batches, start=1):
        codes = sparse_code(rows.astype(np.float64), atoms, alpha, tol=tol)
        # Early codes came from poor atoms, so they are forgotten fast.
        kept = (1 - 1 / step) ** 15
        code_products = kept * code_products + codes.T @ codes
        row_products = kept * row_products + codes.T @ rows
        _update_atoms(atoms, code_products, row_products)
    return atoms


def _update_atoms(atoms: np.ndarray, code_products: np.ndarray, row_products: np.ndarray) -> None:
    """Turn each atom to the unit vector that best explains what the others leave."""
    for k in np.flatnonzero(code_products.diagonal() > 1e-100):
        direction = row_products[k] - code_products[k] @ atoms + code_products[k, k] * atoms[k]
        atoms[k] = direction / np.sqrt(direction @ direction)


def _solve_on_support(
    code: np.ndarray, pull: np.ndarray, gram: np.ndarray, threshold: float
) -> None:
    """Head for the optimum among the atoms in use, dropping each whose weight reaches zero.

    Coordinate descent alone crawls when those atoms are almost dependent.
    """
    while len(used := np.flatnonzero(code)):
        block = gram[np.ix_(used, used)] * (1 + 1e-10 * np.eye(len(used)))
        move = np.linalg.solve(block, pull[used] - threshold * np.sign(code[used]))
        to_zero = -move / code[used]
        move /= max(to_zero.max(), 1)
        code[used] += move
        pull -= move @ gram[used]
        if to_zero.max() < 1:
            return
        code[used[to_zero.argmax()]] = 0


@njit(cache=True, fastmath=True, nogil=True)
def _descend(
    codes: np.ndarray,
    pulls: np.ndarray,
    rows: np.ndarray,
    gram: np.ndarray,
    threshold: float,
    allowed: np.ndarray,
    n_sweeps: int,
) -> np.ndarray:
    """Coordinate descent on these rows' codes, in place. Returns which of them are optimal."""
    n_atoms, finished = len(gram), np.zeros(len(rows), dtype=np.bool_)
    steps = np.array([OVERSHOOT / gram[k, k] if gram[k, k] > 0 else 0 for k in range(n_atoms)])
    for i, row in enumerate(rows):
        code, pull = codes[row], pulls[row]
        for _ in range(n_sweeps):
            for k in range(n_atoms):
                moved = code[k] + steps[k] * pull[k]
                shrunk = np.sign(moved) * max(abs(moved) - steps[k] * threshold, 0.0)
                change = shrunk - code[k]
                if change != 0:
                    code[k] = shrunk
                    for j in range(n_atoms):
                        pull[j] -= change * gram[k, j]
            if _is_optimal(code, pull, threshold, allowed[row]):
                finished[i] = True
                break
    return finished


@njit(cache=True, fastmath=True)
def _is_optimal(code: np.ndarray, pull: np.ndarray, threshold: float, allowed: float) -> bool:
    for k in range(len(code)):
        if code[k] == 0:
            if abs(pull[k]) > threshold + allowed:
                return False
        elif abs(pull[k] - threshold * np.sign(code[k])) > allowed:
            return False
    return True
