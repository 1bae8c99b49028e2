"""Publishing a full-size run: reports/recorded/, and the README's headline made from it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

import nbformat
import pandas as pd
from IPython.core.formatters import DisplayFormatter
from IPython.display import DisplayObject
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from alzlearn.compute.files import write_text
from alzlearn.evaluation.results import NAMES, select
from alzlearn.plots.style import as_png, use_style
from alzlearn.report.executed import TABLES, read_notebook, reads_record, tagged, title_of
from alzlearn.report.headline import Headline, verdict_table
from alzlearn.report.site import Site
from alzlearn.workflow.folders import RECORDED, RunFolders
from alzlearn.workflow.plan import Step, is_current
from alzlearn.workflow.sources import notebook_names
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
    readme = (folders.root / "README.md").read_text(encoding="utf-8")

    recorded = folders.root / "reports" / RECORDED
    with _draft_of(recorded) as draft:
        merged = _merge(recorded, draft, folders, chosen, commit)
        _write_figure(draft, merged)
        outdated = _write_site(draft, folders.root, merged.results, merged.differences)
        size = sum(path.stat().st_size for path in draft.rglob("*") if path.is_file())
        if size >= MOST_BYTES:
            raise ValueError(
                f"reports/{RECORDED} would take {size / 1e6:.1f} MB, and must stay under "
                f"{MOST_BYTES / 1e6:g} MB. It is unchanged. Show fewer or smaller figures."
            )
    write_text(
        folders.root / "README.md",
        Headline(merged.results, merged.differences).fill(readme),
    )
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
    for step in chosen:
        notebook = read_notebook(folders.reports / f"{step.name}.ipynb")
        if reads_record(notebook):
            # It is up to date, so it read the record that is about to be replaced.
            notebook.metadata.alzlearn.record_read = _tables_digest(recorded)
        write_text(draft / f"{step.name}.ipynb", nbformat.writes(notebook))
        # Being up to date, it is this commit's result, whatever was committed when it ran.
        merged.provenance[step.name]["commit"] = commit
    merged.write(draft)

    # Committing a record makes a new commit, which alone is no reason to change the record.
    for step in chosen:
        entry, files = earlier.get(step.name, {}), (f"{step.name}.ipynb", *TABLES)
        same = all(_same(recorded / name, draft / name) for name in files)
        if same and entry | {"commit": commit} == merged.provenance[step.name]:
            merged.provenance[step.name] = entry
    write_provenance(draft, merged.provenance)
    return merged


@contextmanager
def _draft_of(folder: Path) -> Iterator[Path]:
    """Yield a copy of the folder, which takes its place if the block ends well."""
    draft, retired = (folder.with_name(f".{word}-{uuid4().hex[:8]}") for word in ("partial", "old"))
    try:
        if folder.exists():
            shutil.copytree(folder, draft)
        yield draft
        if folder.exists():
            folder.rename(retired)
        draft.rename(folder)
    finally:
        if retired.exists() and not folder.exists():
            retired.rename(folder)
        for scratch in (draft, retired):
            shutil.rmtree(scratch, ignore_errors=True)


def _same(old: Path, new: Path) -> bool:
    return old.is_file() and old.read_bytes() == new.read_bytes()


def _write_figure(folder: Path, record: Stored) -> None:
    use_style()
    found = Headline(record.results, record.differences)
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


def _write_site(
    folder: Path, root: Path, results: pd.DataFrame, differences: pd.DataFrame
) -> list[str]:
    """Write every page from the notebooks in `folder`. Return those that read an earlier record."""
    notebooks = {path.stem: read_notebook(path) for path in sorted(folder.glob("*.ipynb"))}
    sources = [root / "notebooks" / f"{name}.ipynb" for name in notebook_names(root)]
    every = {path.stem: read_notebook(path) for path in sources} | notebooks
    titles = {name: title_of(every[name]) for name in sorted(every)}
    names = list(notebooks)
    site = Site(folder, titles, names, decks=names, label="Recorded full-size run")
    digest = _tables_digest(folder)
    outdated = [
        name
        for name, notebook in notebooks.items()
        if reads_record(notebook) and notebook.metadata.alzlearn.get("record_read") != digest
    ]
    for name, notebook in notebooks.items():
        notice = OUTDATED if name in outdated else ""
        site.add_notebook(name, notebook, notice=notice)
        site.add_slides(name, notebook, "From the recorded full-size run.")
    # The verdict is drawn from the record itself, so that it cannot lag behind it.
    others = (notebook for notebook in notebooks.values() if not reads_record(notebook))
    front = [cell for notebook in others for cell in tagged(notebook, "front-page")]
    found = Headline(results, differences)
    answers = _section("The answers", found.answers())
    evidence = _section("On real dementia data", found.on_cohorts())
    evidence += _section("The verdicts", found.verdicts())
    site.add_front_page(notebooks, answers, evidence + front)
    site.add_manual()
    # The record holds nothing but what is recorded, so any other page is an earlier record's.
    for page in set(folder.rglob("*.html")) - set(site.save()):
        page.unlink()
    return outdated


def _section(heading: str, shown: list[DisplayObject]) -> list[nbformat.NotebookNode]:
    """A heading, and a cell that has displayed these."""
    outputs = [
        new_output("display_data", data, metadata=about)
        for data, about in map(DisplayFormatter().format, shown)
    ]
    return [new_markdown_cell(f"## {heading}"), new_code_cell(outputs=outputs)]
