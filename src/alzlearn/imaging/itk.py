"""Between NumPy arrays with an affine and SimpleITK."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import SimpleITK as sitk
from nibabel.affines import voxel_sizes
from threadpoolctl import threadpool_limits

from alzlearn.imaging.grid import mean_of_measured


def resample(
    values: np.ndarray,
    affine: np.ndarray,
    grid: sitk.Image,
    transform: sitk.Transform,
    interpolator: int = sitk.sitkLinear,
) -> np.ndarray:
    """Interpolate values at the transformed points of a grid, giving NaN no weight."""
    total, weight = (
        sitk.GetArrayFromImage(sitk.Resample(to_itk(part, affine), grid, transform, interpolator)).T
        for part in (np.nan_to_num(values), np.isfinite(values))
    )
    return mean_of_measured(total, weight)


def to_itk(values: np.ndarray, affine: np.ndarray) -> sitk.Image:
    """Make an ITK image in NIfTI's axes, which is right as long as every image uses them."""
    image = sitk.GetImageFromArray(np.ascontiguousarray(values.T, dtype=np.float32))
    sizes = voxel_sizes(affine)
    image.SetSpacing(sizes.tolist())
    image.SetDirection((affine[:3, :3] / sizes).ravel().tolist())
    image.SetOrigin(affine[:3, 3].tolist())
    return image


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split among threads round differently, and the optimiser would amplify that."""
    before = sitk.ProcessObject.GetGlobalDefaultNumberOfThreads()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(before)
