"""Publishing a full-size run: reports/recorded/, and the README's headline made from it."""

import filecmp
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import pandas as pd
from IPython.core.formatters import DisplayFormatter
from IPython.display import Markdown
from nbformat.v4 import new_code_cell, new_notebook, new_output

from alzlearn.compute.files import PARTIAL, write_text
from alzlearn.evaluation.results import NAMES, select
from alzlearn.plots.style import as_png, use_style
from alzlearn.report.executed import TABLES, declared, read_notebook
from alzlearn.report.headline import Headline, verdict_table
from alzlearn.report.site import Site
from alzlearn.workflow.folders import RECORDED, RunFolders, put_notice
from alzlearn.workflow.plan import Step, is_current
from alzlearn.workflow.store import (
    Stored,
    current_commit,
    read_provenance,
    read_stored,
    write_provenance,
)

# How far a rerun may lie from the record. Another processor rounds differently, which can send
# a network's training, a near-tie in tuning or an indefinite kernel's solution another way.
IMAGE_TOLERANCE, COHORT_TOLERANCE = 0.01, 0.03
# Git keeps every record for ever.
MOST_BYTES = 15_000_000
OUTDATED = (
    "The record has changed since this notebook read it. The front page has the current verdicts."
)


def record(folders: RunFolders, profile: str, chosen: list[Step]) -> None:
    """Put the chosen notebooks' results and pages into the record, in place of earlier ones."""
    if profile != "paper":
        raise ValueError("Only a full-size run is recorded: add PROFILE=paper.")
    for step in chosen:
        if not is_current(folders, step) or (folders.pending / step.name).exists():
            raise ValueError(
                f"{step.name} is missing from the run {folders.name!r}, or out of date. "
                "Run `make reproduce` with the same settings first."
            )
    everything = (read_provenance(folder) for folder in folders.derived.iterdir())
    if any(entry["own_data"] for entries in everything for entry in entries.values()):
        raise ValueError("This run used your own subjects, and their results are never recorded.")
    commit = current_commit(folders.root)
    if commit is None or commit.endswith("-dirty"):
        raise ValueError("A record names its code's commit. Commit src/ and notebooks/ first.")
    readme = (folders.root / "README.md").read_text(encoding="utf-8")

    recorded = folders.root / "reports" / RECORDED
    with _draft_of(recorded) as draft:
        merged = _merge(recorded, draft, folders, chosen, commit)
        found = Headline(merged.results, merged.differences)
        _write_figure(draft, found)
        outdated = _write_site(draft, folders.root, found)
        size = sum(path.stat().st_size for path in draft.rglob("*") if path.is_file())
        if size >= MOST_BYTES:
            raise ValueError(
                f"reports/{RECORDED} would take {size / 1e6:.1f} MB, and must stay under "
                f"{MOST_BYTES / 1e6:g} MB. It is unchanged. Show fewer or smaller figures."
            )
    write_text(folders.root / "README.md", found.fill(readme))
    print(f"Recorded {len(chosen)} notebooks in reports/{RECORDED}, and rewrote the headline.")
    for name in outdated:
        print(f"{name} shows the earlier record. Reproduce and record it again to renew its page.")


def read_record(root: Path) -> Stored | None:
    folder = root / "reports" / RECORDED
    return read_stored([folder]) if read_provenance(folder) else None


def _merge(
    recorded: Path, draft: Path, folders: RunFolders, chosen: list[Step], commit: str
) -> Stored:
    """Put the chosen notebooks and their results into the draft."""
    earlier = read_provenance(recorded)
    merged = read_stored([recorded, *(folders.derived / step.name for step in chosen)])
    merged.write(draft)
    for name in (step.name for step in chosen):
        notebook = read_notebook(folders.reports / f"{name}.ipynb")
        if declared(notebook, "reads_record"):
            # It is up to date, so it read the record that is about to be replaced.
            notebook.metadata.alzlearn.record_read = _tables_digest(recorded)
        write_text(draft / f"{name}.ipynb", nbformat.writes(notebook))
        # Being up to date, it is this commit's result, whatever was committed when it ran.
        merged.provenance[name]["commit"] = commit
        # Committing a record makes a new commit, which alone is no reason to change the record.
        files = [f"{name}.ipynb", *TABLES]
        same, _, _ = filecmp.cmpfiles(recorded, draft, files, shallow=False)
        if same == files and earlier.get(name, {}) | {"commit": commit} == merged.provenance[name]:
            merged.provenance[name] = earlier[name]
    write_provenance(draft, merged.provenance)
    return merged


@contextmanager
def _draft_of(folder: Path) -> Iterator[Path]:
    """Yield a copy of the folder without its pages, which takes its place if the block ends well.

    Unlike `replacing`, this needs no ledger, which git would have to keep.
    """
    folder.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=folder.parent) as scratch:
        draft, retired = Path(scratch, PARTIAL), Path(scratch, "retired")
        yield shutil.copytree(folder, draft, ignore=shutil.ignore_patterns("*.html"))
        try:
            folder.rename(retired)
            draft.rename(folder)
        finally:
            if not folder.exists():
                retired.rename(folder)


def _write_figure(folder: Path, found: Headline) -> None:
    use_style()
    # The picture carries its numbers, so that a test can see it drift from the record.
    numbers = verdict_table(found.claims).to_json() + found.gain_table().to_json()
    png = as_png(found.figure(), Description=numbers)
    (folder / "verdicts.png").write_bytes(png)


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


def _tables_digest(folder: Path) -> str:
    paths = (folder / name for name in TABLES)
    return sha256(b"".join(path.read_bytes() for path in paths if path.exists())).hexdigest()


def _write_site(folder: Path, root: Path, found: Headline) -> list[str]:
    """Write every page from the notebooks in `folder`. Return those that read an earlier record."""
    done = {path.stem: read_notebook(path) for path in sorted(folder.glob("*.ipynb"))}
    decks = {name: (done[name], "From the recorded full-size run.") for name in done}
    # The verdict is drawn from the record itself, so that it cannot lag behind it.
    cells = [
        _showing("front-page", "The answers", found.answers()),
        _showing("front-page-evidence", "On real dementia data", found.on_cohorts()),
        _showing("front-page-evidence", "The verdicts", found.verdicts()),
    ]
    verdict = new_notebook(cells=cells)
    Site(root, "Recorded full-size run", done, decks=decks, verdict=verdict).save(folder)
    readers = [name for name in done if declared(done[name], "reads_record")]
    outdated = [n for n in readers if declared(done[n], "record_read") != _tables_digest(folder)]
    for page in (folder / f"{name}.html" for name in outdated):
        put_notice(page, OUTDATED, page)
    return outdated


def _showing(tag: str, heading: str, parts: list) -> nbformat.NotebookNode:
    """A cell as it would be after it had displayed a heading and these parts."""
    shown = map(DisplayFormatter().format, [Markdown(f"## {heading}"), *parts])
    outputs = [new_output("display_data", data, metadata=about) for data, about in shown]
    return new_code_cell(outputs=outputs, metadata={"tags": [tag]})
