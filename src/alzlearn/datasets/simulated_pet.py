"""Simulated FDG-PET scans, to stand in for ADNI. No real subject's scan goes into them."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from isal import igzip
from nibabel import Nifti1Image
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from alzlearn.compute.files import atomic_path
from alzlearn.compute.parallel import parallel_map
from alzlearn.datasets.simulated_body import Body
from alzlearn.imaging.atlas import aal
from alzlearn.imaging.grid import AFFINE, VOXEL_MM, blur, mni_image
from alzlearn.imaging.templates import brain_mask, tissue_uptake

# Each region's share of the full loss of uptake, on both sides.
AD_PATTERN = {
    "Cingulum_Post": 1.0, "Angular": 1.0, "Precuneus": 0.9, "Parietal_Inf": 0.8,
    "Temporal_Mid": 0.7, "Temporal_Inf": 0.7, "SupraMarginal": 0.6, "Parietal_Sup": 0.4,
    "Hippocampus": 0.4, "ParaHippocampal": 0.3, "Cingulum_Mid": 0.3, "Temporal_Sup": 0.3,
    "Occipital_Mid": 0.3, "Fusiform": 0.3, "Frontal_Mid": 0.25,
}  # fmt: skip
# The loss in an average patient. This is the only calibrated number: it was set so that a
# linear SVM tells the groups apart about as well as on ADNI (88%, Samper-González et al. 2018).
MEAN_LOSS = 0.125
SCANNER_FWHM_MM = {"site1": 7.5, "site2": 8.0, "site3": 8.5, "site4": 7.8, "site5": 8.2}

NATIVE_SHAPE = (160, 160, 96)
NATIVE_VOXEL_MM = 1.5
BODY_SLICES = 100
_MARK = "SIMULATED by alzlearn: not a real subject"


def simulate_pet(folder: Path, seed: int, n_ad: int = 70, n_hc: int = 75) -> pd.DataFrame:
    """Write one simulated scan in MNI space for each subject of a made-up study.

    Parameters
    ----------
    folder : Path
        Where to write the scans, as gzipped NIfTI files of 91 x 109 x 91 voxels.
    seed : int
        The same seed gives the same subjects and scans.
    n_ad, n_hc : int, default 70 and 75
        The numbers of patients and of healthy controls.

    Returns
    -------
    DataFrame of shape (n_ad + n_hc, 5)
        Indexed by subject, with `path`, `group` ("AD" or "HC"), `age`, `sex` and `site`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     study = simulate_pet(folder, seed=0, n_ad=1, n_hc=1)
    >>> sorted(study["group"].tolist())
    ['AD', 'HC']
    """
    if min(n_ad, n_hc) < 0 or n_ad + n_hc == 0:
        raise ValueError(f"n_ad and n_hc count subjects, so cannot be {n_ad} and {n_hc}.")
    rng = np.random.default_rng(seed)
    n = n_ad + n_hc
    names = [f"sim-{number:03d}" for number in range(1, n + 1)]
    paths = [Path(folder) / f"{name}_simulated_pet.nii.gz" for name in names]
    groups = rng.permutation(["AD"] * n_ad + ["HC"] * n_hc)
    ages = rng.normal(75, 6, n).clip(55, 90).round(1)
    sites = rng.choice(list(SCANNER_FWHM_MM), n)
    sexes = rng.choice(["F", "M"], n)
    jobs = list(zip(paths, groups, ages, sites, rng.spawn(n), strict=True))
    parallel_map(_write_scan, jobs, "Simulating scans")
    columns = {"path": paths, "group": groups, "age": ages, "sex": sexes, "site": sites}
    return pd.DataFrame(columns, index=pd.Index(names, name="subject"))


def simulate_native_scan(
    seed: int, group: str = "HC", *, cut_cerebellum: bool = False, body: Body | None = None
) -> Nifti1Image:
    """Return a simulated head as a scanner gives it, which is not in MNI space.

    The head is turned by up to 12 degrees, moved by up to 12 mm and scaled by 0.85 to 1.

    Parameters
    ----------
    seed : int
        The same seed gives the same brain in the same place, whatever surrounds it.
    group : {"HC", "AD"}, default "HC"
        A healthy control or a patient.
    cut_cerebellum : bool, default False
        End the field of view above the lower cerebellum, and pad the rest with zeros.
    body : Body, optional
        Add a scalp, a neck, shoulders and a hot spot, on a grid that reaches 15 cm lower.

    Returns
    -------
    Nifti1Image
        On ADNI's grid of 160 x 160 x 96 voxels of 1.5 mm, with 100 more slices for a `body`.

    Examples
    --------
    >>> simulate_native_scan(seed=0).shape
    (160, 160, 96)
    """
    if group not in ("AD", "HC"):
        raise ValueError(f"group must be 'AD' or 'HC', not {group!r}.")
    rng = np.random.default_rng(seed)
    uptake = _uptake(rng, group, age=75)
    turn = Rotation.from_rotvec(_direction(rng) * rng.uniform(6, 12), degrees=True).as_matrix()
    brain_centre = np.array([0, -18, 10]) + _direction(rng) * rng.uniform(6, 12)
    native_to_mni = from_matvec(turn / rng.uniform(0.85, 1.0, 3), brain_centre)
    corner = -NATIVE_VOXEL_MM * (np.array(NATIVE_SHAPE) - 1) / 2
    affine = from_matvec(NATIVE_VOXEL_MM * np.eye(3), corner)
    to_uptake = np.linalg.solve(AFFINE, native_to_mni @ affine)
    head = ndimage.affine_transform(uptake, to_uptake, output_shape=NATIVE_SHAPE, order=1)
    counts = _with_noise(head, rng)
    if body is not None:
        counts = np.pad(counts, [(0, 0), (0, 0), (BODY_SLICES, 0)])
        affine = affine @ from_matvec(np.eye(3), (0, 0, -BODY_SLICES))
        points = apply_affine(native_to_mni @ affine, np.indices(counts.shape).reshape(3, -1).T)
        around = body.uptake(points, brain_mask()).reshape(counts.shape)
        counts += _with_noise(around * uptake[brain_mask()].mean(), rng)
    if cut_cerebellum:
        lowest_seen = apply_affine(np.linalg.inv(native_to_mni @ affine), (0, -60, -54))[2]
        counts[..., : round(lowest_seen)] = 0
    return _marked(Nifti1Image(blur(counts, 8, NATIVE_VOXEL_MM), affine))


def _write_scan(job: tuple[Path, str, float, str, np.random.Generator]) -> None:
    path, group, age, site, rng = job
    values = blur(_with_noise(_uptake(rng, group, age), rng), SCANNER_FWHM_MM[site])
    image = _marked(mni_image(values.round().astype(np.int16)))
    with atomic_path(path) as scratch:
        scratch.write_bytes(igzip.compress(image.to_bytes(), compresslevel=1, mtime=0))


def _uptake(rng: np.random.Generator, group: str, age: float) -> np.ndarray:
    """One subject's true uptake, before the scanner sees it."""
    names = aal().names
    pattern = np.array([AD_PATTERN.get(name[:-2], 0.0) for name in names])
    side = np.array([{"_L": 1, "_R": -1}.get(name[-2:], 0) for name in names])
    frontal = np.array([name.startswith(("Frontal", "Cingulum_Ant", "Insula")) for name in names])
    # Patients range from very mild to severe, and one side is usually worse.
    severity = rng.gamma(4, 1 / 4) if group == "AD" else 0.0
    disease = MEAN_LOSS * severity * pattern * (1 + rng.normal(0, 0.25) * side)
    ageing = 0.003 * (age - 75) * frontal
    individual = _between_subjects() @ rng.standard_normal(len(names))
    factors = aal().paint(np.exp(individual - disease - ageing), background=1.0)
    dose = np.float32(250 * rng.lognormal(0, 0.25))
    return dose * (tissue_uptake() * factors + _scalp())


@cache
def _between_subjects() -> np.ndarray:
    """Cholesky factor of the differences between healthy people, in log uptake.

    Neighbouring regions vary together, as do a region and its mirror image.
    """
    labels = aal().labels
    voxels = ndimage.center_of_mass(labels > 0, labels, np.arange(labels.max()) + 1)
    centres = apply_affine(AFFINE, voxels)
    centres[:, 0] = np.abs(centres[:, 0])
    shared = 0.05**2 * np.exp(-cdist(centres, centres) / 40)
    return np.linalg.cholesky(shared + 0.025**2 * np.eye(len(centres)))


@cache
def _scalp() -> np.ndarray:
    outside_mm = ndimage.distance_transform_edt(~brain_mask(), sampling=VOXEL_MM)
    return np.where(outside_mm < 14, 0.3, 0.0).astype(np.float32)


def _with_noise(uptake: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add counting noise, whose variance grows with the uptake."""
    return uptake + 12 * np.sqrt(uptake) * rng.standard_normal(uptake.shape, dtype=np.float32)


def _direction(rng: np.random.Generator) -> np.ndarray:
    vector = rng.standard_normal(3)
    return vector / np.linalg.norm(vector)


def _marked(image: Nifti1Image) -> Nifti1Image:
    image.header["descrip"] = _MARK
    image.header.set_xyzt_units("mm")
    return image
