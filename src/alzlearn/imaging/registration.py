"""Moving a scan into MNI space: an affine map, then a smooth warp.

Disease dims parts of the cortex, and a registration that matched brightness would shrink them
away. So the scan is compared with the template *lit like the scan*, and only shapes are matched.
"""

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, voxel_sizes
from scipy import ndimage

from alzlearn.imaging.grid import (
    AFFINE,
    SIGMA_PER_FWHM,
    blur,
    mean_of_measured,
    measured_values,
)
from alzlearn.imaging.itk import one_thread, resample, to_itk
from alzlearn.imaging.scans import Scan, as_scan, scan_name
from alzlearn.imaging.space import mni_values, without_faded_edge
from alzlearn.imaging.templates import brain_mask
from alzlearn.imaging.warp import fit_warp

DENOISE_FWHM_MM = 5
LIGHTING_FWHM_MM = 24

# Shapes are matched on every second voxel of the 2 mm grid.
_WORK = np.s_[::2, ::2, ::2]
_WORK_MM = 4
_WORK_AFFINE = AFFINE @ np.diag([2, 2, 2, 1])


def register(scan: Scan, template: Scan, *, name: str | None = None) -> Nifti1Image:
    """Resample an FDG scan into the template's space. The same input gives the same output.

    Parameters
    ----------
    scan : a path or an image, as the scanner gave it.
    template : a path or an image of FDG uptake in MNI space, such as `load_template` returns.
    name : what to call the scan in a message; by default its path.

    Returns
    -------
    The scan's own values, interpolated once onto the template's grid, with NaN where nothing
    was measured. Nothing here says that the fit is good: `process_scans` checks that.
    """
    image, target = as_scan(scan), as_scan(template)
    transform = find_transform(image, template, name or scan_name(scan))
    grid = to_itk(np.zeros(target.shape), target.affine)
    values = resample(measured_values(image), image.affine, grid, transform, sitk.sitkBSpline)
    registered = Nifti1Image(values, target.affine)
    registered.set_sform(target.affine, code="mni")
    registered.header["descrip"] = image.header["descrip"]
    return registered


def find_transform(
    scan: Nifti1Image, template: Scan, name: str = "The image", *, warp: bool = True
) -> sitk.Transform:
    """Return the map from points of MNI space to points of the scan, in NIfTI's millimetres.

    Without `warp`, the map is affine.
    """
    target = np.nan_to_num(_smooth(template_values(template), np.full(3, 2.0)))[_WORK]
    target /= target[brain_mask()[_WORK]].mean()
    values, affine = _denoised(scan, name)
    try:
        with one_thread():
            linear = _fit_linear(values, affine, target)
            if not warp:
                return linear
            return sitk.CompositeTransform([linear, _fit_warp(values, affine, target, linear)])
    except RuntimeError as error:
        raise ValueError(
            f"{name} could not be registered: no brain was found in it. "
            "Check that it is an FDG scan of the head, with its voxel size in millimetres."
        ) from error


def template_values(template: Scan) -> np.ndarray:
    """Return a template on the 2 mm grid, refusing one that is not in MNI space."""
    name = f"{scan_name(template)}, given as the template,"
    return mni_values(as_scan(template), name, strict=False)


def _fit_linear(values: np.ndarray, affine: np.ndarray, target: np.ndarray) -> sitk.Transform:
    """Line up the centres, then turn and scale, then fit all twelve affine parameters."""
    moving = to_itk(np.nan_to_num(values), affine)
    centre = _brain_centre(target, _WORK_AFFINE)
    rough = sitk.Similarity3DTransform()
    rough.SetCenter(centre.tolist())
    rough.SetTranslation((_brain_centre(values, affine) - centre).tolist())
    # Both searches only ever go downhill. Steps of fixed length can leap to an absurd scale.
    method = _correlation_search(rough)
    method.SetOptimizerAsPowell(6, 10, stepLength=4, stepTolerance=0.1, valueTolerance=1e-4)
    method.SetOptimizerScales([120] * 3 + [1] * 3 + [60])  # mm that a unit moves the cortex by
    method.SetShrinkFactorsPerLevel([2])
    method.SetSmoothingSigmasPerLevel([_WORK_MM])
    method.Execute(to_itk(target, _WORK_AFFINE), moving)

    linear = sitk.AffineTransform(rough.GetMatrix(), rough.GetTranslation(), rough.GetCenter())
    measured = to_itk(ndimage.minimum_filter(np.isfinite(values), 3), affine) > 0
    for largest_step_mm in (3, 2, 1):
        seen = _view(values, affine, linear)
        method = _correlation_search(linear)
        method.SetOptimizerAsConjugateGradientLineSearch(
            learningRate=1,
            numberOfIterations=12,
            convergenceMinimumValue=1e-5,
            convergenceWindowSize=4,
            lineSearchEpsilon=0.1,
            lineSearchMaximumIterations=5,
            estimateLearningRate=method.EachIteration,
            maximumStepSizeInPhysicalUnits=largest_step_mm,
        )
        method.SetOptimizerScalesFromPhysicalShift()
        method.SetMetricFixedMask(to_itk(_usable(seen), _WORK_AFFINE) > 0)
        method.SetMetricMovingMask(measured)  # or the brain is stretched to fit a cut-off scan
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(0.2, seed=1)
        method.Execute(to_itk(_lit_like(seen, target), _WORK_AFFINE), moving)
    return linear


def _correlation_search(transform: sitk.Transform) -> sitk.ImageRegistrationMethod:
    """A search that changes `transform` in place, to correlate two images."""
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetInitialTransform(transform, inPlace=True)
    return method


def _fit_warp(
    values: np.ndarray, affine: np.ndarray, target: np.ndarray, linear: sitk.Transform
) -> sitk.Transform:
    grid = to_itk(target, _WORK_AFFINE)
    usable = _usable(_view(values, affine, linear))

    def as_transform(move: np.ndarray) -> sitk.Transform:
        field = sitk.GetImageFromArray(move.T @ _WORK_AFFINE[:3, :3].T, isVector=True)
        field.CopyInformation(grid)
        return sitk.DisplacementFieldTransform(field)

    def view(move: np.ndarray) -> np.ndarray:
        both = sitk.CompositeTransform([linear, as_transform(move)])
        return np.where(usable, resample(values, affine, grid, both), np.float32(np.nan))

    return as_transform(fit_warp(view, target, _WORK_MM))


def _usable(seen: np.ndarray) -> np.ndarray:
    """The brain and its surroundings, short of the edge of what was measured."""
    head = ndimage.binary_dilation(brain_mask()[_WORK], iterations=3)
    return head & ndimage.binary_erosion(np.isfinite(seen), border_value=1)


def _lit_like(seen: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Multiply the template by the smooth gain that best turns it into the scan."""
    weight = np.where(np.isfinite(seen), target, 0)
    cross = blur(np.nan_to_num(seen) * weight, LIGHTING_FWHM_MM, _WORK_MM)
    square = blur(target * weight, LIGHTING_FWHM_MM, _WORK_MM)
    overall = cross.sum() / max(square.sum(), 1e-6)
    return target * (cross + 0.01 * overall) / (square + 0.01)


def _view(values: np.ndarray, affine: np.ndarray, transform: sitk.Transform) -> np.ndarray:
    """The scan on the working grid, without the end of its field of view."""
    grid = to_itk(brain_mask(), AFFINE)
    return without_faded_edge(resample(values, affine, grid, transform))[_WORK]


def _denoised(scan: Nifti1Image, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a smooth, small copy with the brain near 1, the same however the scan was stored."""
    scan = nib.as_closest_canonical(scan)
    sizes = voxel_sizes(scan.affine)
    if not 50 < (sizes * scan.shape).min() <= (sizes * scan.shape).max() < 2500:
        extent = " x ".join(f"{mm:.0f}" for mm in sizes * scan.shape)
        raise ValueError(f"{name} spans {extent} mm, unlike a head scan. Check its voxel size.")
    strides = np.maximum(3.2 // sizes, 1).astype(int)
    values = _smooth(measured_values(scan), sizes)[tuple(np.s_[::k] for k in strides)]
    positive = values[values > 0]
    if not len(positive) or np.ptp(positive) <= 1e-4 * positive.max():
        raise ValueError(f"{name} is blank. Export or download the scan again.")
    level = np.median(positive[positive >= positive.mean()])
    # A hot spot outside the brain must not outweigh it.
    return np.clip(values / level, 0, 4), scan.affine @ np.diag([*strides, 1])


def _smooth(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    sigmas = DENOISE_FWHM_MM * SIGMA_PER_FWHM / sizes
    parts = np.nan_to_num(values), np.isfinite(values).astype(np.float32)
    return mean_of_measured(*(ndimage.gaussian_filter(p, sigmas, truncate=3) for p in parts))


def _brain_centre(values: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """The middle of the largest bright thing."""
    filled = np.nan_to_num(values)
    pieces, _ = ndimage.label(filled > 0.4 * np.percentile(filled[filled >= filled.mean()], 95))
    largest = 1 + np.argmax(np.bincount(pieces.ravel())[1:])
    return apply_affine(affine, np.argwhere(pieces == largest).mean(axis=0))
