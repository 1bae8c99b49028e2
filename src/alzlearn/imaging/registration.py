"""Moving a scan into MNI space: find the brain, fit an affine map, then a smooth warp.

Only the brain is matched. What lies around it differs between people and between scanners, and
must not move a region.
"""

from functools import partial
from itertools import product

import nibabel as nib
import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec, voxel_sizes
from scipy import fft, ndimage
from scipy.spatial.transform import Rotation

from alzlearn.compute.parallel import own_threads, thread_map
from alzlearn.imaging import quality
from alzlearn.imaging.fitting import CENTRE, fit_affine, fit_warp
from alzlearn.imaging.grid import AFFINE, SHAPE, mean_nearby, measured_values
from alzlearn.imaging.resampling import resample
from alzlearn.imaging.scans import Scan, as_scan, declared_fault, scan_name
from alzlearn.imaging.templates import brain_mask, depth_mm

DENOISE_FWHM_MM = 5
MISFIT = 0.15  # of the brain's mean uptake, allowing for the likeness of neighbouring voxels
EDGE_MM = (-3, 2)  # the depths in the brain between which a voxel gains its full say
BRIGHTEST_ML = 400  # far more than a tumour or a full bladder, and less than any brain
THINNEST_MM = 14
SCALES = (0.78, 0.9, 1.02)  # the MNI brain is larger than most
PITCHES = (-20, 0, 20)  # degrees of nodding

_STEP_MM = 10
_REACH = 11  # steps from the centre to beyond the brain
# Shapes are matched on every second voxel of the 2 mm grid, in a box around the brain.
_WORK = np.s_[4:88:2, 4:106:2, 0:86:2]
_WORK_MM = 4
WORK_AFFINE = AFFINE @ from_matvec(2 * np.eye(3), [part.start for part in _WORK])


@own_threads()
def register(
    scan: Scan, template: Scan, *, check: bool = True, name: str | None = None
) -> Nifti1Image:
    """Resample an FDG scan into the template's space. The number of threads changes nothing.

    Parameters
    ----------
    scan : str, Path or nibabel image
        The scan as the scanner gave it. It may show a scalp, a neck and shoulders.
    template : str, Path or nibabel image
        FDG uptake in MNI space, such as `load_template` returns.
    check : bool, default True
        Refuse a result that fails the quality control of `process_scans`.
    name : str, optional
        What to call the scan in a message. The default is its path.

    Returns
    -------
    Nifti1Image
        The scan's own values, interpolated once onto the template's grid, with NaN where nothing
        was measured.

    Raises
    ------
    ValueError
        If the scan is blank, is not the size of a head or fails the `check`, or if the template
        is not in MNI space.

    Examples
    --------
    A head that lies 30 mm to one side comes back.

    >>> from alzlearn.imaging.templates import stand_in_template
    >>> template = stand_in_template()
    >>> aside = from_matvec(np.eye(3), [30, 0, 0]) @ template.affine
    >>> registered = register(Nifti1Image(template.dataobj, aside), template)
    >>> registered.shape
    (91, 109, 91)
    >>> bool(np.nanmean(np.abs(registered.get_fdata() - template.get_fdata())) < 0.05)
    True
    """
    image, target = as_scan(scan), Target(template)
    source = image.extra["source"]
    name = name or scan_name(source)
    if check and source and (fault := declared_fault(source)):
        raise ValueError(f"{name} failed quality control. {fault}")
    registered = target.register(image, name)
    if check:
        try:
            target.require_good(image, *quality.seen_and_fit(registered, target.values))
        except ValueError as error:
            raise ValueError(f"{name} failed quality control. {error}") from None
    return registered


class Target:
    """A template that is known to be in MNI space: its `image`, and `values` on the 2 mm grid."""

    def __init__(self, template: Scan):
        self.image = as_scan(template)
        name = f"{scan_name(self.image.extra['source'])}, given as the template,"
        self.values = quality.mni_values(self.image, name, strict=False)

    @own_threads()
    def register(self, scan: Nifti1Image, name: str) -> Nifti1Image:
        measured, affine, shape = measured_values(scan), self.image.affine, self.image.shape
        matrix, move = find_transform(Nifti1Image(measured, scan.affine), self.values, name)
        to_scan = np.linalg.solve(scan.affine, matrix @ WORK_AFFINE)
        to_work = np.linalg.solve(WORK_AFFINE, affine)
        values = resample(measured, to_scan, shape, grid=to_work, move=move, cubic=True)
        registered = Nifti1Image(values, affine)
        registered.set_sform(affine, code="mni")
        registered.header["descrip"] = scan.header["descrip"]
        return registered

    def require_good(self, scan: Nifti1Image, values: np.ndarray, fit: float) -> None:
        """Raise ValueError, with the reason, if a scan that registers to `values` is unfit."""
        quality.require_good(values, fit, quality.MIN_FIT)
        if fit < quality.SURE_FIT:  # a head that lies back to front can be warped to a middling fit
            turned = Nifti1Image(scan.dataobj, np.diag([-1, -1, 1, 1]) @ scan.affine)
            if quality.seen_and_fit(self.register(turned, "The scan"), self.values)[1] > fit:
                raise ValueError(
                    "The scan fits the template better when turned back to front, so its header "
                    "misstates its orientation. Convert it again from DICOM."
                )


def find_transform(
    scan: Nifti1Image, typical: np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return the affine map from MNI space to the scan, and the move that comes before it.

    The scan is NaN where nothing was measured, and `typical` is the template on the 2 mm grid.
    The move is in voxels of the working grid.
    """
    values, affine = _denoised(scan, name)
    smooth, share = mean_nearby(typical, DENOISE_FWHM_MM, strides=2)
    smooth *= (share > 0.5) / smooth[brain_mask()[::2, ::2, ::2]].mean()
    target = np.ascontiguousarray(smooth[2:44, 2:53, :43])

    def view(matrix: np.ndarray, move: np.ndarray | None = None) -> np.ndarray:
        to_scan = np.linalg.solve(affine, matrix @ WORK_AFFINE)
        return np.ascontiguousarray(resample(values, to_scan, target.shape, move=move))

    matrix = _fit_silhouettes(values, affine, smooth)
    for _ in range(2):  # the end of the field of view is clearer once the brain is in place
        trust = _trust(values, affine, matrix, name)
        matrix = fit_affine(view, matrix, target, WORK_AFFINE, trust)
    return matrix, fit_warp(partial(view, matrix), target, trust, _WORK_MM)


def _trust(values: np.ndarray, affine: np.ndarray, matrix: np.ndarray, name: str) -> np.ndarray:
    """Each working voxel's say: none near the scalp, or near the end of the field of view."""
    to_scan = np.linalg.solve(affine, matrix @ AFFINE)
    seen = quality.without_faded_edge(resample(values, to_scan, SHAPE))
    measured = ndimage.binary_erosion(np.isfinite(seen[_WORK]), border_value=1)
    trust = measured * np.interp(depth_mm()[_WORK], EDGE_MM, (0, 1 / MISFIT)).astype(np.float32)
    if np.count_nonzero(trust) < 0.1 * brain_mask()[_WORK].sum():
        raise ValueError(
            f"{name} could not be registered: no brain was found in it. "
            "Check that it is an FDG scan of the head, with its voxel size in millimetres."
        )
    return trust


def _denoised(scan: Nifti1Image, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a smooth, small copy with the brain near 1, the same however the scan was stored."""
    scan = nib.as_closest_canonical(scan)
    sizes = voxel_sizes(scan.affine)
    if not 50 < (sizes * scan.shape).min() <= (sizes * scan.shape).max() < 2500:
        extent = " x ".join(f"{mm:.0f}" for mm in sizes * scan.shape)
        raise ValueError(f"{name} spans {extent} mm, unlike a head scan. Check its voxel size.")
    strides = np.maximum(3.2 // sizes, 1).astype(int)
    values, share = mean_nearby(np.asarray(scan.dataobj), DENOISE_FWHM_MM, sizes, strides)
    values[share <= 0.5] = np.nan
    affine = scan.affine @ np.diag([*strides, 1])
    level = _brain_level(values, affine)
    if not level > 0 or np.nanmin(values) > 0.999 * np.nanmax(values):
        raise ValueError(f"{name} is blank. Export or download the scan again.")
    return np.clip(values / level, 0, 2), affine


def _brain_level(values: np.ndarray, affine: np.ndarray) -> float:
    """The uptake that a scan's brightest 400 mL reach, which is that of grey matter."""
    measured = values[np.isfinite(values)]
    count = min(round(1000 * BRIGHTEST_ML / voxel_sizes(affine).prod()), len(measured) // 2)
    return float(np.partition(measured, -count)[-count]) if count else 0.0


def _fit_silhouettes(values: np.ndarray, affine: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Find the brain in a scan that may also show a scalp, a neck, shoulders or a whole body.

    Neither the brightest thing nor the centre of all uptake need be the brain. So the scan is
    reduced to a silhouette, and the brain's silhouette is slid over all of it to find a match.
    """
    to_mni = AFFINE @ np.diag([2, 2, 2, 1])
    scan, brain = thread_map(lambda pair: _silhouette(*pair), [(values, affine), (target, to_mni)])
    start = _best_placement(scan, affine, brain, to_mni)
    coarse, grid = brain[::2, ::2, ::2], AFFINE @ np.diag([4, 4, 4, 1])

    def view(matrix: np.ndarray) -> np.ndarray:
        return _sampled(scan, affine, matrix @ grid, coarse.shape)

    trust = 0.3 * (depth_mm()[::4, ::4, ::4] > -12)  # a rough outline, which may be cut off
    return fit_affine(view, start, coarse, grid, trust)


def _silhouette(values: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Flatten what is hot, remove what is thin (such as a scalp), and blur the rest."""
    sizes = voxel_sizes(affine)
    flat = np.clip(np.nan_to_num(values) / np.float32(0.7 * _brain_level(values, affine)), 0, 1)
    widths = 2 * np.round((THINNEST_MM / sizes - 1) / 2).astype(int) + 1
    return mean_nearby(ndimage.grey_opening(flat, tuple(widths)), _STEP_MM, sizes)[0]


def _best_placement(
    scan: np.ndarray, scan_affine: np.ndarray, brain: np.ndarray, brain_affine: np.ndarray
) -> np.ndarray:
    """Return the map from MNI space to the scan under which two silhouettes correlate best."""
    corners = apply_affine(scan_affine, list(product(*[(0, n - 1) for n in scan.shape])))
    to_world = from_matvec(_STEP_MM * np.eye(3), corners.min(axis=0))
    shape = (np.ptp(corners, axis=0) // _STEP_MM).astype(int) + 1
    coarse = _sampled(scan, scan_affine, to_world, tuple(shape))
    padded = [fft.next_fast_len(int(n) + 2 * _REACH, real=True) for n in shape]
    plain, squared = fft.rfftn(coarse, padded), fft.rfftn(coarse**2, padded)
    centres = tuple(slice(_REACH, _REACH + n) for n in shape)
    box = from_matvec(_STEP_MM * np.eye(3), np.full(3, -_STEP_MM * _REACH))

    def place(pose: tuple[float, float]) -> tuple[float, np.ndarray]:
        scale, pitch = pose
        turn = scale * Rotation.from_euler("x", pitch, degrees=True).as_matrix()
        to_brain = from_matvec(np.linalg.inv(turn), CENTRE) @ box
        pattern = _sampled(brain, brain_affine, to_brain, (2 * _REACH + 1,) * 3)
        window = ndimage.binary_dilation(pattern > 0.5, iterations=2)
        pattern = window * (pattern - pattern[window].mean())
        by_pattern, by_window = (
            fft.rfftn(np.flip(k).astype(np.float32), padded) for k in (pattern, window)
        )
        cross, total, squares = (
            fft.irfftn(spectrum, padded)[centres]
            for spectrum in (plain * by_pattern, plain * by_window, squared * by_window)
        )
        # The floor keeps a faint, flat part of the scan from matching by chance.
        spread = squares - total**2 / window.sum() + 0.01 * window.sum()
        score = cross / np.sqrt(spread * np.sum(pattern**2))
        centre = apply_affine(to_world, np.unravel_index(score.argmax(), score.shape))
        return score.max(), from_matvec(turn, centre - turn @ CENTRE)

    return max(thread_map(place, product(SCALES, PITCHES)), key=lambda pair: pair[0])[1]


def _sampled(values: np.ndarray, affine: np.ndarray, grid: np.ndarray, shape: tuple) -> np.ndarray:
    """A silhouette on another grid, and 0 beyond its own."""
    return np.nan_to_num(resample(values, np.linalg.solve(affine, grid), shape))
