"""A user's scans and what is known of their subjects, as a cohort."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from alzlearn.datasets.cohort import Cohort, left_out_table
from alzlearn.imaging.atlas import load_atlas
from alzlearn.imaging.pipeline import IN_MNI, ProcessedScans, process_scans
from alzlearn.imaging.scans import scan_files
from alzlearn.imaging.templates import load_template
from alzlearn.userdata.scan_folders import find_scans
from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.reading import read_cells

# A cohort, the quality control of its scans, and every file that was read to measure them.
Measured = tuple[Cohort, ProcessedScans, list[Path]]


class ScanPipeline:
    """Measures scans as a run's settings `data`, `atlas` and `in_mni` say.

    Relative paths start at `root`. If `in_mni` is not set, it follows the `recipe` of a model.
    """

    def __init__(self, settings: Mapping[str, Any], root: Path, cache: Path, recipe: str = ""):
        atlas, in_mni = settings.get("atlas"), settings.get("in_mni")
        self.data = root / Path(settings.get("data") or "data/raw").expanduser()
        self.atlas = root / Path(atlas).expanduser() if atlas else None
        self.in_mni = recipe.startswith(IN_MNI) if in_mni is None else bool(in_mni)
        self.cache = cache

    def feature_names(self) -> list[str]:
        return load_atlas(self.atlas).feature_names

    def process(self, scans: Mapping[str, Path]) -> ProcessedScans:
        template = None if self.in_mni else load_template(self.data)
        return process_scans(
            scans, template=template, cache=self.cache, in_mni=self.in_mni, atlas=self.atlas
        )

    def measure(
        self,
        name: str,
        scans: Mapping[str, Path],
        subjects: pd.DataFrame,
        no_scan: dict[str, str],
        notes: list[str],
    ) -> Measured:
        """The subjects whose scan passes. Those with `no_scan` or a failed one are left out."""
        processed = self.process(scans)
        reasons = no_scan | processed.left_out.set_index("subject")["reason"].to_dict()
        cohort = Cohort(
            name=name,
            simulated=False,
            features=processed.features,
            subjects=subjects.reindex(processed.features.index),
            left_out=left_out_table(reasons, subjects),
            notes=(*notes, *processed.notes, *_failures_by_group(processed, subjects)),
            recipe=processed.recipe,
        )
        files = []
        for image in filter(None, [*scans.values(), self.atlas]):
            with suppress(OSError, ValueError):  # such a scan is left out, with the reason
                files += scan_files(image)
        return cohort, processed, files

    def measure_folder(self, folder: Path, labels: Path | None, subjects: pd.DataFrame) -> Measured:
        """`subjects` has the `group` and `label` of each row of `labels`, if there is a table."""
        table = read_cells(labels) if labels else None
        scans, no_scan = find_scans(folder, table, subjects.index, self.in_mni)
        if not scans or (labels and not subjects.index.isin(list(scans)).any()):
            examples = "".join(f" {name}: {why}." for name, why in list(no_scan.items())[:3])
            who = f"subject of {labels}" if labels else "subject"
            raise ValueError(f"No {who} has a scan in {folder}.{examples}")
        notes = []
        if labels and (strangers := [name for name in scans if name not in subjects.index]):
            notes.append(f"Unlabelled, as {labels.name} has no row for them: {listed(strangers)}.")
        cohort, processed, files = self.measure("own", scans, subjects, no_scan, notes)
        if not len(cohort.features):
            raise ValueError(f"{folder} has nothing to analyse. {all_failed(processed)}")
        return cohort, processed, files


def _failures_by_group(processed: ProcessedScans, subjects: pd.DataFrame) -> list[str]:
    """A rule that drops the sickest would bias every score, so the reader sees the rates."""
    failed = ~processed.quality["passed"]
    if not failed.any():
        return []
    groups = subjects["group"].astype(object).fillna(subjects["label"]).reindex(failed.index)
    rates = [
        f"{scans.sum()} of {len(scans)} {group} ({scans.mean():.0%})"
        for group, scans in failed.groupby(groups.fillna("unlabelled"))
    ]
    return [f"Scans that could not be read or failed quality control: {', '.join(rates)}."]


def all_failed(processed: ProcessedScans) -> str:
    subject, reason = processed.left_out.iloc[0][["subject", "reason"]]
    return f"All {len(processed.left_out)} scans failed, such as that of {subject}: {reason}"
