"""Reading a scan, whatever its format, or saying why it cannot be read rightly."""

import warnings
import zlib
from io import BytesIO
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel import Nifti1Image
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from scipy.io.matlab import MatReadError

from alzlearn.imaging.dicom import MAX_VOXELS, read_series, series_files

Scan = str | Path | SpatialImage

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_DAMAGE: tuple[type[Exception], ...] = (
    ImageFileError,
    HeaderDataError,
    MatReadError,
    OSError,
    EOFError,
    OverflowError,
    zlib.error,
    cast(type[Exception], isal_zlib.error),  # its stub declares an instance
)
_ANALYZE_ENDINGS = (".hdr", ".img", ".mat", ".hdr.gz", ".img.gz", ".mat.gz")


def load_scan(path: str | Path) -> Nifti1Image:
    """Read a NIfTI or Analyze file, or a folder holding one DICOM series.

    Returns
    -------
    A 3D image of float32 with every rescale slope applied. Its affine gives millimetres to the
    subject's right, front and top.

    Raises
    ------
    FileNotFoundError, ValueError
        If the scan is absent or damaged, has several frames, has missing or repeated slices, or
        does not say which side is left.
    """
    path = Path(path)
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give a scan's file or its DICOM folder.")
    if path.is_dir():
        return _as_volume(read_series(path), str(path))
    if path.suffix.lower() in (".dcm", ".ima"):
        raise ValueError(f"{path} is one DICOM file. Give the folder that holds its whole series.")
    try:
        image = nib.load(path, mmap=False)
        if not isinstance(image, nib.AnalyzeImage):  # NIfTI is a kind of Analyze
            raise ImageFileError("it is in another format")
        if path.name.endswith(".nii.gz"):
            _require_volume(image, str(path))
            # In one piece is quicker than nibabel's stream, and it also verifies the checksum.
            voxels = cast(ArrayProxy, image.dataobj)
            voxels.file_like = BytesIO(igzip.decompress(path.read_bytes()))
        return _as_volume(image, str(path))
    except _DAMAGE as error:
        raise ValueError(
            f"{path} cannot be read as NIfTI or Analyze ({' '.join(str(error).split())}). "
            "Download it again if it is damaged, or convert it to NIfTI."
        ) from error


def as_scan(scan: Scan) -> Nifti1Image:
    """Load a path, or give an image in memory the same checks."""
    if isinstance(scan, str | Path):
        return load_scan(scan)
    if not isinstance(scan, SpatialImage):
        raise ValueError(f"A scan is a path or a nibabel image, not a {type(scan).__name__}.")
    return _as_volume(scan, scan_name(scan))


def scan_name(scan: Scan) -> str:
    """What to call a scan in a message."""
    return str(scan) if isinstance(scan, str | Path) else scan.get_filename() or "The image"


def scan_files(path: Path) -> list[Path]:
    """List every file whose content `load_scan(path)` depends on."""
    if path.is_dir():
        return series_files(path)
    for ending in _ANALYZE_ENDINGS:
        if path.name.lower().endswith(ending):
            stem = path.name[: -len(ending)]
            names = [stem + case for end in _ANALYZE_ENDINGS for case in (end, end.upper())]
            return [path.with_name(name) for name in names if path.with_name(name).is_file()]
    return [path] if path.is_file() else []


def _require_volume(image: SpatialImage, name: str) -> None:
    shape = tuple(int(size) for size in image.shape)
    if len(shape) < 3 or min(shape[:3]) < 2:
        raise ValueError(f"{name} has shape {shape}, which is not a volume. Give the whole scan.")
    if (frames := int(np.prod(shape[3:]))) != 1:
        raise ValueError(
            f"{name} has {frames} frames. Align and average them into one volume first "
            "(at ADNI, download an averaged level)."
        )
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise ValueError(
            f"{name} has shape {shape}, over the limit of {MAX_VOXELS:,} voxels. "
            "Crop it to the head or resample it to 1 mm."
        )
    if image.get_data_dtype().kind not in "iuf":
        raise ValueError(f"{name} holds colours or complex numbers. Export the PET values instead.")


def _as_volume(image: SpatialImage, name: str) -> Nifti1Image:
    _require_volume(image, name)
    affine = _affine_in_mm(image, name)
    values = np.asarray(image.dataobj, dtype=np.float32).reshape(image.shape[:3])
    volume = Nifti1Image(values, affine)
    if isinstance(image.header, nib.AnalyzeHeader):
        volume.header["descrip"] = image.header["descrip"]  # where a simulated scan says so
    volume.header.set_xyzt_units("mm")
    return volume


def _affine_in_mm(image: SpatialImage, name: str) -> np.ndarray:
    affine, header = image.affine, image.header
    if isinstance(header, nib.Nifti1Header):
        stated = bool(header["sform_code"] or header["qform_code"])
        scale = _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    else:
        stated, scale = _analyze_is_oriented(image, name), 1.0
    if not (
        stated
        and affine is not None
        and np.isfinite(affine).all()
        and np.linalg.matrix_rank(affine[:3, :3]) == 3
    ):
        raise ValueError(
            f"{name} has no usable orientation, so left cannot be told from right. Convert it "
            "again from DICOM, set its sform or qform, or keep SPM's .mat beside an Analyze file."
        )
    return np.diag([scale, scale, scale, 1.0]) @ affine


def _analyze_is_oriented(image: SpatialImage, name: str) -> bool:
    """Analyze has no affine. SPM keeps one in a .mat file; otherwise only a convention holds."""
    if image.get_filename() is None or not isinstance(image, nib.AnalyzeImage):
        return True
    if "mat" in image.file_map and Path(str(image.file_map["mat"].filename)).is_file():
        return True
    if image.header["orient"].item() not in (b"", b"0"):  # sagittal, coronal or flipped slices
        return False
    warnings.warn(
        f"{name} is read as the Analyze format prescribes: rows run from the subject's right to "
        "the left. Some programs write them the other way, so check that left is left.",
        stacklevel=2,
    )
    return True
