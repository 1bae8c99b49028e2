"""Solvers of the lasso, min ½·z·gram·zᵀ − z·products + threshold·‖z‖₁, for many rows at once.

A row's *pull* is products − z·gram. Its code is optimal when the pull is threshold·sign(zₖ) where
zₖ ≠ 0, and no larger than the threshold elsewhere. `allowed` is each row's tolerance on that.
"""

import numpy as np
from numba import njit

# Steps of either solver converge if they overshoot by less than 2, and much sooner than at 1.
ADMM_OVERSHOOT, OVERSHOOT = 1.7, 1.4
MIN_STIFFNESS = 0.3
STEPS_BETWEEN_CHECKS = 6
SWEEPS_BETWEEN_SOLVES = 300
BLOCK_VALUES = 32_768  # so that a block of codes stays in the processor's cache


def admm(
    products: np.ndarray, gram: np.ndarray, threshold: float, allowed: np.ndarray, n_steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return codes after at most `n_steps` of ADMM (Boyd et al. 2011), and which are optimal.

    A step is one matrix product for a block of rows, in the precision of `products`. Each row
    stops by itself, so its code does not depend on the others.
    """
    dtype, stiffness = products.dtype, _stiffness(gram)
    # Codes are held multiplied by the stiffness, so that one threshold serves every atom.
    ridge = (np.linalg.inv(gram + np.diag(stiffness)) * stiffness).astype(dtype)
    gram, stiffness, limit = gram.astype(dtype), stiffness.astype(dtype), dtype.type(threshold)
    codes, optimal = np.zeros_like(products), np.zeros(len(products), dtype=bool)
    n_blocks = 1 + len(products) // max(BLOCK_VALUES // len(gram), 64)
    for rows in np.array_split(np.arange(len(products)), n_blocks):
        block = products[rows]
        state, aim = np.zeros_like(block), block.copy()
        for done in range(0, n_steps, STEPS_BETWEEN_CHECKS):
            for _ in range(min(STEPS_BETWEEN_CHECKS, n_steps - done)):
                _advance(state, aim, aim @ ridge, block, limit, dtype.type(ADMM_OVERSHOOT))
            shrunk = (state - state.clip(-limit, limit)) / stiffness
            met = _are_optimal(shrunk, block - shrunk @ gram, threshold, allowed[rows])
            codes[rows], optimal[rows] = shrunk, met
            if met.all():
                break
            if met.any():
                rows, block, state, aim = (part[~met] for part in (rows, block, state, aim))
    return codes, optimal


def descend(
    products: np.ndarray,
    gram: np.ndarray,
    threshold: float,
    allowed: np.ndarray,
    n_sweeps: int,
    start: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return codes after at most `n_sweeps` of coordinate descent, and which are optimal."""
    codes, optimal = start.astype(np.float64), np.zeros(len(start), dtype=bool)
    pulls = products - codes @ gram
    for done in range(0, n_sweeps, SWEEPS_BETWEEN_SOLVES):
        waiting = np.flatnonzero(~optimal)
        for row in waiting if done else []:
            _solve_on_support(codes[row], pulls[row], gram, threshold)
        sweeps = min(SWEEPS_BETWEEN_SOLVES, n_sweeps - done)
        optimal[waiting] = _sweep(codes, pulls, waiting, gram, threshold, allowed, sweeps)
        if optimal.all():
            break
    return codes, optimal


def _stiffness(gram: np.ndarray) -> np.ndarray:
    """ADMM's penalty ρ for each atom. It is best near the geometric mean of the eigenvalues."""
    energies = np.maximum(gram.diagonal(), 1e-20)
    log_mean = np.linalg.slogdet(gram).logabsdet / len(gram) - np.log(energies).mean()
    return energies * max(np.exp(log_mean), MIN_STIFFNESS)


@njit(cache=True, fastmath=True, nogil=True)
def _advance(
    state: np.ndarray,
    aim: np.ndarray,
    ridge_codes: np.ndarray,
    products: np.ndarray,
    threshold: float,
    overshoot: float,
) -> None:
    """All of a step but its product. The state is code + dual; the aim, products + code − dual."""
    states, aims = state.reshape(-1), aim.reshape(-1)
    ridges, bases = ridge_codes.reshape(-1), products.reshape(-1)
    for i in range(len(states)):
        code = states[i] - min(max(states[i], -threshold), threshold)
        moved = states[i] + overshoot * (ridges[i] - code)
        dual = min(max(moved, -threshold), threshold)
        states[i], aims[i] = moved, bases[i] + (moved - dual) - dual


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
def _sweep(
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


@njit(cache=True, fastmath=True, inline="always")
def _is_optimal(code: np.ndarray, pull: np.ndarray, threshold: float, allowed: float) -> bool:
    # Counting to the end is quicker than leaving early, as the loop is then vectorised.
    missed = 0
    for k in range(len(code)):
        low = threshold if code[k] > 0 else -threshold
        high = -threshold if code[k] < 0 else threshold
        missed += (pull[k] < low - allowed) | (pull[k] > high + allowed)
    return missed == 0


@njit(cache=True, fastmath=True, nogil=True)
def _are_optimal(
    codes: np.ndarray, pulls: np.ndarray, threshold: float, allowed: np.ndarray
) -> np.ndarray:
    optimal = np.empty(len(codes), dtype=np.bool_)
    for i in range(len(codes)):
        optimal[i] = _is_optimal(codes[i], pulls[i], threshold, allowed[i])
    return optimal
