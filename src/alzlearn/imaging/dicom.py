"""Stacking a folder of DICOM slices into one volume."""

import struct
import warnings
from pathlib import Path

import numpy as np
import pydicom
from nibabel import Nifti1Image
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.misc import is_dicom

MAX_VOXELS = 512**3
MAX_FILES = 10_000

# DICOM's axes point left, back and up; NIfTI's point right, front and up.
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_DAMAGE = (
    InvalidDicomError, BytesLengthException, struct.error, AttributeError, EOFError, OSError,
    RuntimeError, TypeError, ValueError,
)  # fmt: skip
_CONVERT = "Convert the series to NIfTI, for example with dcm2niix."


def series_files(folder: Path) -> list[Path]:
    """List the DICOM files directly in a folder, leaving out hidden files and notes."""
    files = sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    if len(files) > MAX_FILES:
        raise ValueError(f"{folder} holds over {MAX_FILES:,} files. Give one series' own folder.")
    # A damaged .dcm file is kept, to be refused: were it an end slice, no gap would show.
    return [path for path in files if path.suffix.lower() == ".dcm" or is_dicom(path)]


def read_series(folder: Path) -> Nifti1Image:
    """Read the one series in a folder, ordering slices by position and rescaling each."""
    with warnings.catch_warnings():
        # Scanners break the standard's limits on text fields that play no part here.
        warnings.filterwarnings("ignore", module="pydicom")
        slices = _read_headers(folder)
        _require_one_frame(slices, folder)
        order, affine = _geometry(slices, folder)
        if len(slices) * slices[0].Rows * slices[0].Columns > MAX_VOXELS:
            raise ValueError(f"{folder} is over the limit of {MAX_VOXELS:,} voxels. Crop it.")
        values = np.stack([_rescaled(slices[k]).T for k in order], axis=-1)
    return Nifti1Image(values, _LPS_TO_RAS @ affine)


def _read_headers(folder: Path) -> list[pydicom.FileDataset]:
    slices = []
    for path in series_files(folder):
        try:
            header = pydicom.dcmread(path, defer_size="4 KB")
            kind = header.file_meta.MediaStorageSOPClassUID
        except _DAMAGE as error:
            raise ValueError(f"{path} is not a whole DICOM file. Download it again.") from error
        if "Rows" in header and "PixelData" in header:
            slices.append(header)
        elif "Image Storage" in kind.name:  # otherwise an index or a report
            raise ValueError(f"{path} is cut off before its pixels. Download it again.")
    if not slices:
        raise ValueError(
            f"{folder} holds no DICOM images. Give the folder that directly holds one series, "
            "or the path of a NIfTI file."
        )
    return slices


def _require_one_frame(slices: list[pydicom.FileDataset], folder: Path) -> None:
    if (count := len({s.get("SeriesInstanceUID") for s in slices})) > 1:
        raise ValueError(f"{folder} holds {count} DICOM series. Give each its own folder.")
    if any(int(s.get("NumberOfFrames") or 1) > 1 for s in slices):
        raise ValueError(f"{folder} holds several frames in one DICOM file. {_CONVERT}")
    if any(s.get("SamplesPerPixel", 1) != 1 for s in slices):
        raise ValueError(f"{folder} holds colour pictures. Export the PET values instead.")


def _geometry(slices: list[pydicom.FileDataset], folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the slices' order, and the affine from (column, row, slice) to DICOM's axes."""
    positions = _numbers(slices, "ImagePositionPatient", 3, folder)
    directions = _numbers(slices, "ImageOrientationPatient", 6, folder)
    spacings = _numbers(slices, "PixelSpacing", 2, folder)
    sizes = [(s.Rows, s.Columns) for s in slices]
    if np.ptp(np.hstack([directions, spacings, sizes]), axis=0).max() > 1e-3:
        raise ValueError(f"{folder} has slices of different sizes or orientations. {_CONVERT}")
    along_row, down_column = directions[0, :3], directions[0, 3:]
    normal = np.cross(along_row, down_column)
    if abs(np.linalg.norm(normal) - 1) > 0.01:
        raise ValueError(f"{folder} has no usable orientation. Export the series again.")
    order = np.argsort(positions @ normal)
    positions = positions[order]
    _require_every_slice_once(slices, positions, folder)
    affine = np.eye(4)
    affine[:3, 0] = along_row * spacings[0, 1]  # PixelSpacing is (between rows, between columns)
    affine[:3, 1] = down_column * spacings[0, 0]
    affine[:3, 2] = (positions[-1] - positions[0]) / (len(slices) - 1)
    affine[:3, 3] = positions[0]
    return order, affine


def _numbers(slices: list[pydicom.FileDataset], tag: str, size: int, folder: Path) -> np.ndarray:
    try:
        numbers = np.array([s.get(tag) for s in slices], dtype=float).reshape(len(slices), size)
    except _DAMAGE:
        numbers = np.array(np.nan)
    if not np.isfinite(numbers).all():
        raise ValueError(
            f"{folder} has no usable orientation: {tag} is missing or damaged. "
            "Export the series again."
        )
    return numbers


def _require_every_slice_once(
    slices: list[pydicom.FileDataset], positions: np.ndarray, folder: Path
) -> None:
    steps = np.diff(positions, axis=0)
    gaps = np.linalg.norm(steps, axis=1)
    if (gaps < 0.01).any():
        if (frames := int(slices[0].get("NumberOfTimeSlices") or 1)) > 1:
            raise ValueError(
                f"{folder} has {frames} frames. Align and average them into one volume first "
                "(at ADNI, download an averaged level)."
            )
        raise ValueError(
            f"{folder} has repeated slices: copies of a file, or several frames. "
            "Remove the copies, or average the frames into one volume."
        )
    expected = max(int(slices[0].get("NumberOfSlices") or 0), 2)
    if len(slices) < expected:
        raise ValueError(
            f"{folder} has missing slices: only {len(slices)} of {expected} are there. "
            "Download the series again."
        )
    if np.abs(steps - np.median(steps, axis=0)).max() > 0.1 * gaps.min():
        raise ValueError(
            f"{folder} has missing slices: they lie {gaps.min():.3g} to {gaps.max():.3g} mm "
            "apart. Download the series again."
        )


def _rescaled(image: pydicom.FileDataset) -> np.ndarray:
    try:
        stored = image.pixel_array
        # PET gives every slice its own slope, which can be as small as 1e-8.
        slope = float(image.get("RescaleSlope", 1.0))
        intercept = float(image.get("RescaleIntercept") or 0.0)
    except _DAMAGE as error:
        raise ValueError(
            f"The pixels of {image.filename!s} cannot be read: the file is damaged or compressed. "
            f"Download it again if it is damaged. Otherwise: {_CONVERT}"
        ) from error
    return (stored * slope + intercept).astype(np.float32)
