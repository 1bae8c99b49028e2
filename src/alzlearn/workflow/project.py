"""A folder to work in, written from the notebooks, manual and record that the package carries."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from alzlearn.compute.files import is_unedited, read_ledger, replacing, write_bytes

_PACKAGE = Path(__file__).parent.parent
INSTALLED = (_PACKAGE / "project").is_dir()
# A wheel has them inside the package, and a checkout at its top.
ORIGINALS = _PACKAGE / "project" if INSTALLED else _PACKAGE.parent.parent
_EDITION = re.compile(rb'"edition": ?"|# YOUR CODE HERE|### BEGIN HIDDEN TESTS')
_PATTERNS = (
    "notebooks/[0-9][0-9]_*.ipynb",
    "notebooks/profiles/*.yml",
    "docs/*.md",
    "data/README.md",
    "reports/recorded/*.csv",
    "reports/recorded/*.ipynb",
    "reports/recorded/provenance.json",
)


def project_files(root: Path) -> dict[str, bytes]:
    """The notebooks, profiles, manual and record of the project at `root`, by their paths."""
    paths = sorted(path for pattern in _PATTERNS for path in root.glob(pattern))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def write_project(folder: Path) -> None:
    """Write what a run needs into `folder`, keeping any file that was edited."""
    if folder.is_file():
        raise ValueError(f"--folder {folder} is a file. Name a folder, which need not exist yet.")
    if is_edition(folder / "student"):
        raise ValueError(f"--folder {folder} holds two editions. Name one: {folder / 'student'}")
    # The originals hold the solutions, which a student's folder must never get.
    if folder.resolve() != ORIGINALS.resolve() and not is_edition(folder):
        write_unless_edited(folder, project_files(ORIGINALS))


def is_edition(folder: Path) -> bool:
    """Whether the folder holds notebooks that `alzlearn course` wrote."""
    paths = (*folder.glob("*.ipynb"), *folder.glob("notebooks/*.ipynb"))
    return any(_EDITION.search(path.read_bytes()) for path in paths)


def is_edited(folder: Path) -> bool:
    """Whether a notebook or profile in `folder` differs from the package's."""
    return any(
        not (folder / name).exists() or (folder / name).read_bytes() != content
        for name, content in project_files(ORIGINALS).items()
        if name.startswith("notebooks/")
    )


def write_unless_edited(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write each named file, unless the one that is there is someone's work."""
    # The digest of each file as it was written tells an edit from an older release.
    ledger = read_ledger(folder)
    with replacing(folder, outdated=()) as draft:
        for name, content in contents.items():
            path = folder / name
            differs = path.exists() and path.read_bytes() != content
            if not differs or is_unedited(folder, name, ledger):
                write_bytes(draft / name, content)
            else:
                print(f"Kept {folder.name}/{name}, which was edited. For a new copy, move it away.")


def open_lab(root: Path) -> None:
    from jupyterlab.labapp import LabApp

    # Containers run as root. The server still wants its token, and listens on this machine only.
    options = ["--allow-root", f"--ServerApp.root_dir={root}"]
    # The server's root is above the notebooks, so that their links to the manual work.
    options.append("--LabApp.default_url=/lab/tree/notebooks")
    # A student's outputs are their work, and git ignores the editions.
    if not is_edition(root):
        options.append(f"--FileContentsManager.pre_save_hook={__name__}.strip_outputs")
    LabApp.launch_instance(options)


def strip_outputs(model: dict[str, Any], **_: object) -> None:
    """Save notebooks without outputs, which could show a user's subjects to git."""
    if model["type"] == "notebook":
        for cell in model["content"]["cells"]:
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None)
