"""Scans for tests: heads moved by a known amount, their faults, and the files that hold them."""

from pathlib import Path

import numpy as np
import pytest
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, PositronEmissionTomographyImageStorage, generate_uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

from alzlearn.imaging.atlas import aal, regions_named
from alzlearn.imaging.grid import AFFINE, blur, mni_image, on_mni_grid
from alzlearn.imaging.registration import WORK_AFFINE, Target, find_transform
from alzlearn.imaging.templates import brain_mask, tissue_uptake

BRAIN_CENTRE = np.array([0.0, -18.0, 10.0])


def write_dicom_series(
    image, folder, *, name="slice_{:03d}.dcm", seed=0, preamble=True, compression=None, **tags
):
    """Write a 3D or 4D image as PET slices, and return their paths in the order of the slices.

    As in real PET, each slice has its own rescale slope. File names and instance numbers are
    shuffled. `tags` are set on every slice; None removes one, and a function gives one for each
    frame's number. `compression` is "jpeg_lossless" or "jpeg_ls". Without `preamble`, a file is
    the bare data set, as old scanners wrote it.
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
                setattr(ds, tag, value(frame) if callable(value) else value)
        paths.append(folder / name.format(number))
        if preamble:
            ds.save_as(paths[-1], enforce_file_format=True)
        else:
            del ds.file_meta
            ds.save_as(paths[-1], implicit_vr=True, little_endian=True)
        if compression:
            _compress(paths[-1], compression)
    return paths


def drug(code=None, **tags):
    """The tags that describe a tracer. `code` is a value, a scheme and a meaning."""
    item = Dataset()
    item.update(tags)
    if code:
        entry = Dataset()
        entry.CodeValue, entry.CodingSchemeDesignator, entry.CodeMeaning = code
        item.RadiopharmaceuticalCodeSequence = [entry]
    return {"RadiopharmaceuticalInformationSequence": [item]}


def _compress(path, compression):
    gdcm = pytest.importorskip("gdcm")
    syntax = {
        "jpeg_lossless": gdcm.TransferSyntax.JPEGLosslessProcess14_1,
        "jpeg_ls": gdcm.TransferSyntax.JPEGLSLossless,
    }[compression]
    reader, change = gdcm.ImageReader(), gdcm.ImageChangeTransferSyntax()
    reader.SetFileName(str(path))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(syntax))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer = gdcm.PixmapWriter()  # unlike ImageWriter, it leaves geometry and slope alone
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetPixmap(change.GetOutput())
    assert writer.Write()


def write_xml_stub(folder, name):
    """Write what ADNI's metadata download holds in the place of an image."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    (Path(folder) / name).with_suffix(".xml").write_text('<?xml version="1.0"?><metadata/>')


def save_as_int16(scan, path):
    """Save with a slope and an intercept, so that zeros come back as a small constant."""
    Nifti1Image(scan.get_fdata(), scan.affine, dtype="i2").to_filename(path)
    return path


def save_with_two_forms(scan, path, *, flip=False, shift_mm=0.0):
    """Save with a true sform, and a qform that is mirrored or shifted."""
    image = Nifti1Image(scan.get_fdata(dtype="f4"), scan.affine)
    other = from_matvec(np.diag([-1 if flip else 1, 1, 1]), (0, shift_mm, 0)) @ scan.affine
    image.set_qform(other, code="scanner")
    image.set_sform(scan.affine, code="scanner")
    image.to_filename(path)
    return path


def _decimals(numbers):
    return [f"{number:.6f}" for number in numbers]


def native_scan(
    image, seed=0, *, degrees=10.0, shift_mm=10.0, scale=0.95, warp_mm=0.0, noise=0.05,
    shape=(160, 160, 96), voxel_mm=1.5, body=None, below_mm=0,
):  # fmt: skip
    """Move an image in MNI space onto a scanner's grid, about and along random directions.

    `warp_mm` is the mean length of a smooth warp within the brain, and `noise` the noise's
    standard deviation over the brain's uptake. `body` is a `Body` to put around the brain, and
    `below_mm` lengthens the field of view towards the feet. Returns the scan, and the function
    that takes points of the scan to their true places in MNI space.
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
    extra = round(below_mm / voxel_mm)
    affine[2, 3] -= extra * voxel_mm
    shape = (*shape[:2], shape[2] + extra)
    points = to_mni(apply_affine(affine, np.indices(shape).reshape(3, -1).T))
    source = np.nan_to_num(image.get_fdata(dtype=np.float32))
    where = apply_affine(np.linalg.inv(image.affine), points)
    values = ndimage.map_coordinates(source, where.T, order=1).reshape(shape)
    if body:
        brain, level = _outline_and_level(image)
        values += level * blur(body.uptake(points, brain).reshape(shape), 8, voxel_mm)
    if noise:
        grain = ndimage.gaussian_filter(rng.standard_normal(shape, dtype=np.float32), 2 / voxel_mm)
        values += grain * (noise * source[source > source.mean()].mean() / grain.std())
    return Nifti1Image(values, affine), to_mni


def _outline_and_level(image):
    """Where an image in MNI space has its brain, on the 2 mm grid, and the mean uptake there."""
    values = np.nan_to_num(on_mni_grid(image))
    bright = values > 0.45 * np.percentile(values[brain_mask()], 90)
    brain = np.pad(blur(bright.astype("f4"), 10) > 0.4, 12)
    # A skull does not dip into clefts, such as that between the pons and the cerebellum.
    brain = ndimage.distance_transform_edt(ndimage.distance_transform_edt(~brain) <= 10) > 10
    brain = ndimage.binary_fill_holes(brain)[12:-12, 12:-12, 12:-12]
    return brain, values[brain].mean()


def cut_below(scan, to_mni, z_mm=-45):
    """Pad with zeros the slices under this height of MNI space, taken at the cerebellum."""
    voxels = np.indices(scan.shape)[:, ::4, ::4].reshape(3, -1).T
    away = np.linalg.norm(to_mni(apply_affine(scan.affine, voxels)) - (0, -60, z_mm), axis=1)
    values = scan.get_fdata(dtype="f4").copy()
    values[..., : voxels[away.argmin(), 2]] = 0
    return Nifti1Image(values, scan.affine)


def uncorrected(image):
    """An image in MNI space as it looks without attenuation correction.

    Each voxel keeps the share of photon pairs that cross the head, over 12 directions in its slice.
    """
    values, (brain, _) = np.nan_to_num(on_mni_grid(image)), _outline_and_level(image)
    head = np.pad(
        ndimage.distance_transform_edt(~brain[::2, ::2, ::2]) < 3.5, [(8, 8), (8, 8), (0, 0)]
    )
    kept = np.zeros(head.shape)
    for angle in range(0, 180, 15):
        turned = ndimage.rotate(head.astype("f4"), angle, reshape=False, order=1)
        chords = np.broadcast_to(4 * turned.sum(axis=0), head.shape)
        kept += ndimage.rotate(np.exp(-0.0096 * chords), -angle, reshape=False, order=1) / 12
    kept = ndimage.affine_transform(kept, [0.5] * 3, (8, 8, 0), values.shape, order=1)
    return mni_image((values * kept).astype("f4"))


def amyloid_like(positive=False):
    """An amyloid scan in MNI space: bright white matter and, if positive, as bright a cortex."""
    grey = np.clip((tissue_uptake() - 1) / 3, 0, 1)
    white = np.clip(tissue_uptake() - 4 * grey, 0, 1)
    cerebrum = ~ndimage.binary_dilation(aal().labels > 90, iterations=2)
    return mni_image(blur(2 * white + grey * (1 + 1.2 * positive * cerebrum), 8).astype("f4"))


def dopamine_like(ratio):
    """FDG's anatomy, under a striatum that is `ratio` times as bright."""
    striatum = regions_named("Caudate", "Putamen")
    return mni_image(blur(tissue_uptake() * np.where(striatum, ratio, 1), 8).astype("f4"))


def registration_error_mm(scan, template, to_mni):
    """Mean distance, over the AAL regions, between a point and the one that was put there."""
    matrix, move = find_transform(scan, Target(template).values, "The scan")
    points = apply_affine(AFFINE, np.argwhere(aal().labels)[::97])
    voxels = apply_affine(np.linalg.inv(WORK_AFFINE), points).T
    voxels += [ndimage.map_coordinates(part, voxels, order=1, mode="nearest") for part in move]
    found = apply_affine(matrix @ WORK_AFFINE, voxels.T)
    return np.linalg.norm(to_mni(found) - points, axis=1).mean()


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
