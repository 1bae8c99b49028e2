"""Publishing a full-size run: reports/recorded/, and the README's headline made from it."""

import re
from pathlib import Path

import pandas as pd

from alzlearn.evaluation.results import NAMES, select
from alzlearn.evaluation.verdicts import verdicts
from alzlearn.files import atomic_path, write_text
from alzlearn.report.folders import RECORDED, RunFolders
from alzlearn.report.plan import Step
from alzlearn.report.provenance import current_commit, read_provenance
from alzlearn.report.reproduce import is_current
from alzlearn.report.store import Stored, read_stored
from alzlearn.report.style import as_png, use_style
from alzlearn.report.verdict_views import plot_verdicts, verdict_table

HEADLINE = re.compile(r"(?<=<!-- headline -->\n).*?(?=<!-- end of headline -->)", re.DOTALL)
# How far a rerun may lie from the record. Another processor rounds differently, which can send
# a network's training, a near-tie in tuning or an indefinite kernel's solution another way.
IMAGE_TOLERANCE, COHORT_TOLERANCE = 0.01, 0.03


def record(folders: RunFolders, profile: str, chosen: list[Step]) -> None:
    """Put the chosen notebooks' results into the record, in place of their earlier ones."""
    if profile != "paper":
        raise ValueError("Only a full-size run is recorded: add PROFILE=paper.")
    for step in chosen:
        if not is_current(folders, step):
            raise ValueError(
                f"{step.name} is missing from the run {folders.name!r}, or out of date. "
                "Run `make reproduce` with the same settings first."
            )
    everything = (read_provenance(folder) for folder in folders.derived.iterdir())
    if any(entry["own_data"] for found in everything for entry in found.values()):
        raise ValueError("This run used your own subjects, and their results are never recorded.")
    commit = current_commit(folders.root)
    if commit is None or commit.endswith("-dirty"):
        raise ValueError("A record names its code's commit. Commit src/ and notebooks/ first.")
    recorded = folders.root / "reports" / RECORDED
    merged = read_stored([recorded, *(folders.derived / step.name for step in chosen)])
    for step in chosen:
        # Being up to date, it is this commit's result, whatever was committed when it ran.
        merged.provenance[step.name]["commit"] = commit
    merged.write(recorded)
    write_headline(folders.root)
    print(f"Recorded {len(chosen)} notebooks in reports/{RECORDED}, and rewrote the headline.")


def read_record(root: Path) -> Stored | None:
    folder = root / "reports" / RECORDED
    return read_stored([folder]) if read_provenance(folder) else None


def write_headline(root: Path) -> None:
    stored = read_stored([root / "reports" / RECORDED])
    found = verdicts(stored.results, stored.differences)
    use_style()
    figure = plot_verdicts(found, "Every claim of both papers, against the recorded full-size run")
    with atomic_path(root / "reports" / RECORDED / "verdicts.png") as scratch:
        # The picture carries its numbers, so that a test can see it drift from the record.
        scratch.write_bytes(as_png(figure, Description=verdict_table(found).to_json()))
    readme = (root / "README.md").read_text(encoding="utf-8")
    write_text(root / "README.md", HEADLINE.sub(lambda _: headline(found), readme))


def headline(found: pd.DataFrame) -> str:
    """In Markdown: the claims that were judged, and the evidence on the gains that were not."""
    judged = (found["tested_on"] == found["dataset"]) & (found["verdict"] != "no verdict")
    open_gains = found["is_gain"] & (found["dataset"] == "adni") & (found["task"] == "AD vs HC")
    table = verdict_table(pd.concat([found[judged], found[open_gains]]))
    lines = [table.columns.str.capitalize(), ["---"] * table.shape[1], *table.to_numpy()]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def compare_with_record(own: Stored, recorded: Stored) -> pd.DataFrame:
    """The accuracies of the notebooks that ran with the record's seed and parameters, beside it."""

    def settings(stored: Stored, notebook: str) -> list[object]:
        return [stored.provenance.get(notebook, {}).get(key) for key in ("seed", "parameters")]

    alike = [name for name in own.provenance if settings(own, name) == settings(recorded, name)]
    rows = select(own.results, notebook=alike, metric="accuracy").merge(
        recorded.results, on=["notebook", *NAMES, "metric"], suffixes=("", "_recorded")
    )
    on_images = rows["task"] == "ten classes"
    tolerance = on_images.map({True: IMAGE_TOLERANCE, False: COHORT_TOLERANCE})
    rows["agrees"] = (rows["value"] - rows["value_recorded"]).abs().round(6) <= tolerance
    return rows[["notebook", *NAMES, "value", "value_recorded", "agrees"]]
