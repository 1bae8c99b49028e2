"""From scans on disk to a table of features: read, register, check and measure each one."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from nibabel import Nifti1Image
from nibabel.spatialimages import SpatialImage

from alzlearn.compute.cache import cache_file, cached, code_fingerprint
from alzlearn.compute.files import file_digest
from alzlearn.compute.parallel import parallel_map, thread_map
from alzlearn.imaging import quality
from alzlearn.imaging.atlas import aal, load_atlas, reference_level
from alzlearn.imaging.dicom import is_series
from alzlearn.imaging.scans import Scan, as_scan, declared_fault, load_scan, scan_files, scan_name
from alzlearn.imaging.templates import stand_in_values

REFERENCES = ("cerebellum", "global", None)
IN_MNI = "already in MNI space"  # how the recipe of scans that were not registered begins
# Reasons are cached and shown in reports, so they name no path.
_NAME = "The scan"
_LISTED = 5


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
    region_coverage: pd.DataFrame
    recipe: str

    @property
    def notes(self) -> tuple[str, ...]:
        """Each choice that was made in reading the scans, and whose scans it concerns."""
        noted = self.quality["note"][self.quality["note"] != ""]
        return tuple(
            f"{note} This concerns {', '.join(map(str, scans.index[:_LISTED]))}"
            + (f" and {len(scans) - _LISTED} more." if len(scans) > _LISTED else ".")
            for note, scans in noted.groupby(noted)
        )


def aal_features(
    scans: Scan | Iterable[Scan] | Mapping[str, Scan],
    reference: str | None = "cerebellum",
    *,
    atlas: str | Path | None = None,
) -> pd.DataFrame:
    """Measure the 116 AAL regions in each scan.

    Parameters
    ----------
    scans : a path or nibabel image, or an iterable or mapping of them
        Scans in MNI space, on any grid and in any orientation. The keys of a mapping become the
        index.
    reference : {"cerebellum", "global", None}, default "cerebellum"
        Each scan is divided by its mean in this region, which removes the injected dose. The
        cerebellum includes the vermis, and "global" means all AAL regions.
    atlas : str or Path, optional
        A label image in MNI space to use in place of AAL.

    Returns
    -------
    DataFrame of shape (n_scans, 286)
        The columns are `mean_Precentral_L`..., `sd_Precentral_L`... and `diff_Precentral`... (left
        mean minus right). Voxels that are NaN, padding or beyond the field of view are left out,
        and a region that loses over a fifth of its voxels is NaN.

    Raises
    ------
    ValueError
        If a scan is plainly not in MNI space, or covers under 60% of the reference region.

    Examples
    --------
    >>> from alzlearn.imaging.templates import stand_in_template
    >>> features = aal_features({"s1": stand_in_template()})
    >>> features.shape
    (1, 286)
    >>> features.filter(like="Angular").columns.tolist()
    ['mean_Angular_L', 'mean_Angular_R', 'sd_Angular_L', 'sd_Angular_R', 'diff_Angular']
    """
    recipe = _Recipe(template=None, in_mni=True, reference=reference, atlas=atlas)
    if isinstance(scans, str | Path | SpatialImage):
        scans = [scans]
    index = None
    if isinstance(scans, Mapping):
        index, scans = pd.Index(list(scans)), scans.values()
    elif isinstance(scans, pd.Series):
        index = scans.index

    def measure(scan: Scan) -> np.ndarray:
        image = as_scan(scan)
        name = scan_name(image.extra["source"])
        return recipe.features(quality.mni_values(image, name, strict=False), name)

    rows, waiting = [], iter(scans)
    while batch := list(islice(waiting, 32)):  # so that images made on demand do not fill memory
        rows += thread_map(measure, batch)
    return pd.DataFrame(rows, index=index, columns=recipe.atlas.feature_names, dtype=float)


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
    recipe = _Recipe(template, in_mni, reference, atlas)
    work = partial(_cached_outcome, recipe=recipe, cache=Path(cache), key=recipe.key())
    paths = [Path(path) for path in scans.values()]
    outcomes = dict(zip(scans, parallel_map(work, paths, "Processing scans"), strict=True))

    checks = _table(
        {s: (o.fit, o.coverage, not o.reason, o.reason, o.note) for s, o in outcomes.items()},
        ["fit", "coverage", "passed", "reason", "note"],
    ).astype({"fit": float, "coverage": float, "passed": bool})
    features = {s: o.features for s, o in outcomes.items() if not o.reason}
    coverage = {s: o.region_coverage for s, o in outcomes.items() if o.outline is not None}
    return ProcessedScans(
        features=_table(features, recipe.atlas.feature_names).astype(float),
        quality=checks,
        left_out=checks.loc[~checks["passed"], ["reason"]].reset_index(),
        outlines={s: o.outline for s, o in outcomes.items() if o.outline is not None},
        region_coverage=_table(coverage, list(recipe.atlas.names)).astype(float),
        recipe=str(recipe),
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
    recipe = _Recipe(template, in_mni, reference, atlas)
    fault = declared_fault(Path(path))
    outcome = _Outcome(fault) if fault else recipe.examine(load_scan(path))
    if outcome.reason:
        raise ValueError(f"{path} failed quality control. {outcome.reason}")
    return _table({Path(path).name: outcome.features}, recipe.atlas.feature_names)


@dataclass
class _Outcome:
    reason: str = ""
    note: str = ""
    fit: float = np.nan
    coverage: float = np.nan
    features: np.ndarray | None = None
    region_coverage: np.ndarray | None = None
    outline: tuple[np.ndarray, ...] | None = None


class _Recipe:
    """How scans are measured, from the arguments of `process_scans`."""

    def __init__(
        self, template: Scan | None, in_mni: bool, reference: str | None, atlas: str | Path | None
    ):
        if reference not in REFERENCES:
            raise ValueError(f"reference must be one of {REFERENCES}, not {reference!r}.")
        self.target = None
        if not in_mni:
            from alzlearn.imaging.registration import Target  # slow to load

            if template is None:
                raise ValueError(
                    "Registering scans needs the FDG template. Run `make data` to download it and "
                    "pass load_template(DATA), or set in_mni=True if the scans are in MNI space "
                    "already."
                )
            self.target = Target(template)
        self.typical = self.target.values if self.target else stand_in_values()
        self.reference, self.atlas = reference, load_atlas(atlas)

    def __str__(self) -> str:
        route = IN_MNI
        if self.target:
            route = f"registered to template {_digest(np.asarray(self.target.image.dataobj))}"
        atlas = "AAL-116" if self.atlas is aal() else _digest(self.atlas.labels)
        return f"{route}; atlas {atlas}; reference {self.reference or 'none'}"

    def key(self) -> str:
        """A digest of all that an outcome depends on, but for the scan."""
        grid = self.target and (self.target.image.shape, self.target.image.affine)
        settings = self.typical, grid, self.reference, self.atlas.labels, self.atlas.names
        return joblib.hash((code_fingerprint([__name__]), settings))

    def examine(self, scan: Nifti1Image) -> _Outcome:
        """Measure all that can be measured of a scan, and note the first check that it fails."""
        outcome = _Outcome(note=" ".join(scan.extra["notes"]))
        try:
            placed = self.target.register(scan, _NAME) if self.target else scan
            values, outcome.fit = quality.seen_and_fit(placed, self.typical)
            outcome.coverage = quality.brain_coverage(values)
            outcome.region_coverage = self.atlas.coverage(values)
            outcome.outline = quality.outline_planes(values)
            if self.target:
                self.target.require_good(scan, values, outcome.fit)
            else:
                quality.mni_values(scan, _NAME, strict=True)
                quality.require_good(values, outcome.fit, quality.MIN_FIT_TO_STAND_IN)
            outcome.features = self.features(values, _NAME)
        except ValueError as error:
            outcome.reason = str(error)
        return outcome

    def features(self, values: np.ndarray, name: str) -> np.ndarray:
        template = self.target.values if self.target else None
        return self.atlas.features(values) / reference_level(values, self.reference, name, template)


def _digest(values: np.ndarray) -> str:
    return hashlib.sha256(np.nan_to_num(values).astype("<f4").tobytes()).hexdigest()[:8]


def _cached_outcome(path: Path, recipe: _Recipe, cache: Path, key: str) -> _Outcome:
    try:
        if fault := declared_fault(path):  # it may rest on the name, which is not in the key
            return _Outcome(fault)
        content = [(file.suffix, file_digest(file)) for file in scan_files(path)]
    except (OSError, ValueError) as error:
        return _unreadable(path, error)
    try:
        # A refusal to read is not cached: it is quick, and its cause may pass.
        stored = cache_file(cache, (key, sorted(content) if is_series(path) else content))
        return cached(stored, lambda: recipe.examine(load_scan(path)))
    except (FileNotFoundError, ValueError) as error:
        return _unreadable(path, error)


def _unreadable(path: Path, error: Exception) -> _Outcome:
    reason = str(error)
    for folder in (path.absolute().parent, path.parent):
        if folder.name:
            reason = reason.replace(str(folder / "_")[:-1], "")
    return _Outcome(reason)


def _table(rows: Mapping[str, object], columns: list[str]) -> pd.DataFrame:
    index = pd.Index(list(rows), name="subject")
    return pd.DataFrame(list(rows.values()), index=index, columns=columns)
