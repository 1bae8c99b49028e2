"""Stacking a folder of DICOM slices into one volume, and what their headers say of it."""

import re
import struct
import warnings
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pydicom
from nibabel import Nifti1Image
from pydicom import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.uid import UID, ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from alzlearn.imaging.frames import Fields, clock_minutes, late_weights, minutes_between

MAX_VOXELS = 512**3
MAX_FILES = 30_000

# DICOM's axes point left, back and up; NIfTI's point right, front and up.
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
_DAMAGE = (
    InvalidDicomError, BytesLengthException, struct.error, AttributeError, EOFError, OSError,
    RuntimeError, TypeError, ValueError, KeyError,
)  # fmt: skip
# Group 2 or 8 and a low element, in either byte order.
_FIRST_TAG = re.compile(rb"[\x02\x08]\x00[\x00-\x20]\x00|\x00\x08\x00[\x00-\x20]")
# By whether value representations are implicit, and whether numbers are little-endian.
_SYNTAXES: dict[tuple[bool | None, bool | None], UID] = {
    (True, True): ImplicitVRLittleEndian,
    (False, True): ExplicitVRLittleEndian,
    (False, False): ExplicitVRBigEndian,
}
_CONVERT = "Convert the series to NIfTI, for example with dcm2niix."


def is_series(path: Path) -> bool:
    """Whether a path is a folder, or a pattern such as `folder/*_I12.dcm` for part of one."""
    return path.is_dir() or ("*" in path.name and path.parent.is_dir())


def series_files(series: Path) -> list[Path]:
    """List the DICOM files of a folder or pattern, leaving out hidden files and notes."""
    listed = series.iterdir() if series.is_dir() else series.parent.glob(series.name)
    files = sorted(p for p in listed if p.is_file() and not p.name.startswith("."))
    if len(files) > MAX_FILES:
        raise ValueError(f"{series} holds over {MAX_FILES:,} files. Give one series' own folder.")
    return list(filter(is_dicom_file, files))


def is_dicom_file(path: Path) -> bool:
    """Know DICOM by its ending, by its preamble or, as old files have none, by its first tag."""
    # A damaged .dcm file is kept, to be refused: were it an end slice, no gap would show.
    if path.suffix.lower() in (".dcm", ".ima"):
        return True
    with path.open("rb") as file:
        start = file.read(132)
    return start[128:] == b"DICM" or _FIRST_TAG.match(start) is not None


def series_fields(series: Path) -> Fields:
    """What the header of a series' PET images says, under the names of a BIDS sidecar."""
    files, headers = series_files(series), []
    with warnings.catch_warnings(action="ignore"):
        for path in files:
            with suppress(*_DAMAGE):
                header = pydicom.dcmread(path, stop_before_pixels=True, force=True)
                if "Rows" in header:
                    header.decode()  # values are parsed on first use, so damage would show later
                    headers.append(header)
                    if all(_merit(header)):
                        break
        if not headers:
            return {}
        header = max(headers, key=_merit)
        drug = _drug(header)
        fields = {
            "Modality": header.get("Modality"),
            "SeriesDescription": header.get("SeriesDescription"),
            "Radiopharmaceutical": drug.get("Radiopharmaceutical"),
            "RadiopharmaceuticalCode": _coded_tracer(drug),
            "AttenuationCorrection": "" if _merit(header)[-1] else "none",
        }
        # One header gives the time of the whole series only if that is a single frame.
        static = "STATIC" in (header.get("SeriesType") or "") or len(files) <= (
            header.get("NumberOfSlices") or 0
        )
        return fields | _timing([header]) if static else fields


def read_series(folder: Path) -> Nifti1Image:
    """Read the one PET series in a folder, with each slice rescaled and late frames averaged."""
    with warnings.catch_warnings():
        # Scanners break the standard's limits on text fields that play no part here.
        warnings.filterwarnings("ignore", module="pydicom")
        slices = _read_headers(folder)
        _require_one_series(slices, folder)
        stacks, affine = _geometry(slices, folder)
        if len(stacks) * slices[0].Rows * slices[0].Columns > MAX_VOXELS:
            raise ValueError(f"{folder} is over the limit of {MAX_VOXELS:,} voxels. Crop it.")
        weights, notes = np.ones(1, dtype=np.float32), []
        if len(stacks[0]) > 1:
            stacks = [[stack[k] for k in np.argsort(_starts(stack))] for stack in stacks]
            weights, note = late_weights(_timing(stacks[0]), len(stacks[0]), str(folder))
            notes.append(note)
        used = np.flatnonzero(weights)
        planes = [sum(weights[k] * _rescaled(stack[k]).T for k in used) for stack in stacks]
    return Nifti1Image(np.stack(planes, axis=-1), _LPS_TO_RAS @ affine, extra={"notes": notes})


def _merit(header: Dataset) -> tuple[bool, bool, bool]:
    """A PET/CT export also holds the CT, screen shots, and the PET before its correction."""
    corrected = "ATTN" in (header.get("CorrectedImage") or "ATTN")
    return header.get("Modality") == "PT", "Secondary" not in _kind(header), corrected


def _kind(header: Dataset) -> str:
    return UID(header.file_meta.get("MediaStorageSOPClassUID") or header.SOPClassUID).name


def _drug(header: Dataset) -> Dataset:
    return (header.get("RadiopharmaceuticalInformationSequence") or [Dataset()])[0]


def _coded_tracer(drug: Dataset) -> tuple[str, bool]:
    """The tracer's name in the code sequence, and whether it is from DICOM's list of tracers."""
    item = (drug.get("RadiopharmaceuticalCodeSequence") or [Dataset()])[0]
    meaning = str(item.get("CodeMeaning") or "")
    if not item.get("CodeValue") or "gluco" in meaning.lower():
        return meaning, False
    from pydicom.sr import Code, codes  # slow to load

    scheme = str(item.get("CodingSchemeDesignator")).replace("SNM3", "SRT").replace("99SDM", "SRT")
    code = Code(str(item.CodeValue), scheme, meaning)
    listed = [known.meaning for known in codes.cid4021.concepts.values() if known == code]
    return (listed[0], True) if listed else (meaning, False)


def _starts(frames: list[Dataset]) -> np.ndarray:
    """The time of day, in minutes, at which each frame begins, or NaN."""
    starts = np.array([clock_minutes(frame.get("AcquisitionTime")) for frame in frames])
    if len(frames) == 1 or np.ptp(starts) > 0:
        return starts[0] + minutes_between(starts[0], starts)
    # Some scanners tell frames apart only by a moment that lies somewhere within each.
    moments = _minutes(frames, "FrameReferenceTime")
    lengths, order = _minutes(frames, "ActualFrameDuration"), np.argsort(moments)
    starts[order] = np.cumsum(lengths[order]) - lengths[order]
    within = np.abs(moments - starts - lengths / 2) < lengths / 2 + 1 / 60
    return np.where(within, starts + clock_minutes(frames[0].get("SeriesTime")), np.nan)


def _minutes(frames: list[Dataset], tag: str) -> np.ndarray:
    return np.array([frame.get(tag) for frame in frames], dtype=float) / 60_000


def _timing(frames: list[Dataset]) -> Fields:
    drug, starts = _drug(frames[0]), _starts(frames)
    clock = str(drug.get("RadiopharmaceuticalStartDateTime") or "")[8:]
    injection = clock_minutes(clock or drug.get("RadiopharmaceuticalStartTime"))
    waited = minutes_between(injection, starts[0])
    return {
        "FrameTimesStart": 60 * (starts - starts[0]),
        "FrameDuration": 60 * _minutes(frames, "ActualFrameDuration"),
        # An injection long after the scan began was timed by another clock.
        "InjectionStart": -60 * waited if waited > -5 else None,
    }


def _read_headers(folder: Path) -> list[Dataset]:
    slices = []
    for path in series_files(folder):
        try:
            header = pydicom.dcmread(path, defer_size="4 KB", force=True)
            kind = _kind(header)
            if "TransferSyntaxUID" not in header.file_meta:
                header.file_meta.TransferSyntaxUID = _SYNTAXES[header.original_encoding]
        except _DAMAGE as error:
            raise ValueError(f"{path} is not a whole DICOM file. Download it again.") from error
        if "Rows" in header and "PixelData" in header:
            slices.append(header)
        elif "Image Storage" in kind:  # otherwise an index or a report
            raise ValueError(f"{path} is cut off before its pixels. Download it again.")
    if not slices:
        raise ValueError(
            f"{folder} holds no DICOM images. Give the folder that directly holds one series, "
            "or the path of a NIfTI file."
        )
    # Merit is judged on one image of each series, so that none loses a slice.
    samples = {s.get("SeriesInstanceUID"): s for s in slices}
    best = max(map(_merit, samples.values()))
    wanted = {series for series, header in samples.items() if _merit(header) == best}
    return [s for s in slices if s.get("SeriesInstanceUID") in wanted]


def _require_one_series(slices: list[Dataset], folder: Path) -> None:
    if (count := len({s.get("SeriesInstanceUID") for s in slices})) > 1:
        raise ValueError(f"{folder} holds {count} DICOM series. Give each its own folder.")
    if any(int(s.get("NumberOfFrames") or 1) > 1 for s in slices):
        raise ValueError(f"{folder} holds several frames in one DICOM file. {_CONVERT}")
    if any(s.get("SamplesPerPixel", 1) != 1 for s in slices):
        raise ValueError(f"{folder} holds colour pictures. Export the PET values instead.")
    # A slice without a slope is in stored units. Beside rescaled slices, those mean nothing.
    slopes = [s.get("RescaleSlope") for s in slices]
    if (lacking := slopes.count(None)) and set(slopes) - {None, 1}:
        raise ValueError(
            f"{folder} has no rescale slope on {lacking} of its {len(slices)} slices, so they "
            "cannot be put on one scale with the rest. Export the series again."
        )


def _geometry(slices: list[Dataset], folder: Path) -> tuple[list[list[Dataset]], np.ndarray]:
    """Return the frames at each position, and the map of (column, row, slice) to DICOM's axes."""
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
    firsts = np.flatnonzero(np.diff(positions[order] @ normal, prepend=-np.inf) > 0.01)
    stacks = [[slices[k] for k in stack] for stack in np.split(order, firsts[1:])]
    positions = positions[order[firsts]]
    _require_every_slice_once(stacks, positions, folder)
    affine = np.eye(4)
    affine[:3, 0] = along_row * spacings[0, 1]  # PixelSpacing is (between rows, between columns)
    affine[:3, 1] = down_column * spacings[0, 0]
    affine[:3, 2] = (positions[-1] - positions[0]) / (len(stacks) - 1)
    affine[:3, 3] = positions[0]
    return stacks, affine


def _numbers(slices: list[Dataset], tag: str, size: int, folder: Path) -> np.ndarray:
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
    stacks: list[list[Dataset]], positions: np.ndarray, folder: Path
) -> None:
    slices, first = [image for stack in stacks for image in stack], stacks[0][0]
    depths = [len(stack) for stack in stacks]
    # An average of frames may keep their count in its header.
    frames = int(first.get("NumberOfTimeSlices") or np.median(depths)) if max(depths) > 1 else 1
    names = [image.get("SOPInstanceUID") for image in slices]
    if max(depths) > frames or (frames > 1 and 1 < len(set(names)) < len(names)):
        raise ValueError(f"{folder} has repeated slices. Remove the copies of its files.")
    expected = frames * max(2, len(stacks), *(int(s.get("NumberOfSlices") or 0) for s in slices))
    if len(slices) < expected:
        raise ValueError(
            f"{folder} has missing slices: only {len(slices)} of {expected} are there. "
            "Download the series again."
        )
    steps = np.diff(positions, axis=0)
    gaps = np.linalg.norm(steps, axis=1)
    if np.abs(steps - np.median(steps, axis=0)).max() > 0.1 * gaps.min():
        raise ValueError(
            f"{folder} has missing slices: they lie {gaps.min():.3g} to {gaps.max():.3g} mm "
            "apart. Download the series again."
        )


def _rescaled(image: Dataset) -> np.ndarray:
    try:
        stored = image.pixel_array
        # PET gives every slice its own slope, which can be as small as 1e-8.
        slope = 1.0 if image.get("RescaleSlope") is None else float(image.RescaleSlope)
        intercept = float(image.get("RescaleIntercept") or 0.0)
    except _DAMAGE as error:
        if "JPEG" in image.file_meta.TransferSyntaxUID.name and not find_spec("gdcm"):
            raise ValueError(
                f"{image.filename!s} is compressed. Install python-gdcm if there is one for your "
                f"Python, or pylibjpeg and pylibjpeg-libjpeg. Otherwise: {_CONVERT}"
            ) from error
        raise ValueError(
            f"The pixels of {image.filename!s} cannot be read: the file is damaged, or its "
            f"compression is rare. Download it again if it is damaged. Otherwise: {_CONVERT}"
        ) from error
    return (stored * slope + intercept).astype(np.float32)
