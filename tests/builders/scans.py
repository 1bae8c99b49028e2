"""Scans for tests: heads moved by a known amount, and DICOM series."""

from pathlib import Path

import numpy as np
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, PositronEmissionTomographyImageStorage, generate_uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

from alzlearn.imaging.atlas import aal
from alzlearn.imaging.grid import AFFINE, mni_image, on_mni_grid

BRAIN_CENTRE = np.array([0.0, -18.0, 10.0])


def write_dicom_series(image, folder, *, name="slice_{:03d}.dcm", seed=0, **tags):
    """Write a 3D or 4D image as PET slices, and return their paths in the order of the slices.

    As in real PET, each slice has its own rescale slope. File names and instance numbers are
    shuffled. `tags` are set on every slice; None removes one.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    values = np.nan_to_num(image.get_fdata()).reshape(*image.shape[:3], -1)
    n_slices, n_frames = values.shape[2:]
    lps = np.diag([-1, -1, 1, 1]) @ image.affine
    spacing = np.linalg.norm(lps[:3, :3], axis=0)
    series = generate_uid(entropy_srcs=[str(folder), name, str(seed)])
    numbers = np.random.default_rng(seed).permutation(n_slices * n_frames) + 1
    paths = []
    for number, (frame, k) in zip(numbers, np.ndindex(n_frames, n_slices), strict=True):
        plane = values[:, :, k, frame].T
        slope = f"{np.abs(plane).max() / 32000 or 1:.8g}"
        ds = Dataset()
        ds.file_meta = FileMetaDataset()
        ds.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        ds.SOPClassUID = PositronEmissionTomographyImageStorage
        ds.SOPInstanceUID = generate_uid(entropy_srcs=[series, str(number)])
        ds.SeriesInstanceUID, ds.Modality, ds.InstanceNumber = series, "PT", int(number)
        ds.NumberOfSlices, ds.NumberOfTimeSlices = n_slices, n_frames
        ds.ImageOrientationPatient = _decimals((lps[:3, :2] / spacing[:2]).T.ravel())
        ds.ImagePositionPatient = _decimals(apply_affine(lps, (0, 0, k)))
        ds.PixelSpacing = _decimals(spacing[1::-1])
        ds.RescaleSlope, ds.RescaleIntercept = slope, "0"
        ds.Rows, ds.Columns = plane.shape
        ds.SamplesPerPixel, ds.PhotometricInterpretation = 1, "MONOCHROME2"
        ds.BitsAllocated, ds.BitsStored, ds.HighBit, ds.PixelRepresentation = 16, 16, 15, 1
        ds.PixelData = np.round(plane / float(slope)).astype("<i2").tobytes()
        for tag, value in tags.items():
            if value is None:
                delattr(ds, tag)
            else:
                setattr(ds, tag, value)
        paths.append(folder / name.format(number))
        ds.save_as(paths[-1], enforce_file_format=True)
    return paths


def _decimals(numbers):
    return [f"{number:.6f}" for number in numbers]


def native_scan(
    image, seed=0, *, degrees=10.0, shift_mm=10.0, scale=0.95, warp_mm=0.0, noise=0.05,
    shape=(160, 160, 96), voxel_mm=1.5,
):  # fmt: skip
    """Move an image in MNI space onto a scanner's grid, about and along random directions.

    `warp_mm` is the mean length of a smooth warp within the brain, and `noise` the noise's
    standard deviation over the brain's uptake. Returns the scan, and the function that takes
    points of the scan to their true places in MNI space.
    """
    rng = np.random.default_rng(seed)
    axis, heading = (v / np.linalg.norm(v) for v in rng.standard_normal((2, 3)))
    turn = Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix()
    linear = from_matvec(turn / scale, BRAIN_CENTRE + heading * shift_mm)
    # Each axis is bent by two waves, 120 mm long.
    waves = rng.standard_normal((3, 2, 3))
    waves *= 2 * np.pi / 120 / np.linalg.norm(waves, axis=2, keepdims=True)
    phases = rng.uniform(0, 2 * np.pi, (3, 2))

    def bend(points):
        return np.sin(points @ waves.reshape(6, 3).T + phases.ravel()).reshape(-1, 3, 2).sum(axis=2)

    gain = warp_mm / np.linalg.norm(bend(rng.uniform(-60, 60, (5000, 3))), axis=1).mean()

    def to_mni(points):
        return apply_affine(linear, points) + (gain * bend(points) if warp_mm else 0)

    affine = from_matvec(voxel_mm * np.eye(3), -voxel_mm * (np.array(shape) - 1) / 2)
    points = apply_affine(affine, np.indices(shape).reshape(3, -1).T)
    source = np.nan_to_num(image.get_fdata(dtype=np.float32))
    where = apply_affine(np.linalg.inv(image.affine), to_mni(points))
    values = ndimage.map_coordinates(source, where.T, order=1).reshape(shape)
    if noise:
        grain = ndimage.gaussian_filter(rng.standard_normal(shape, dtype=np.float32), 2 / voxel_mm)
        values += grain * (noise * source[source > source.mean()].mean() / grain.std())
    return Nifti1Image(values, affine), to_mni


def registration_error_mm(transform, to_mni):
    """Mean distance, over the AAL regions, between a point and the one that was put there."""
    points = apply_affine(AFFINE, np.transpose(aal().voxels)[::97])
    in_scan = np.array([transform.TransformPoint(point) for point in points])
    return np.linalg.norm(to_mni(in_scan) - points, axis=1).mean()


def with_deficit(image, loss):
    """Dim the temporoparietal regions of an image in MNI space. Also names their mean columns."""
    lobes = (
        "Angular",
        "Parietal_Inf",
        "SupraMarginal",
        "Precuneus",
        "Temporal_Mid",
        "Temporal_Inf",
    )
    names = [f"{lobe}_{side}" for lobe in lobes for side in "LR"]
    values = on_mni_grid(image) * (1 - loss * aal().paint(np.isin(aal().names, names)))
    return mni_image(values), [f"mean_{name}" for name in names]
