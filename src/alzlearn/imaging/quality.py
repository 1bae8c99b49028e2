"""Quality control of a scan on the 2 mm MNI grid: its fit, its coverage and its outline."""

import numpy as np

from alzlearn.imaging.atlas import Atlas, aal
from alzlearn.imaging.grid import blur
from alzlearn.imaging.templates import brain_mask

MIN_FIT = 0.6
SURE_FIT = 0.72
MIN_FIT_TO_STAND_IN = 0.4
MIN_COVERAGE = 0.85

# The sagittal, coronal and axial planes at x = -8, y = -56 and z = 8 mm.
_PLANES = (np.s_[49, :, :], np.s_[::-1, 35, :], np.s_[::-1, :, 40])


def template_fit(values: np.ndarray, template: np.ndarray) -> float:
    """Correlate a scan with the template inside the brain, after removing broad shading.

    Every head is bright on a dark ground, so the outside would flatter a wrong scan. Disease
    shades whole lobes, and must not count as a poor fit.
    """
    seen = brain_mask() & np.isfinite(values) & np.isfinite(template)
    if seen.sum() < 1000 or np.ptp(values[seen]) == 0:
        return 0.0
    return float(np.corrcoef(_detail(values, seen), _detail(template, seen))[0, 1])


def region_coverage(values: np.ndarray, atlas: Atlas) -> np.ndarray:
    """Return the share of each region's voxels that the scan has measured."""
    seen = np.isfinite(values[atlas.voxels])
    return np.bincount(atlas.regions, seen) / np.bincount(atlas.regions)


def brain_coverage(values: np.ndarray) -> float:
    """Return the share of all AAL voxels that the scan has measured."""
    return float(np.isfinite(values[aal().voxels]).mean())


def require_good(fit: float, coverage: float, *, registered: bool) -> None:
    """Raise ValueError, with the reason, if a scan with these scores must be left out."""
    least = MIN_FIT if registered else MIN_FIT_TO_STAND_IN
    if not fit >= least:
        raise ValueError(
            f"The scan fits the template poorly ({fit:.2f}, under {least}). Look at its outline: "
            "it may be of another tracer or body part, or its header may misstate its orientation."
        )
    if coverage < MIN_COVERAGE:
        raise ValueError(
            f"The scan covers only {coverage:.0%} of the brain, under {MIN_COVERAGE:.0%}. "
            "Use a scan whose field of view holds the whole head."
        )


def outline_planes(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cut three small pictures: front to the right, then twice with the left on the left."""
    inside = values[brain_mask() & np.isfinite(values)]
    level = np.abs(inside).mean() if len(inside) else 1.0
    return tuple(np.clip(values[plane].T / level, 0, 10).astype(np.float16) for plane in _PLANES)


def brain_outline() -> tuple[np.ndarray, ...]:
    """The MNI brain in the planes of `outline_planes`."""
    return tuple(brain_mask()[plane].T for plane in _PLANES)


def _detail(values: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """What is left of an image without its noise (under 8 mm) and its shading (over 40 mm)."""
    part, weight = np.where(seen, values, np.float32(0)), seen.astype(np.float32)
    fine, broad = (blur(part, mm)[seen] / blur(weight, mm)[seen] for mm in (8, 40))
    return fine - broad
