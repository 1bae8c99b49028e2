"""Reading a scan in any format, and what it declares about itself, or saying why it is unfit."""

import json
import re
import warnings
import zlib
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel import Nifti1Image
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError, SpatialImage
from scipy.io.matlab import MatReadError

from alzlearn.imaging.dicom import MAX_VOXELS, is_series, read_series, series_fields, series_files
from alzlearn.imaging.frames import Fields, late_weights, timing_fault

Scan = str | Path | SpatialImage

MAX_FULL_FRAMES = 16  # a dynamic scan may be as large as this many of the largest volumes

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
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_NIFTI = re.compile(r"\.nii(\.gz)?$", re.IGNORECASE)
_MAY_BE_PET = ("PT", "PET", "NM", "OT")  # converters also write "nuclear medicine" and "other"
_FDG = re.compile(r"fdg|deoxy.*gluco|fluoro.*gluco", re.IGNORECASE)
# Tracers of amyloid and tau, and others that studies of dementia often use.
_OTHER_TRACER = re.compile(
    r"(?<![a-z])(?:18f|f18|11c|c11)?(av.?45|av.?1451|fbb|fbp|fmm|pib|ftp|mk.?6240|pi.?2620"
    r"|nav.?4694|ucb.?j|f?dopa|h2o|amyloid|tau|florbeta[a-z]+|flortaucipir|flutemetamol|amyvid"
    r"|neuraceq|vizamyl|pittsburgh|raclopride)(?![a-z])",
    re.IGNORECASE,
)
_UNCORRECTED = re.compile(
    r"(?<![a-z])(nac(?:stat|dyn)[a-z]*|nac|non?[-_ ]?ac|non?[-_ ]?att(?:n|en[a-z]*)|uncorrected)"
    r"(?![a-z])",
    re.IGNORECASE,
)


def load_scan(path: str | Path) -> Nifti1Image:
    """Read a NIfTI or Analyze file, or a folder that holds one DICOM series.

    A dynamic scan is averaged over 30 to 60 minutes after injection, by the timing in its BIDS
    sidecars or DICOM headers.

    Parameters
    ----------
    path : str or Path
        The file or folder. A pattern such as `folder/*_I12.dcm` picks one series of several.

    Returns
    -------
    Nifti1Image
        Three dimensions of float32, with every rescale slope applied. Its affine gives
        millimetres to the subject's right, front and top. `extra["notes"]` lists, in sentences,
        any choice that was made in reading it, and `extra["source"]` is its path.

    Raises
    ------
    FileNotFoundError, ValueError
        If the scan is absent or damaged, has frames without timing, has missing or repeated
        slices, or leaves in doubt which side is left.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     path = Path(folder) / "scan.nii.gz"
    ...     Nifti1Image(np.ones((4, 5, 6, 1), "int16"), np.eye(4)).to_filename(path)
    ...     scan = load_scan(path)
    >>> scan.shape, scan.get_data_dtype().name
    ((4, 5, 6), 'float32')
    """
    path = Path(path)
    if path.is_dir() and (ecat := next(path.glob("*.[vV]"), None)) and not series_files(path):
        path = ecat
    return _as_volume(read_series(path), path) if is_series(path) else _load_file(path)


def as_scan(scan: Scan) -> Nifti1Image:
    """Load a path, or give an image in memory the same checks."""
    if isinstance(scan, str | Path):
        return load_scan(scan)
    if not isinstance(scan, SpatialImage):
        raise ValueError(f"A scan is a path or a nibabel image, not a {type(scan).__name__}.")
    source = scan.extra.get("source") or scan.get_filename()
    return _as_volume(scan, Path(source) if source else None)


def scan_name(source: Path | None) -> str:
    """What a message calls the scan that has this `extra["source"]`."""
    return str(source or "The image")


def scan_files(path: Path) -> list[Path]:
    """List every file whose content `load_scan(path)` depends on."""
    if is_series(path):
        return series_files(path)
    for ending in _ANALYZE_ENDINGS:
        if path.name.lower().endswith(ending):
            stem = path.name[: -len(ending)]
            names = [stem + case for end in _ANALYZE_ENDINGS for case in (end, end.upper())]
            return [path.with_name(name) for name in names if path.with_name(name).is_file()]
    return [path, *_sidecars(path)] if path.is_file() else []


def declared_fault(path: Path) -> str:
    """Why the scan is not late, attenuation-corrected FDG by its own account, or else ""."""
    fields = declared(path)
    if (modality := str(fields.get("Modality") or "PT").upper()) not in _MAY_BE_PET:
        return f"The scan's modality is {modality}, by its header. Use the subject's FDG-PET scan."
    # A subject called sub-PIB or NAC_012 says nothing about the scan.
    name = re.sub(r"(?i)^(sub-[^_]*|(nac|pib|tau|amyloid)[-_ ]?\d+)", "", path.name)
    texts = [name, *(str(fields.get(key)) for key in ("SeriesDescription", "Radiopharmaceutical"))]
    tracer = entities(path).get("trc") or fields.get("TracerName")
    coded, is_standard = fields.get("RadiopharmaceuticalCode", ("", False))
    if (is_standard or _OTHER_TRACER.search(coded)) and not _FDG.search(coded):
        tracer = coded  # it outranks free text, which is often left over from an FDG protocol
    if not tracer and not any(map(_FDG.search, texts)):
        tracer = next((found[1] for found in map(_OTHER_TRACER.search, texts) if found), None)
    if tracer and not _FDG.search(str(tracer)):
        return f"The scan's tracer is {tracer}, by its name or header. Use the subject's FDG scan."
    method = str(fields.get("AttenuationCorrection", "")).strip().lower()
    if re.match(r"(none|no|not|false|nac|uncorrected)\b", method) or any(
        map(_UNCORRECTED.search, texts)
    ):
        return (
            "The scan has no attenuation correction, by its name or header. "
            "Use the corrected series."
        )
    return f"The scan {fault}" if (fault := timing_fault(fields)) else ""


def declares_fdg(path: Path) -> bool:
    """Whether a file's name or sidecar says FDG in so many words."""
    return bool(_FDG.search(f"{path.name} {declared(path).get('TracerName')}"))


def declared(path: Path) -> Fields:
    """The fields of a series' header, or of a file's sidecars, of which the nearer one wins."""
    if is_series(path):
        return series_fields(path)
    merged: Fields = {}
    for file in _sidecars(path):
        try:
            merged |= json.loads(file.read_bytes()).items()
        except (ValueError, AttributeError) as error:
            raise ValueError(f"{file} is not a JSON object ({error}). Correct it.") from error
    return merged


def entities(path: Path) -> dict[str, str]:
    """The key-value pairs of a BIDS name, such as {"sub": "01", "trc": "FDG"}."""
    return dict(re.findall(r"([a-z]+)-([^_]+)_", path.name))


def _sidecars(path: Path) -> list[Path]:
    """The JSON files that apply to a NIfTI file, from the most general to its own.

    By the inheritance principle of BIDS, a sidecar in a parent folder applies if the scan's name
    has all of its entities.
    """
    if not _NIFTI.search(path.name):
        return []
    own = path.absolute().with_name(_NIFTI.sub(".json", path.name))
    if not (own.name.startswith("sub-") and own.name.endswith("_pet.json")):
        return [own] if own.is_file() else []
    parts = set(own.name.split("_"))
    found: list[Path] = []
    for folder in own.parents:
        here = [file for file in folder.glob("*pet.json") if set(file.name.split("_")) <= parts]
        found = sorted(here, key=lambda file: len(file.name)) + found
        if folder.name != "pet" and not folder.name.startswith(("sub-", "ses-")):
            break  # the root of the data set
    return found


def _load_file(path: Path) -> Nifti1Image:
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give a scan's file or its DICOM folder.")
    if path.suffix.lower() in (".dcm", ".ima"):
        raise ValueError(f"{path} is one DICOM file. Give the folder that holds its whole series.")
    try:
        return _read_file(path)
    except _DAMAGE as error:
        raise ValueError(
            f"{path} cannot be read as NIfTI or Analyze ({' '.join(str(error).split())}). "
            "Download it again if it is damaged, or convert it to NIfTI."
        ) from error


def _read_file(path: Path) -> Nifti1Image:
    with path.open("rb") as file:
        start = file.read(10)
    if start.startswith(b"MATRIX") or path.suffix.lower() == ".v":
        raise ValueError(f"{path} is an ECAT file. Convert it to NIfTI, for example with dcm2niix.")
    if start.upper() == b"!INTERFILE" or path.name.lower().endswith(".i.hdr"):
        raise ValueError(
            f"{path} is an Interfile header. Convert the scan to NIfTI, for example with XMedCon."
        )
    image = nib.load(path, mmap=False)
    if not isinstance(image, nib.AnalyzeImage):  # NIfTI is a kind of Analyze
        raise ImageFileError("it is in another format")
    if len(image.shape) == 4 and image.shape[3] > 1:
        _require_volume(image, str(path), frames=image.shape[3])
        weights, note = late_weights(declared(path), image.shape[3], str(path))
        used = np.flatnonzero(weights)
        frames = np.asarray(image.dataobj[..., used[0] : used[-1] + 1], dtype=np.float32)
        return _oriented(frames[..., used - used[0]] @ weights[used], image, path, [note])
    if path.name.endswith(".nii.gz") and isinstance(image, Nifti1Image):
        _require_volume(image, str(path))
        # In one piece is quicker than nibabel's stream, and it also verifies the checksum.
        image = type(image).from_bytes(igzip.decompress(path.read_bytes()))
    return _as_volume(image, path)


def _require_volume(image: SpatialImage, name: str, frames: int = 1) -> None:
    shape = tuple(int(size) for size in image.shape)
    if len(shape) < 3 or min(shape[:3]) < 2:
        raise ValueError(f"{name} has shape {shape}, which is not a volume. Give the whole scan.")
    if (found := int(np.prod(shape[3:]))) != frames:
        raise ValueError(
            f"{name} has {found} frames. Average the late ones into one volume, or give the "
            "path of a 4D file whose JSON sidecar has their timing."
        )
    limit = MAX_VOXELS * min(frames, MAX_FULL_FRAMES)
    if np.prod(shape, dtype=float) > limit:
        raise ValueError(
            f"{name} has shape {shape}, over the limit of {limit:,} voxels. "
            "Crop it to the head or resample it to 1 mm."
        )
    if image.get_data_dtype().kind not in "iuf":
        raise ValueError(f"{name} holds colours or complex numbers. Export the PET values instead.")


def _as_volume(image: SpatialImage, source: Path | None) -> Nifti1Image:
    _require_volume(image, scan_name(source))
    values = np.asarray(image.dataobj, dtype=np.float32).reshape(image.shape[:3])
    return _oriented(values, image, source, image.extra.get("notes", []))


def _oriented(
    values: np.ndarray, image: SpatialImage, source: Path | None, notes: list[str]
) -> Nifti1Image:
    """Give values the affine of `image` in millimetres, with a note if its header offers two."""
    affine, header, name = image.affine, image.header, scan_name(source)
    if isinstance(header, nib.Nifti1Header):
        stated = bool(header["sform_code"] or header["qform_code"])
        scale = _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
    else:
        stated, scale = _analyze_is_oriented(image, name), 1.0
    if not (stated and affine is not None and _is_usable(affine)):
        raise ValueError(
            f"{name} has no usable orientation, so left cannot be told from right. Convert it "
            "again from DICOM, set its sform or qform, or keep SPM's .mat beside an Analyze file."
        )
    choices = _compare_forms(header, name) if isinstance(header, nib.Nifti1Header) else []
    extra = {"notes": [*notes, *choices], "source": source}
    volume = Nifti1Image(values, np.diag([scale, scale, scale, 1.0]) @ affine, extra=extra)
    if isinstance(header, nib.AnalyzeHeader):
        volume.header["descrip"] = header["descrip"]  # where a simulated scan says so
    volume.header.set_xyzt_units("mm")
    return volume


def _is_usable(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)


def _compare_forms(header: nib.Nifti1Header, name: str) -> list[str]:
    """NIfTI stores the orientation twice. Programs differ in which one they read and update."""
    if not (header["sform_code"] and header["qform_code"]):
        return []
    try:
        qform = header.get_qform()
    except (HeaderDataError, ValueError):
        qform = np.zeros((4, 4))
    if not _is_usable(qform):
        return ["The qform is damaged, and the sform was used."]
    between = header.get_sform() @ np.linalg.inv(qform)
    if np.linalg.det(between) < 0 or between[0, 0] < -0.01:
        raise ValueError(
            f"{name} has an sform and a qform that disagree on left and right. Convert it again "
            "from DICOM or, if you know which is true, copy it over the other (fslorient "
            "-copysform2qform or -copyqform2sform)."
        )
    if not np.allclose(between[:3, :3], np.eye(3), atol=0.005):
        return ["The sform and qform differ by a turn or a stretch, and the sform was used."]
    if not np.allclose(between[:3, 3], 0, atol=0.1):
        return ["The sform and qform differ by a shift, and the sform was used."]
    return []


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
