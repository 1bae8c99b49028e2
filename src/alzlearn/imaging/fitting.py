"""Fitting a scan to the template: an affine map, then a smooth warp that hides no disease.

A dim patch of cortex can be explained in two ways: the cortex lies elsewhere, or it takes up
less. A warp that knows only the first moves healthy tissue into the patch. Here the scan is
modelled as

    scan(x + move(x)) = template(x) * gain(x) + noise,

and both fields are estimated together. Each is a sum of Gaussian bumps with a ridge penalty on
their heights: wide bumps for the move, narrow ones for the gain.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.linalg import polar
from scipy.sparse.linalg import LinearOperator, cg

from alzlearn.imaging.grid import along_axes, mean_nearby

CENTRE = np.array([0.0, -18.0, 10.0])  # of the brain, in MNI space
MAX_STEPS = 20
SETTLED_MM = 0.03
STRETCH = 0.04  # how much heads differ in their proportions
OUTLIER = 0.25  # the misfit at which a voxel has half its say
_RADIUS_MM = 60

# What is expected before the scan is seen: each field's size, and the width of its bumps.
MOVE_MM, MOVE_WIDTH_MM = 3.0, 22.0
GAIN, GAIN_WIDTH_MM = 0.15, 6.0
DISEASE_FWHM_MM = 16
WARP_STEPS = 4
SOLVER_STEPS = 25

Basis = list[np.ndarray]  # a (voxels, bumps) matrix for each axis


def fit_affine(
    sample: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    template: np.ndarray,
    grid: np.ndarray,
    trust: np.ndarray,
) -> np.ndarray:
    """Improve a map from MNI space to the scan, so that the scan looks like the template.

    The template may be lit unevenly, by a quadratic gain, and lie on a constant background.
    Voxels that still fit badly, such as those of a lesion, lose their say.

    `sample` gives the scan under a map, and NaN where it is unknown, on the template's `grid`.
    The template is near 1 in the brain. `trust` is one over the misfit that is expected in each
    voxel, or 0 to ignore it.
    """
    used = trust > 0
    points = apply_affine(grid, np.argwhere(used))
    # Each of these has a column for each voxel.
    places = np.vstack([(points - CENTRE).T / _RADIUS_MM, np.ones(len(points))], dtype=np.float32)
    slopes = np.linalg.inv(grid[:3, :3]).T @ [slope[used] for slope in np.gradient(template)]
    moves = (slopes.astype(np.float32)[:, None] * places).reshape(12, -1)
    first, second = np.triu_indices(4)
    lights, typical = places[first] * places[second], template[used]
    design = np.vstack([moves, typical * lights, places[3]])
    looks, say = design[12:], trust[used].astype(np.float32)

    matrix, weights = start, say
    for _ in range(MAX_STEPS):
        scan = sample(matrix)[used]
        weights = weights * (seen := np.isfinite(scan))
        scan = np.nan_to_num(scan)
        if not weights**2 @ scan > 0:
            break
        scan *= (weights**2 @ typical) / (weights**2 @ scan)
        weighted = looks * weights
        look = np.linalg.lstsq(weighted @ weighted.T, weighted @ (weights * scan))[0]
        misfit = scan - look @ looks
        weights = seen * say / np.sqrt(1 + (misfit / OUTLIER) ** 2)
        # A scan with little of the template's contrast gives little reason to move far.
        np.multiply(moves, np.maximum(look[:-1] @ lights, 1), out=design[:12])
        weighted = design * weights
        normal, wanted = weighted @ weighted.T, -(weighted @ (weights * misfit))
        penalty, strain = _proportions(matrix)
        normal[:12, :12] += penalty.T @ penalty
        wanted[:12] -= penalty.T @ strain
        step = np.linalg.lstsq(normal, wanted, rcond=1e-7)[0][:12].reshape(3, 4)
        change = step[:, :3] / _RADIUS_MM
        matrix = matrix @ from_matvec(np.eye(3) + change, step[:, 3] - change @ CENTRE)
        if np.abs(step).max() < SETTLED_MM:
            break
    return matrix


def _proportions(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How a step changes the map's uneven stretch, and that stretch now, in units of STRETCH."""

    def uneven(change: np.ndarray) -> np.ndarray:
        return ((change + change.T) / 2 - np.trace(change) / 3 * np.eye(3)).ravel() / STRETCH

    stretch = polar(matrix[:3, :3])[1]
    by_step = [uneven(step[:, :3] / _RADIUS_MM) for step in np.eye(12).reshape(12, 3, 4)]
    return np.transpose(by_step), uneven(3 * stretch / np.trace(stretch))


def fit_warp(
    view: Callable[[np.ndarray], np.ndarray], template: np.ndarray, trust: np.ndarray, voxel_mm: int
) -> np.ndarray:
    """Estimate the move, in voxels along each axis of the template, by Gauss-Newton steps.

    `view` gives the scan at x + move(x). Otherwise the arguments are as in `fit_affine`.
    """
    wide = _bumps(template.shape, MOVE_WIDTH_MM / voxel_mm)
    bases = [wide, wide, wide, _bumps(template.shape, GAIN_WIDTH_MM / voxel_mm)]
    heights = np.zeros(sum(np.prod(_counts(basis)) for basis in bases), dtype=np.float32)
    fields = np.zeros((4, *template.shape), dtype=np.float32)
    sizes = np.full_like(fields, MOVE_MM / voxel_mm)
    for _ in range(WARP_STEPS):
        scan = view(fields[:3])
        seen = np.isfinite(scan) & (trust > 0)
        scan = np.nan_to_num(scan) * template[seen].sum() / scan[seen].sum()
        model = template * (1 + fields[3])
        # How the misfit, scan − model, changes with each field.
        slopes = np.stack([*np.gradient(model), -template]) * (seen * trust)
        wanted = (slopes * fields).sum(axis=0) - seen * trust * (scan - model)
        # Where the gain has strayed far there is disease, and it may stray further.
        sizes[3] = np.hypot(GAIN, 2 * mean_nearby(fields[3], DISEASE_FWHM_MM, voxel_mm)[0])
        heights = _ridge(slopes * sizes, wanted, heights, bases)
        fields = sizes * _to_fields(heights, bases)
    return fields[:3]


def _ridge(
    slopes: np.ndarray, wanted: np.ndarray, start: np.ndarray, bases: list[Basis]
) -> np.ndarray:
    """Minimise ‖Σ slopes·fields(h) − wanted‖² + ‖h‖² by conjugate gradients."""

    def transposed(misfit: np.ndarray) -> np.ndarray:
        parts = zip(slopes, bases, strict=True)
        return np.concatenate([along_axes(s * misfit, [m.T for m in b]).ravel() for s, b in parts])

    def normal(heights: np.ndarray) -> np.ndarray:
        parts = zip(slopes, _to_fields(heights, bases), strict=True)
        return heights + transposed(reduce(np.add, (slope * field for slope, field in parts)))

    operator = LinearOperator((len(start), len(start)), normal, dtype=np.float32)
    return cg(operator, transposed(wanted), start, maxiter=SOLVER_STEPS)[0]


def _to_fields(heights: np.ndarray, bases: list[Basis]) -> list[np.ndarray]:
    ends = np.cumsum([np.prod(_counts(basis)) for basis in bases])
    parts = zip(np.split(heights, ends[:-1]), bases, strict=True)
    return [along_axes(part.reshape(_counts(basis)), basis) for part, basis in parts]


def _counts(basis: Basis) -> list[int]:
    return [matrix.shape[1] for matrix in basis]


def _bumps(shape: tuple[int, ...], width: float) -> Basis:
    """Bumps that turn unit heights into a field of unit size."""
    matrices = []
    for size in shape:
        centres = np.linspace(0, size - 1, round(size / (1.3 * width)) + 1)
        bumps = np.exp(-0.5 * ((np.arange(size)[:, None] - centres) / width) ** 2)
        bumps[bumps < 1e-6] = 0  # products of such tails underflow, which is slow
        matrices.append((bumps / np.linalg.norm(bumps, axis=1).mean()).astype(np.float32))
    return matrices
