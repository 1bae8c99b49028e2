"""Features and registration. No real PET cohort may be shared, so the scans are simulated."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import nibabel as nib
import numpy as np
import SimpleITK as sitk
from builders.scans import native_scan, registration_error_mm
from nilearn.maskers import NiftiLabelsMasker

from alzlearn import aal_features
from alzlearn.datasets.simulated_pet import simulate_pet
from alzlearn.imaging.atlas import aal
from alzlearn.imaging.grid import mni_image
from alzlearn.imaging.registration import find_transform
from alzlearn.imaging.templates import load_template
from benchmarks.harness import Figure, Timing, growth, race, speedup

N_SCANS, NILEARN_SCANS = 145, 10
HEAD_SCALES = (0.85, 1.1)


def features(data: Path) -> Iterator[Figure]:
    """286 features from 145 gzipped scans (simulated)."""
    labels = mni_image(aal().labels.astype(np.int16))
    maskers = [NiftiLabelsMasker(labels, strategy=s).fit() for s in ("mean", "standard_deviation")]

    def by_nilearn(scans: list) -> np.ndarray:
        return np.hstack([masker.transform(scans) for masker in maskers])

    with _simulated_scans() as paths, warnings.catch_warnings(action="ignore"):
        few = paths[:NILEARN_SCANS]
        aal_features(few), by_nilearn(few[:2])
        ours, reading, peer, thrifty = race(
            lambda: aal_features(paths),
            lambda: [_read(path).shape for path in paths],
            lambda: by_nilearn(few),
            lambda: by_nilearn([mni_image(_read(path)) for path in few]),
            rounds=5,
            warm_up=False,
        )
        unscaled = aal_features(few, reference=None).to_numpy()[:, : peer.output.shape[1]]
    gap = np.abs(unscaled / peer.output - 1).max()
    yield speedup(
        "NiftiLabelsMasker",
        ours,
        peer,
        at_least=10,
        equal_quality=gap < 1e-4,
        quality=f"means and SDs differ by a share of at most {gap:.0e}",
        peer_share=len(few) / len(paths),
    )
    yield Figure(
        "the same, if each file is read for it once and shared by its two maskers",
        thrifty.seconds * len(paths) / len(few) / ours.seconds,
    )
    yield Figure(
        "time over only reading the files with nibabel",
        ours.seconds / reading.seconds,
        at_most=1.2,
        note=f"reading takes {np.median(reading.seconds):.2f} s",
    )


def registration(data: Path) -> Iterator[Figure]:
    """The FDG template, moved onto a scanner's grid with noise, registered by an affine map."""
    from dipy.align import affine_registration

    logging.getLogger("dipy").setLevel(logging.WARNING)
    template = load_template(data)

    def by_dipy(scan: nib.Nifti1Image, **options: list) -> sitk.Transform:
        _, matrix = affine_registration(scan, template, **options)
        return sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())

    def case(seed: int, scale: float) -> list[tuple[float, float]]:
        scan, to_mni = native_scan(template, seed, degrees=15, shift_mm=15, scale=scale)
        sides = lambda: find_transform(scan, template, warp=False), lambda: by_dipy(scan)
        timings = race(*sides, rounds=1, warm_up=False)
        return [(t.seconds[0], registration_error_mm(t.output, to_mni)) for t in timings]

    find_transform(template, template, warp=False)
    by_dipy(template, level_iters=[1], factors=[8], sigmas=[0])
    cases = np.array([case(seed, scale) for seed, scale in enumerate(HEAD_SCALES)])
    ours, peer = (Timing(seconds, errors.mean()) for seconds, errors in cases.transpose(1, 2, 0))
    yield speedup(
        "DIPY",
        ours,
        peer,
        at_least=10,
        equal_quality=ours.output <= peer.output,
        quality=f"mean error {ours.output:.2f} mm against {peer.output:.2f} mm",
    )


def more_scans(data: Path) -> Iterator[Figure]:
    """Features of gzipped scans (simulated): 145 files, then each of them ten times."""
    with _simulated_scans() as paths:
        yield from growth("scans", _features_of, N_SCANS, paths)


def _features_of(n_scans: int, paths: list[Path]) -> Callable[[], object]:
    aal_features(paths[0])
    return lambda: aal_features(islice(cycle(paths), n_scans)).shape


def _read(path: Path) -> np.ndarray:
    return np.asarray(nib.load(path).dataobj, dtype=np.float32)


@contextmanager
def _simulated_scans() -> Iterator[list[Path]]:
    with tempfile.TemporaryDirectory() as folder:
        yield list(simulate_pet(Path(folder), seed=0, n_ad=70, n_hc=N_SCANS - 70)["path"])


ROWS = {"features": features, "registration": registration}
HEAVY_ROWS = {"more_scans": more_scans}
