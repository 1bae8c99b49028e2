"""Quality control: whether a scan is in MNI space, and shows a whole brain in corrected FDG.

A check that fails the sickest patients would bias every score. So each measure of uptake rests on
the regions that dementia spares, or on the brighter part of the brain, as disease only ever dims.
"""

from functools import cache
from itertools import product

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine
from scipy import ndimage

from alzlearn.compute.parallel import thread_map
from alzlearn.imaging.atlas import CEREBELLUM, aal, regions_named
from alzlearn.imaging.grid import (
    SHAPE,
    VOXEL_MM,
    blur,
    mean_nearby,
    on_mni_grid,
    positions,
    values_at,
)
from alzlearn.imaging.templates import brain_mask, depth_mm, stand_in_values, tissue, tissue_uptake

MIN_LIKENESS = 0.6  # severe dementia alone brings it down to about 0.75
MAX_OFFSET_MM = 5.5
MIN_FIT = 0.4
SURE_FIT = 0.6
MIN_FIT_TO_STAND_IN = 0.3
# Each lies about halfway between corrected FDG and the mildest case of the fault.
MAX_WHITE_OVER_GREY = 0.72
MIN_CENTRE_OVER_RIM = 0.86
MAX_STRIATUM_OVER_CORTEX = 1.7
MIN_COVERAGE = 0.85

# The motor, sensory and visual cortex, the insula, the deep nuclei and the cerebellum.
_CORTEX = ("Precentral", "Postcentral", "Paracentral", "Supp_Motor", "Calcarine", "Lingual")
_SPARED = (*_CORTEX, "Rolandic", "Heschl", "Insula", "Putamen", "Pallidum", "Thalamus", *CEREBELLUM)
_STRIATUM = ("Caudate", "Putamen")
_BRIGHTER = 0.75  # the quantile that stands for tissue without disease
_FEWEST_VOXELS = 100
_SOME_LIKENESS = 0.3  # a head, if not in the right place
_MIN_FADING = 60  # voxels; fewer may be noise
_STRIDE = 4  # every 8 mm is plenty to find a brain
_COARSE = np.s_[::_STRIDE, ::_STRIDE, ::_STRIDE]
_HALF = np.s_[::2, ::2, ::2]  # after a blur of 8 mm, voxels of 4 mm lose nothing
# The sagittal, coronal and axial planes at x = -8, y = -56 and z = 8 mm.
_PLANES = (np.s_[49, :, :], np.s_[::-1, 35, :], np.s_[::-1, :, 40])


def outline_planes(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cut three small pictures: front to the right, then twice with the left on the left."""
    inside = values[brain_mask() & np.isfinite(values)]
    level = np.abs(inside).mean() if len(inside) else 1.0
    return tuple(np.clip(values[plane].T / level, 0, 10).astype(np.float16) for plane in _PLANES)


def brain_outline() -> tuple[np.ndarray, ...]:
    """The MNI brain in the planes of `outline_planes`."""
    return tuple(brain_mask()[plane].T for plane in _PLANES)


def brain_coverage(values: np.ndarray) -> float:
    """Return the share of all AAL voxels that the scan has measured."""
    return float(np.isfinite(values[aal().labels > 0]).mean())


def require_good(values: np.ndarray, fit: float, least: float) -> None:
    """Raise ValueError, with the reason, if a scan with this fit must be left out."""
    if tracer := _other_tracer(values, fits=fit >= least):
        raise ValueError(f"The scan {tracer}")
    if not fit >= least:
        raise ValueError(
            f"The scan fits the template poorly ({fit:.2f}, under {least}). It may show another "
            "body part than the head, or an amyloid tracer and not FDG, it may lack attenuation "
            "correction, or its header may misstate its orientation."
        )
    if (centre := centre_over_rim(values)) < MIN_CENTRE_OVER_RIM:
        raise ValueError(
            "The scan seems to have no attenuation correction: grey matter at the centre of the "
            f"brain has only {centre:.0%} of the uptake at its rim. Use the corrected series."
        )
    if (coverage := brain_coverage(values)) < MIN_COVERAGE:
        raise ValueError(
            f"The scan covers only {coverage:.0%} of the brain, under {MIN_COVERAGE:.0%}. "
            "Use a scan whose field of view holds the whole head."
        )


def _other_tracer(values: np.ndarray, fits: bool = False) -> str:
    """Why the scan shows another tracer than FDG, as the end of a sentence, or "".

    Uptake by region means nothing unless a brain is in place. So a scan must show the anatomy
    that the other tracer would, unless it `fits` FDG's.
    """
    white, striatum = white_over_grey(values), striatum_over_cortex(values)
    if striatum > MAX_STRIATUM_OVER_CORTEX and (fits or _shows(values, regions_named(*_STRIATUM))):
        return (
            f"looks like another tracer, such as one for dopamine: its striatum has {striatum:.1f} "
            "times the uptake of its cortex, where FDG has about the same. Use the FDG scan."
        )
    # Without plaques grey matter has half the uptake of white, and with them as much.
    amyloid = (tissue("wm") + share * tissue("gm") for share in (0.5, 1))
    if white > MAX_WHITE_OVER_GREY and (fits or any(_shows(values, kind) for kind in amyloid)):
        return (
            "looks like another tracer, such as one for amyloid: its white matter has "
            f"{white:.0%} of the uptake of its grey matter, where FDG has half or less. "
            "Use the FDG scan."
        )
    return ""


def _shows(values: np.ndarray, uptake: np.ndarray) -> bool:
    return template_fit(values, blur(uptake.astype(np.float32), 8)) >= MIN_FIT


def seen_and_fit(scan: Nifti1Image, template: np.ndarray) -> tuple[np.ndarray, float]:
    """What a scan in MNI space has seen, on the 2 mm grid, and how well that fits the template."""
    values = without_faded_edge(on_mni_grid(scan))
    return values, template_fit(values, template)


def template_fit(values: np.ndarray, template: np.ndarray) -> float:
    """Correlate a scan's detail, of 8 to 40 mm, with the template's in the spared regions.

    Every head is bright on a dark ground, so the outside would flatter a wrong scan.
    """
    seen = brain_mask() & np.isfinite(values) & np.isfinite(template)
    used = (seen & regions_named(*_SPARED))[_HALF]
    if used.sum() < _FEWEST_VOXELS or np.ptp(values[seen]) == 0:
        return 0.0

    def detail(image: np.ndarray) -> np.ndarray:
        fine = _smoothed(image, seen)
        broad = mean_nearby(np.where(used, fine, np.float32(np.nan)), 40, voxel_mm=4)[0]
        return (fine - broad)[used]

    return float(np.corrcoef(thread_map(detail, (values, template)))[0, 1])


def white_over_grey(values: np.ndarray) -> float:
    """The uptake of deep white matter over that of spared grey matter, or NaN if unmeasured."""
    grey = _grey() & regions_named(*_SPARED)
    return _level(values, _white(), 0.5) / _level(values, grey, _BRIGHTER)


def striatum_over_cortex(values: np.ndarray) -> float:
    """The uptake of the striatum's core over that of spared cortex, or NaN if unmeasured."""
    cortex = _grey() & regions_named(*_CORTEX)
    return _level(values, regions_named(*_STRIATUM), 0.9) / _level(values, cortex, 0.9)


def _level(values: np.ndarray, region: np.ndarray, quantile: float) -> float:
    uptake = values[region]
    uptake = uptake[uptake > 0]
    return float(np.quantile(uptake, quantile)) if len(uptake) >= _FEWEST_VOXELS else np.nan


def centre_over_rim(values: np.ndarray) -> float:
    """The uptake of the most central grey matter over that of the outermost, or NaN if unmeasured.

    Uptake is regressed on how central a voxel is. The regression allows for the share of grey
    matter in the voxel, and so for the sharpness of the scanner.
    """
    fine = _smoothed(values, brain_mask())
    used = (_grey() & np.isfinite(values))[_HALF] & (fine > 0)
    if used.sum() < _FEWEST_VOXELS:
        return np.nan
    design, uptake = _anatomy()[used], np.log(fine[used])
    weights = np.ones(len(uptake))
    for _ in range(15):  # quantile regression, by reweighted least squares
        slopes = np.linalg.lstsq((design.T * weights) @ design, design.T @ (weights * uptake))[0]
        misfit = uptake - design @ slopes
        weights = np.where(misfit > 0, _BRIGHTER, 1 - _BRIGHTER) / np.maximum(abs(misfit), 0.01)
    return float(np.exp(slopes[0]))


def _smoothed(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The voxels that are `seen`, blurred by 8 mm, in voxels of 4 mm."""
    return mean_nearby(np.where(seen, values, np.float32(np.nan)), 8, strides=2)[0]


@cache
def _anatomy() -> np.ndarray:
    """For each voxel: how central it is, from 0 to 1; its log uptake by tissue alone; and 1."""
    central = blur(brain_mask()[_HALF].astype(np.float32), 80, voxel_mm=4)
    rim, centre = np.percentile(central[_grey()[_HALF]], [1, 99])
    usual = _smoothed(stand_in_values(), brain_mask()).clip(1e-3)
    return np.stack([(central - rim) / (centre - rim), np.log(usual), np.ones_like(usual)], -1)


@cache
def _grey() -> np.ndarray:
    return (stand_in_values() > 2.6) & (depth_mm() > 6)


@cache
def _white() -> np.ndarray:
    """White matter that is far from the cortex and the ventricles, whose blur would reach it."""
    pure = np.abs(tissue_uptake() - 1) < 0.25
    return ndimage.binary_erosion(pure, iterations=2) & (aal().labels == 0)


def mni_values(scan: Nifti1Image, name: str, *, strict: bool) -> np.ndarray:
    """Put a scan that is already in MNI space on the 2 mm grid, with NaN where it saw nothing.

    Raises ValueError if it is not, or seems not to be because it shows another tracer. Unless
    `strict`, an image that shows no head at all (a phantom, a map of statistics) is taken at its
    word if its grid is one of MNI space.
    """
    values = on_mni_grid(scan)
    trimmed = without_faded_edge(values)
    if trimmed is not values and np.isnan(trimmed[brain_mask()]).mean() > 0.35:
        trimmed = values  # so much darkness is a brain that lies elsewhere, and no fade
    likeness, offset = _alignment(trimmed)
    if likeness >= MIN_LIKENESS and offset <= MAX_OFFSET_MM:
        return trimmed
    if likeness >= _SOME_LIKENESS and MAX_OFFSET_MM < offset < np.inf:
        evidence = f"its brain lies {offset:.0f} mm or more from the MNI brain"
    elif strict or not _has_mni_grid(scan) or _shows_a_misplaced_head(values):
        evidence = "it shows no FDG brain where the MNI brain is"
    else:
        return values
    if tracer := _other_tracer(values):
        raise ValueError(f"{name} {tracer}")
    remedy = "Register it first, with alzlearn.register(scan, template)."
    if white_over_grey(values) > MAX_WHITE_OVER_GREY:
        remedy += " If it is registered, it shows another tracer, such as one for amyloid."
    raise ValueError(f"{name} is not in MNI space: {evidence}. {remedy}")


def _alignment(values: np.ndarray) -> tuple[float, float]:
    """The correlation with the stand-in template, in and around the brain, and the offset from it.

    The offset is how far, in mm on average, an affine map moves the brain to fit best. A few
    Gauss-Newton steps find it, so it understates large offsets.
    """
    voxels, inside, unmoved = _template_sample()
    sample = values_at(values, np.ravel_multi_index(tuple(voxels), SHAPE, order="F")).astype(float)
    used = np.isfinite(sample) | ~inside  # a mask leaves NaN around the brain, where it is dark
    sample[~np.isfinite(sample)] = 0
    if not used.all():
        sample, voxels, inside, unmoved = (a[..., used] for a in (sample, voxels, inside, unmoved))
    if np.count_nonzero(inside) < 0.3 * _template_sample()[1].sum() or np.ptp(sample) == 0:
        return 0.0, np.inf
    likeness = float(np.corrcoef(sample, unmoved[0])[0, 1])
    places = np.vstack([np.ones(len(sample)), (voxels - voxels.mean(axis=1, keepdims=True)) / 30])
    moves, design = np.zeros(voxels.shape), np.ones((17, len(sample)))
    for turn in range(8):
        fields = _template_at(voxels + moves) if turn else unmoved
        # The scan as the template, unevenly lit, plus a small affine move, plus a constant.
        np.multiply(fields[:, None], places, out=design[:16].reshape(4, 4, -1))
        weights = np.linalg.lstsq(design @ design.T, design @ sample)[0]
        if weights[0] <= 0:
            return likeness, np.inf
        step = weights[4:16].reshape(3, 4) / weights[0] @ places
        moves += step
        if np.linalg.norm(step, axis=0).mean() < 0.2:
            break
    return likeness, float(VOXEL_MM * np.linalg.norm(moves, axis=0)[inside].mean())


def without_faded_edge(values: np.ndarray) -> np.ndarray:
    """Set to NaN the band in which the brain fades out at the end of the field of view.

    A scan that was padded with zeros and then smoothed, as ADNI's are, has no sharp end.
    """
    grey, places = _deep_grey()
    seen = values_at(values, places)
    if not (finite := np.isfinite(seen)).all():
        seen = seen[finite]
    if not len(seen) or np.count_nonzero(seen < 0.4 * (level := seen.mean())) < _MIN_FADING:
        return values
    flip = np.s_[:, :, ::-1]
    faded = _faded_below(values, grey, level) | _faded_below(values[flip], grey[flip], level)[flip]
    return np.where(faded, np.float32(np.nan), values)


def _faded_below(values: np.ndarray, grey: np.ndarray, level: float) -> np.ndarray:
    """Find dim grey matter that falls smoothly to nothing within 8 mm, and all that is under it."""
    padded = np.pad(values, [(0, 0), (0, 0), (4, 0)])
    down_2mm, down_4mm, down_8mm = (padded[..., 4 - k : -k] for k in (1, 2, 4))
    falling = (values > down_2mm) & (down_2mm > down_4mm) & (down_4mm < 0.5 * values)
    falling &= down_4mm > 0.05 * values  # a steeper drop is a mask's edge, which dims nothing
    fading = grey & (values < 0.4 * level) & falling & ~(down_8mm > 0.03 * level)
    # Padding that holds noise has no smooth fall, but nothing under it has any uptake either.
    nothing_under = np.nancumsum(values - np.float32(0.05 * level), axis=2) < 0
    fading |= grey & (values < 0.1 * level) & nothing_under
    if np.count_nonzero(fading) < _MIN_FADING:
        return np.zeros_like(fading)
    # 8 mm higher the signal is whole again. The cut also runs on sideways, through white matter.
    band = ndimage.maximum_filter(fading, (17, 17, 9))
    return np.logical_or.accumulate(band[..., ::-1], axis=2)[..., ::-1]


@cache
def _deep_grey() -> tuple[np.ndarray, np.ndarray]:
    """Grey matter so far inside the brain that it is bright in any scan, and its `positions`."""
    grey = (stand_in_values() > 2.2) & ndimage.binary_erosion(brain_mask(), iterations=2)
    return grey, positions(grey)


@cache
def _template_sample() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voxels in and around the brain as columns, which are in it, and `_template_at` them."""
    around = ndimage.binary_dilation(brain_mask()[_COARSE], iterations=2)
    voxels = _STRIDE * np.array(np.nonzero(around))
    return voxels, brain_mask()[tuple(voxels)], _template_at(voxels)


def _template_at(voxels: np.ndarray) -> np.ndarray:
    """The template, and its slope along each axis, at these points."""
    return np.array([ndimage.map_coordinates(f, voxels, float, order=1) for f in _fields()])


@cache
def _fields() -> list[np.ndarray]:
    return [stand_in_values(), *np.gradient(stand_in_values())]


def _has_mni_grid(scan: Nifti1Image) -> bool:
    """Whether the image's box is that of SPM, FSL, ICBM or a crop of them to the brain."""
    corners = apply_affine(scan.affine, list(product(*[(0, n - 1) for n in scan.shape])))
    box = np.array([corners.min(axis=0), corners.max(axis=0)])
    return bool(np.abs(box - [[-88, -122, -66], [88, 86, 98]]).max() <= 20)


def _shows_a_misplaced_head(values: np.ndarray) -> bool:
    """Whether something bright, on a dark ground, spills out of the MNI brain."""
    sample = np.nan_to_num(values[_COARSE])
    bright = sample > 0.5 * np.percentile(sample, 99)
    on_dark_ground = np.percentile(np.abs(sample), 40) < 0.15 * np.percentile(sample, 99)
    outside = ~ndimage.binary_dilation(brain_mask()[_COARSE])
    compact = ndimage.binary_erosion(bright).sum() > 0.1 * bright.sum()
    return bool(on_dark_ground and compact and (bright & outside).sum() > 0.03 * bright.sum())
