"""Where a run keeps its files, and how new ones take the place of the earlier."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from alzlearn.compute.files import LEDGER, LEDGER_OF_NAMES, PARTIAL, replacing, write_text

RECORDED = "recorded"
# The environment variable by which the runner tells its notebooks to write to `pending`.
PENDING = "ALZLEARN_PENDING"
# What a finished notebook's folder holds for the reports.
EXPORTS, EXECUTED = "exports", "executed.ipynb"
_CACHED = re.compile(rf"[0-9a-f]{{40}}\.joblib|{re.escape(PARTIAL)}.*")
OUT_OF_DATE = (
    "This page is out of date. The settings, data or code behind it have changed, or its notebook "
    "has run again since it was made. To renew it, run <code>reproduce</code> without NOTEBOOKS."
)


def find_root() -> Path:
    """The folder that holds `notebooks/`: the working directory or one above it."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / "notebooks" / "profiles").is_dir():
            return folder
    raise FileNotFoundError(
        "There is no notebooks/ folder here. Change to the folder that holds it, "
        "or have one written: alzlearn reproduce --folder my-project"
    )


def as_typed(path: Path) -> Path:
    """The path as a user would type it from where they are."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _keep_out_of_git(folder: Path) -> None:
    """A rule of its own holds wherever the folder is copied."""
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "*\n")


def put_notice(page: Path, notice: str, copy: Path) -> None:
    """Write a copy of a page, if there is one, with the notice at its top."""
    if page.exists():
        marked = f'<main><p class="not-run">{notice}</p>'
        html = page.read_text("utf-8").replace(marked, "<main>")
        write_text(copy, html.replace("<main>", marked, 1))


class RunFolders:
    """The folders of the run `name`, in the project at `root`."""

    def __init__(self, root: Path, name: str) -> None:
        if not re.fullmatch(r"\w[\w -]{0,79}", name) or name.strip().lower() == RECORDED:
            raise ValueError(
                f"A run cannot be called {name!r}. For RUN use letters, digits, - and _, "
                f"and not {RECORDED!r}, which is for published results."
            )
        self.root, self.name = root, name
        self.reports = root / "reports" / name
        self.derived = root / "data" / "derived" / name
        self.cache = self.derived / "cache"
        # Where notebooks keep their files until they are published.
        self.scratch = self.derived / ".unfinished"
        # Where each notebook of `reproduce` waits until the last one has finished.
        self.pending = self.scratch / "pending"

    def results(self, notebook: str) -> Path:
        """The folder of a notebook's newest results, pending or published."""
        return (self.pending if (self.pending / notebook).exists() else self.derived) / notebook

    def create(self) -> None:
        for folder in (self.derived, self.reports):
            _keep_out_of_git(folder)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep every other run of this name from writing, or refuse if one is under way."""
        locks = self.derived.absolute().with_name(".locks")
        _keep_out_of_git(locks)
        try:
            held = FileLock(locks / self.name).acquire(timeout=0)
        except Timeout as error:
            raise ValueError(
                f"Another run called {self.name!r} is under way. "
                "Wait until it ends, or give this one another RUN."
            ) from error
        with held:
            for folder in (self.derived, self.reports):
                for draft in folder.glob(f"{PARTIAL}*/"):  # a run that was killed left it
                    shutil.rmtree(draft, ignore_errors=True)
            yield

    def check_input(self, setting: str, path: Path) -> None:
        # A study that has a question leaves a draft of its plan there, for the user to complete.
        if setting == "plan" and path.resolve().parent == self.reports.resolve():
            return
        if any(
            path.resolve().is_relative_to(own.resolve()) for own in (self.derived, self.reports)
        ):
            raise ValueError(
                f"{setting.upper()}={path} is inside the folder that this run writes to. "
                "Copy it elsewhere, or choose another RUN."
            )

    @contextmanager
    def publishing(self, finished: Mapping[str, Path], *outdated: str) -> Iterator[Path]:
        """Yield a draft of the reports that holds the exports of the notebooks in these folders.

        If the block ends well, it and their results replace the earlier ones, and any `outdated`.
        """
        theirs = tuple(f"{name}/" for name in finished)
        with (
            replacing(self.derived, theirs) as derived,
            replacing(self.reports, (*theirs, *outdated)) as reports,
        ):
            for name, folder in finished.items():
                (derived / name).mkdir()
                for path in filter(Path.is_file, folder.iterdir()):
                    place = reports / f"{name}.ipynb" if path.name == EXECUTED else derived / name
                    shutil.copy(path, place)
                if (folder / EXPORTS).exists():
                    shutil.copytree(folder / EXPORTS, reports / name)
            yield reports

    def mark_out_of_date(self, draft: Path, *pages: str) -> None:
        for page in pages:
            put_notice(self.reports / page, OUT_OF_DATE, draft / page)

    def clean(self) -> list[Path]:
        """Remove the files that the run wrote. Return the folders that still hold others."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        for path in self.cache.glob("*"):
            if _CACHED.fullmatch(path.name):
                path.unlink()
        with suppress(OSError):
            self.cache.rmdir()
        for folder in filter(Path.exists, (self.derived, self.reports)):
            with replacing(folder):
                pass
            for name in (LEDGER, LEDGER_OF_NAMES):
                (folder / name).unlink(missing_ok=True)
            if {path.name for path in folder.iterdir()} <= {".gitignore"}:
                shutil.rmtree(folder)
        return [folder for folder in (self.derived, self.reports) if folder.exists()]
