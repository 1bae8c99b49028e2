"""From scans on disk to a table of features: read, register, check and measure each one."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from nibabel import Nifti1Image

from alzlearn.compute.cache import cache_file, cached
from alzlearn.compute.files import file_digest
from alzlearn.compute.fingerprint import code_fingerprint
from alzlearn.compute.parallel import parallel_map
from alzlearn.imaging.atlas import Atlas, aal, load_atlas
from alzlearn.imaging.declared import declared_fault
from alzlearn.imaging.dicom import is_series
from alzlearn.imaging.features import (
    check_reference,
    feature_names,
    reference_level,
    region_features,
)
from alzlearn.imaging.grid import on_mni_grid
from alzlearn.imaging.quality import brain_coverage, outline_planes, require_good, template_fit
from alzlearn.imaging.registration import register, require_registered, template_values
from alzlearn.imaging.scans import as_scan, load_scan, scan_files
from alzlearn.imaging.space import mni_values, without_faded_edge
from alzlearn.imaging.templates import stand_in_values

# Reasons are cached and shown in reports, so they name no path.
_NAME = "The scan"
_LISTED = 5
IN_MNI = "already in MNI space"  # how the recipe of scans that were not registered begins


@dataclass(frozen=True)
class ProcessedScans:
    """What became of each scan.

    Attributes
    ----------
    features : one row for each scan that passed, indexed by subject. A region that the field
        of view misses is NaN.
    quality : every subject's `fit`, `coverage` (of the whole brain), `passed` and `reason`, and
        a `note` on any choice that was made in reading the scan.
    left_out : the `subject` and `reason` of each scan that failed.
    outlines : three planes through each scan that reached the MNI grid, for `plot_outlines`.
    region_coverage : for the same scans, the share of each region that was measured.
    recipe : the route, template, atlas and reference, by digests that are the same on every
        machine. Features are comparable only if their recipes are equal.
    """

    features: pd.DataFrame
    quality: pd.DataFrame
    left_out: pd.DataFrame
    outlines: dict[str, tuple[np.ndarray, ...]]
    region_coverage: pd.DataFrame = field(default_factory=pd.DataFrame)
    recipe: str = ""

    @property
    def notes(self) -> tuple[str, ...]:
        """Each choice that was made in reading the scans, and whose scans it concerns."""
        noted = self.quality["note"][self.quality["note"] != ""]
        return tuple(
            f"{note} This concerns {', '.join(map(str, scans.index[:_LISTED]))}"
            + (f" and {len(scans) - _LISTED} more." if len(scans) > _LISTED else ".")
            for note, scans in noted.groupby(noted)
        )


@dataclass(frozen=True)
class _Settings:
    template: Nifti1Image | None  # None if the scans are in MNI space already
    typical: np.ndarray  # what a scan should look like, on the 2 mm grid
    reference: str | None
    atlas: Atlas

    @property
    def recipe(self) -> str:
        route = IN_MNI
        if self.template is not None:
            route = f"registered to template {_digest(np.asarray(self.template.dataobj))}"
        atlas = "AAL-116" if self.atlas is aal() else _digest(self.atlas.labels)
        return f"{route}; atlas {atlas}; reference {self.reference or 'none'}"


@dataclass
class _Outcome:
    reason: str = ""
    note: str = ""
    fit: float = np.nan
    coverage: float = np.nan
    features: np.ndarray | None = None
    region_coverage: np.ndarray | None = None
    outline: tuple[np.ndarray, ...] | None = None


def process_scans(
    scans: Mapping[str, Path],
    *,
    template: Path | Nifti1Image | None,
    cache: Path,
    in_mni: bool = False,
    reference: str | None = "cerebellum",
    atlas: Path | None = None,
) -> ProcessedScans:
    """Register, check and measure each subject's scan. One that fails does not stop the others.

    Parameters
    ----------
    scans : mapping of str to Path
        Each subject's file or DICOM folder.
    template : Path, Nifti1Image or None
        What to register to; see `load_template`. It is not used with `in_mni`.
    cache : Path
        A folder for finished scans, which are kept under their content, the settings and the code.
    in_mni : bool, default False
        The scans are in MNI space already. That is checked, and registration is skipped.
    reference : {"cerebellum", "global", None}, default "cerebellum"
        The region by whose mean each scan is divided.
    atlas : Path, optional
        A label image in MNI space to use in place of AAL.

    Returns
    -------
    ProcessedScans
        The `features` of the scans that passed, and why each of the others was `left_out`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from alzlearn.imaging.templates import stand_in_template
    >>> with TemporaryDirectory() as name:
    ...     folder = Path(name)
    ...     stand_in_template().to_filename(folder / "s1.nii")
    ...     scans = {"s1": folder / "s1.nii", "s2": folder / "absent.nii"}
    ...     done = process_scans(scans, template=None, in_mni=True, cache=folder / "cache")
    >>> done.features.shape, done.left_out["subject"].tolist()
    ((1, 286), ['s2'])
    """
    settings = _settings(template, in_mni, reference, atlas)
    grid = settings.template and (settings.template.shape, settings.template.affine)
    regions = settings.atlas.labels, settings.atlas.names
    key = joblib.hash((code_fingerprint([__name__]), settings.typical, grid, reference, regions))
    work = partial(_cached_outcome, settings=settings, cache=Path(cache), key=key)
    paths = [Path(path) for path in scans.values()]
    outcomes = dict(zip(scans, parallel_map(work, paths, "Processing scans"), strict=True))

    checks = _table(
        {s: (o.fit, o.coverage, not o.reason, o.reason, o.note) for s, o in outcomes.items()},
        ["fit", "coverage", "passed", "reason", "note"],
    ).astype({"fit": float, "coverage": float, "passed": bool})
    features = {s: o.features for s, o in outcomes.items() if not o.reason}
    coverage = {s: o.region_coverage for s, o in outcomes.items() if o.outline is not None}
    return ProcessedScans(
        features=_table(features, feature_names(settings.atlas)).astype(float),
        quality=checks,
        left_out=checks.loc[~checks["passed"], ["reason"]].reset_index(),
        outlines={s: o.outline for s, o in outcomes.items() if o.outline is not None},
        region_coverage=_table(coverage, list(settings.atlas.names)).astype(float),
        recipe=settings.recipe,
    )


def scan_features(
    path: str | Path,
    *,
    template: Path | Nifti1Image | None,
    in_mni: bool = False,
    reference: str | None = "cerebellum",
    atlas: Path | None = None,
) -> pd.DataFrame:
    """Return one scan's row of features, exactly as `process_scans` would, for a fitted model.

    Parameters
    ----------
    path : str or Path
        The scan's file or DICOM folder.
    template, in_mni, reference, atlas
        As in `process_scans`. Give those with which the model's features were made.

    Returns
    -------
    DataFrame of shape (1, 286), or with two columns for each region of `atlas`

    Raises
    ------
    FileNotFoundError, ValueError
        If the scan cannot be read or fails quality control.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from alzlearn.imaging.templates import stand_in_template
    >>> with TemporaryDirectory() as folder:
    ...     stand_in_template().to_filename(path := Path(folder) / "new.nii")
    ...     scan_features(path, template=None, in_mni=True).shape
    (1, 286)
    """
    settings = _settings(template, in_mni, reference, atlas)
    fault = declared_fault(Path(path))
    outcome = _Outcome(fault) if fault else _examine(load_scan(path), settings)
    if outcome.reason:
        raise ValueError(f"{path} failed quality control. {outcome.reason}")
    return _table({Path(path).name: outcome.features}, feature_names(settings.atlas))


def _digest(values: np.ndarray) -> str:
    return hashlib.sha256(np.nan_to_num(values).astype("<f4").tobytes()).hexdigest()[:8]


def _settings(
    template: Path | Nifti1Image | None, in_mni: bool, reference: str | None, atlas: Path | None
) -> _Settings:
    check_reference(reference)
    if in_mni:
        return _Settings(None, stand_in_values(), reference, load_atlas(atlas))
    if template is None:
        raise ValueError(
            "Registering scans needs the FDG template. Run `make data` to download it and pass "
            "load_template(DATA), or set in_mni=True if the scans are in MNI space already."
        )
    return _Settings(as_scan(template), template_values(template), reference, load_atlas(atlas))


def _cached_outcome(path: Path, settings: _Settings, cache: Path, key: str) -> _Outcome:
    try:
        if fault := declared_fault(path):  # it may rest on the name, which is not in the key
            return _Outcome(fault)
        content = [(file.suffix, file_digest(file)) for file in scan_files(path)]
    except (OSError, ValueError) as error:
        return _unreadable(path, error)
    try:
        # A refusal to read is not cached: it is quick, and its cause may pass.
        stored = cache_file(cache, (key, sorted(content) if is_series(path) else content))
        return cached(stored, lambda: _examine(load_scan(path), settings))
    except (FileNotFoundError, ValueError) as error:
        return _unreadable(path, error)


def _unreadable(path: Path, error: Exception) -> _Outcome:
    reason = str(error)
    for folder in (path.absolute().parent, path.parent):
        if folder.name:
            reason = reason.replace(str(folder / "_")[:-1], "")
    return _Outcome(reason)


def _examine(scan: Nifti1Image, settings: _Settings) -> _Outcome:
    """Measure all that can be measured of a scan, and note the first check that it fails."""
    outcome = _Outcome(note=" ".join(scan.extra["notes"]))
    template, atlas = settings.template, settings.atlas
    try:
        placed = scan if template is None else register(scan, template, check=False, name=_NAME)
        values = without_faded_edge(on_mni_grid(placed))
        outcome.fit = template_fit(values, settings.typical)
        outcome.coverage = brain_coverage(values)
        seen = np.isfinite(values[atlas.voxels])
        outcome.region_coverage = np.bincount(atlas.regions, seen) / atlas.sizes
        outcome.outline = outline_planes(values)
        if template is None:
            mni_values(scan, _NAME, strict=True)
            require_good(values, outcome.fit, registered=False)
        else:
            require_registered(scan, values, outcome.fit, template)
        typical = None if template is None else settings.typical
        level = reference_level(values, settings.reference, _NAME, typical)
        outcome.features = region_features(values, atlas, level)
    except ValueError as error:
        outcome.reason = str(error)
    return outcome


def _table(rows: Mapping[str, object], columns: list[str]) -> pd.DataFrame:
    index = pd.Index(list(rows), name="subject")
    return pd.DataFrame(list(rows.values()), index=index, columns=columns)
