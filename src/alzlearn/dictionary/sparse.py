"""Sparse coding, and learning a dictionary for it.

A code solves the lasso, min ½‖x − z·atoms‖² + threshold·‖z‖₁.

Both solvers see only gram = atoms·atomsᵀ and each row's correlations = x·atomsᵀ. The *residual
correlations* of a code z are correlations − z·gram. The code is optimal when they equal
threshold·sign(zₖ) where zₖ ≠ 0, and are no larger than the threshold elsewhere.

An active set pays for each atom that a code uses. ADMM pays the same for every code, and is quick
only if the atoms are far from dependent. So ADMM gets the rows whose codes will be dense, where the
dictionary suits it, and the active set gets the others and any that ADMM leaves unfinished.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from operator import call

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf, sposv
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array

from alzlearn.compute.checks import check_amount, check_count
from alzlearn.compute.parallel import own_threads, thread_map
from alzlearn.dictionary.active_set import Gram, active_set
from alzlearn.dictionary.admm import admm, step_matrix, symmetric_inverse

FLOATS = [np.float64, np.float32]
MAX_ITER = 30_000
MAX_ATOMS = 20_000  # their Gram matrix takes 4.8 GB, in its two precisions
ATOMS_AT_ONCE = 32
# Early codes came from poor atoms, so a batch counts as its place in the order to this power.
FORGETTING = 15
# With more atoms than features, a batch uses each atom seldom, and chance limits what is learnt.
# So more is remembered, rough codes serve as well as exact ones, and late batches are joined.
OVERCOMPLETE_FORGETTING, OVERCOMPLETE_TOL = 4, 0.15
ATOMS_PER_ROW = 200  # with more, the rows use too little of the Gram matrix to compute it all
# A thread takes this many values of codes at a time, which then stay in the processor's cache.
BLOCK_VALUES, FEWEST_BLOCK_ROWS, PRODUCT_ROWS = 12_800, 64, 512
WIDE = 200  # from so many columns on, the correlations take much of the time
ADMM_STEPS = 150
SINGLE_TOL = 5e-5  # steps in single precision reach no finer tolerance
LEAST_PIVOT = 0.001  # the share of each atom that those before it must leave unexplained, for ADMM
N_PROBES, PROBE_RIDGE = 32, 0.02  # a code's density is foreseen from so many atoms' weights
# From each foreseen density on, ADMM's best ρ as a multiple of an atom's typical own share.
PENALTIES = {0.94: 0.27, 0.75: 0.6, 0.0: 1.6}


def sparse_code(
    X: ArrayLike,
    dictionary: ArrayLike,
    alpha: float,
    *,
    tol: float = 1e-4,
    max_iter: int = MAX_ITER,
) -> np.ndarray:
    """For each row x, find the code z that minimises ‖x − z·dictionary‖² + alpha·‖z‖₁.

    The solver is chosen from the problem: an active set for sparse codes, and ADMM for dense ones.
    Atoms may have any length, outnumber the features, and repeat. Where several codes are equally
    good, as with repeated atoms, one of them is returned. It uses as many threads as BLAS is
    allowed, and the codes do not depend on their number.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
    dictionary : array-like of shape (n_atoms, n_features)
        One atom a row, and at most 20,000 of them.
    alpha : float
        The weight λ of sparsity. At 0 the codes are those of least squares.
    tol : float, default=1e-4
        A row is finished when every optimality condition holds within ``tol * alpha``. With
        g = 2(x − z·dictionary)·dictionaryᵀ, they are gₖ = alpha·sign(zₖ) where zₖ ≠ 0, and
        |gₖ| ≤ alpha elsewhere.
    max_iter : int, default=30000
        Passes over the atoms for one row, after which a `ConvergenceWarning` is given.

    Returns
    -------
    codes : ndarray of shape (n_samples, n_atoms)
        In single precision if X is, which is also quicker.

    Examples
    --------
    With orthonormal atoms, each weight shrinks by alpha / 2, and a small one becomes zero.

    >>> sparse_code([[3.0, -1.0, 0.2]], np.eye(3), alpha=1).round(3).tolist()
    [[2.5, -0.5, 0.0]]
    """
    rows, atoms = _matrix(X, "X"), _matrix(dictionary, "dictionary").astype(np.float64, copy=False)
    if rows.shape[1] != atoms.shape[1]:
        raise ValueError(
            f"X has {rows.shape[1]} columns and the dictionary has {atoms.shape[1]}. "
            "Atoms are rows: transpose a dictionary whose atoms are columns."
        )
    if len(atoms) > MAX_ATOMS:
        raise ValueError(f"The dictionary has {len(atoms):,} atoms. Use at most {MAX_ATOMS:,}.")
    if not 0 <= alpha < np.inf:
        raise ValueError(f"alpha must be a number of 0 or more, not {alpha!r}.")
    check_amount("tol", tol)
    check_count("max_iter", max_iter)
    return _codes(rows, atoms, float(alpha), float(tol), int(max_iter))


@own_threads()
def learn_dictionary(
    batches: Iterable[np.ndarray], start: np.ndarray, alpha: float, tol: float
) -> np.ndarray:
    """Learn atoms for `sparse_code`, by the online updates of Mairal et al. 2010.

    The atoms, from `start` on, are rows of unit length. They are updated after each batch or, if
    they outnumber the features, after each few, and `tol` is then at least `OVERCOMPLETE_TOL`.
    """
    atoms = start.astype(np.float64, order="C")
    code_products = np.zeros((len(atoms), len(atoms)))
    row_products = np.zeros_like(atoms)
    overcomplete = len(atoms) > atoms.shape[1]
    forgetting = OVERCOMPLETE_FORGETTING if overcomplete else FORGETTING
    tol = max(tol, OVERCOMPLETE_TOL) if overcomplete else tol
    remaining, n_seen = iter(batches), 0
    while group := list(islice(remaining, min(1 + n_seen // 15, 4) if overcomplete else 1)):
        rows = np.concatenate(group, dtype=np.float64)
        codes = _codes(rows, atoms, float(alpha), tol)
        n_seen += len(group)
        kept = (1 - len(group) / n_seen) ** forgetting
        code_products *= kept
        row_products *= kept
        if overcomplete:
            _add_sparse_products(codes, rows, code_products, row_products)
        else:
            code_products += codes.T @ codes
            row_products += codes.T @ rows
        _update_atoms(atoms, code_products, row_products)
    return atoms


def _matrix(values: ArrayLike, name: str) -> np.ndarray:
    # scikit-learn's check takes longer than coding a few rows, so a sound array goes round it.
    plain = type(values) is np.ndarray and values.ndim == 2 and values.dtype in FLOATS
    if plain and np.size(values) and np.isfinite(values).all():
        return np.asarray(values)
    return check_array(values, dtype=FLOATS, input_name=name)


def _codes(
    rows: np.ndarray, atoms: np.ndarray, alpha: float, tol: float, max_iter: int = MAX_ITER
) -> np.ndarray:
    """`sparse_code` of arguments that are known to be sound."""
    if alpha == 0:
        return (rows @ np.linalg.pinv(atoms)).astype(rows.dtype)
    codes, optimal = lasso(rows, atoms, alpha / 2, tol, max_iter)
    if n_left := np.count_nonzero(~optimal):
        message = f"{n_left} codes are not within tol={tol}. Raise max_iter, tol or alpha."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return codes


@njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _update_atoms(atoms: np.ndarray, code_products: np.ndarray, row_products: np.ndarray) -> None:
    """Turn each atom, one after another, to the unit vector that best explains what others leave.

    One matrix product serves a few atoms, and is corrected as each of them moves.
    """
    n_atoms, width = atoms.shape
    change = np.empty(width)
    for first in range(0, n_atoms, ATOMS_AT_ONCE):
        fitted = np.dot(code_products[first : first + ATOMS_AT_ONCE], atoms)
        for i in range(len(fitted)):
            k, energy = first + i, 0.0
            for j in range(width):
                change[j] = row_products[k, j] - fitted[i, j] + code_products[k, k] * atoms[k, j]
                energy += change[j] ** 2
            # An atom that no code uses stays as it is.
            if energy < 1e-280:
                continue
            for j in range(width):
                change[j] = change[j] / np.sqrt(energy) - atoms[k, j]
                atoms[k, j] += change[j]
            for later in range(i + 1, len(fitted)):
                for j in range(width):
                    fitted[later, j] += code_products[k, first + later] * change[j]


@njit(cache=True, fastmath=True, nogil=True)
def _add_sparse_products(
    codes: np.ndarray, rows: np.ndarray, code_products: np.ndarray, row_products: np.ndarray
) -> None:
    """Add codesᵀ·codes and codesᵀ·rows, skipping the zeros."""
    used = np.empty(codes.shape[1] + 1, np.uint32)
    for i in range(len(codes)):
        n_used = 0
        for k in range(codes.shape[1]):
            used[n_used] = k
            n_used += codes[i, k] != 0
        for first in range(n_used):
            atom, weight = used[first], codes[i, used[first]]
            for second in range(n_used):
                code_products[atom, used[second]] += weight * codes[i, used[second]]
            for j in range(rows.shape[1]):
                row_products[atom, j] += weight * rows[i, j]


@own_threads()
def lasso(
    X: np.ndarray, atoms: np.ndarray, threshold: float, tol: float, max_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes in X's precision, and which are optimal within `tol · threshold`."""
    longest = _lengths(atoms).max()
    unit = float(2 ** np.round(np.log2(longest))) if longest else 1.0
    atoms, threshold = np.divide(atoms, unit, order="C"), threshold / unit
    precision = np.float32 if _single_suffices(X, tol * threshold) else np.float64
    # A tenth of the tolerance is left for the rounding of the correlations.
    tolerances = np.full(len(X), 0.9 * tol * threshold)
    correlations = np.empty((len(X), len(atoms)), precision)
    codes, optimal = np.empty(correlations.shape, X.dtype), np.empty(len(X), dtype=bool)
    columns, whole = atoms.T.astype(precision, copy=False), len(X) * ATOMS_PER_ROW > len(atoms)

    def correlate(part: slice) -> None:
        rows = X[part].astype(precision, copy=False)
        np.matmul(rows, columns, out=correlations[part])
        if precision is np.float64:
            tolerances[part] = np.maximum(tolerances[part], 1e-13 * _lengths(rows))

    def by_admm(rho: np.ndarray, matrix: np.ndarray, inverse: np.ndarray, rows: np.ndarray) -> None:
        c, n_steps = correlations[rows].astype(np.float64), min(ADMM_STEPS, max_iter)
        z = c @ inverse  # least squares
        done = admm(c, gram.double, rho, matrix, threshold, tolerances[rows], n_steps, z)
        codes[rows], optimal[rows] = z, done
        if not done.all():
            by_active_set(rows[~done])

    def by_active_set(rows: np.ndarray) -> None:
        c = correlations[rows].astype(np.float64, copy=False)
        codes[rows], optimal[rows] = active_set(c, gram, threshold, tolerances[rows], max_iter)

    def blocks(rows: np.ndarray) -> list[np.ndarray]:
        # Threads must not fill in one Gram matrix together.
        size = max(BLOCK_VALUES // len(atoms), FEWEST_BLOCK_ROWS) if whole else len(X)
        return np.array_split(rows, math.ceil(len(rows) / size)) if len(rows) else []

    thread_map(correlate, (slice(at, at + PRODUCT_ROWS) for at in range(0, len(X), PRODUCT_ROWS)))
    gram = Gram.of(atoms, whole)
    jobs: list[Callable[[], None]] = []
    is_sparse = np.ones(len(X), dtype=bool)
    if dense := list(_dense_rows(correlations, gram, threshold)):
        inverse = symmetric_inverse(gram.double)
        for rows, rho in dense:
            matrix = step_matrix(gram.double, rho, np.float32 if tol >= SINGLE_TOL else np.float64)
            jobs += [partial(by_admm, rho, matrix, inverse, block) for block in blocks(rows)]
            is_sparse[rows] = False
    jobs += [partial(by_active_set, block) for block in blocks(np.flatnonzero(is_sparse))]
    thread_map(call, jobs)
    if unit != 1:
        codes /= unit
    return codes, optimal


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _single_suffices(X: np.ndarray, tolerance: float) -> bool:
    """Whether to find the correlations in single precision, whose rounding must not matter."""
    if not 1e-15 < tolerance < 1e15:
        return False
    if X.dtype == np.float32:
        return 2e-7 * _lengths(X).max() <= tolerance
    return X.shape[1] >= WIDE and 2e-6 * _lengths(X).max() <= tolerance


def _dense_rows(
    correlations: np.ndarray, gram: Gram, threshold: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows that ADMM solves sooner, in groups of like density, each with its ρ for each atom.

    The constants are measured, on dictionaries of images, patches and random numbers.
    """
    (n_atoms, width), G = gram.atoms.shape, gram.double
    if n_atoms > width or not gram.known.all() or (energies := G.diagonal()).min() < 1e-12:
        return
    probes = np.arange(0, n_atoms, math.ceil(n_atoms / N_PROBES))
    ridged = gram.single.copy()
    ridged.flat[:: n_atoms + 1] *= 1 + PROBE_RIDGE
    inverse = sposv(ridged.T, np.equal.outer(np.arange(n_atoms), probes), overwrite_a=True)[1]
    # A probe's own share is what the other atoms leave unexplained of it. The smaller that is, the
    # larger its weight by ridge regression must be to outlast the threshold.
    own = 1 / (inverse[probes].diagonal() * energies[probes])
    scaled = (inverse * energies[probes] * own**0.75).astype(correlations.dtype)
    foreseen = np.mean(np.abs(scaled.T @ correlations.T) > threshold, axis=0)
    typical = np.exp(np.log(own).mean())
    waiting = foreseen >= np.interp(typical, (0.1, 0.5), (0.45, 0.2))
    if not waiting.any():
        return
    factor, singular = dpotrf(G)
    if singular or np.min(factor.diagonal() ** 2 / energies) < LEAST_PIVOT:
        return
    for least, penalty in PENALTIES.items():
        if len(rows := np.flatnonzero(waiting & (foreseen >= least))):
            waiting[rows] = False
            yield rows, penalty * typical * energies
