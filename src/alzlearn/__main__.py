"""The `alzlearn` command, which the Makefile calls too: `alzlearn --help`.

Each command imports what it alone needs, so that the others start quickly.
"""

import os
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import suppress
from io import TextIOWrapper
from pathlib import Path

from alzlearn.compute.files import read_ledger
from alzlearn.workflow.folders import RunFolders, as_typed, find_root
from alzlearn.workflow.project import open_lab, write_project
from alzlearn.workflow.settings import SETTINGS, read_settings

START = (
    "To start: alzlearn reproduce --folder my-project. With --folder, the commands reproduce, lab "
    "and course first write the notebooks there. They never overwrite one that you have edited."
)
PARSER = ArgumentParser(
    prog="alzlearn",
    description="Reproduce and test two machine-learning papers on Alzheimer's disease.",
    epilog=START,
)
COMMANDS = PARSER.add_subparsers(dest="command", required=True, metavar="COMMAND")
OF_A_RUN = [name for name in SETTINGS if name not in ("model", "sets")]
OF_A_STUDY = [
    n for n in OF_A_RUN if n not in ("profile", "notebooks", "scheduler", "mci_unlabelled")
]


def command(*settings: str) -> Callable[[Callable[[Namespace], None]], ArgumentParser]:
    """Make a function the command of its name, with its docstring as help and these options.

    The name then stands for the command's parser, which can be given further arguments.
    """

    def add(act: Callable[[Namespace], None]) -> ArgumentParser:
        parser = COMMANDS.add_parser(
            act.__name__, help=act.__doc__, description=act.__doc__, allow_abbrev=False
        )
        parser.add_argument("--folder", help="where the notebooks and reports are (default: here)")
        for name in settings:
            kind, purpose, _ = SETTINGS[name]
            parser.add_argument(f"--{name.replace('_', '-')}", metavar=kind, help=purpose)
        parser.add_argument("--from-make", nargs="*", help=SUPPRESS)
        parser.set_defaults(**dict.fromkeys(SETTINGS, ""), act=act, takes=settings)
        return parser

    return add


@command(*OF_A_RUN)
def reproduce(options: Namespace) -> None:
    """Run the notebooks that are out of date, and write their reports."""
    from alzlearn.workflow.plan import choose, plan
    from alzlearn.workflow.reproduce import reproduce

    folders, profile, settings = _the_run(options, _project(options, write=True))
    steps = plan(folders, profile, settings)
    reproduce(folders, steps, choose(steps, _words(options.notebooks)))


@command(*OF_A_STUDY)
def analyse(options: Namespace) -> None:
    """Ask whether your features tell your outcome beyond the covariates, and write a report."""
    from alzlearn.workflow.analyse import analyse

    settings = read_settings(vars(options), in_root=False)
    roles = {name: vars(options)[name] for name in ("outcome", "time", "title")}
    analyse(_home(options), options.files, settings | roles)


analyse.add_argument("files", nargs="*", metavar="FILE", help="your tables, a plan.yml, or both")
analyse.add_argument("--outcome", metavar="NAME", help="the column of labels or scores to predict")
analyse.add_argument(
    "--time", metavar="NAME", help="the column of times, if the outcome is an event"
)
analyse.add_argument("--title", metavar="TEXT", help="the report's title")


@command("run", "model", "features", "scans", "labels", "in_mni", "atlas", "data", "jobs")
def predict(options: Namespace) -> None:
    """Apply the model of --run, or the file --model, to the new --features or --scans."""
    from alzlearn.workflow.predict import predict

    if not options.run and not options.model:
        raise ValueError("Name the model to use: RUN=name, a folder in reports/, or MODEL=file.")
    folders = RunFolders(_home(options), options.run or "predictions")
    predict(folders, read_settings(vars(options), in_root=False))


@command("scheduler")
def lab(options: Namespace) -> None:
    """Open the notebooks in JupyterLab."""
    open_lab(_project(options, write=True))


@command()
def course(options: Namespace) -> None:
    """Write the student and instructor editions to course/."""
    from alzlearn.lessons.course import write_editions

    editions = write_editions(_project(options, write=True))
    print(f"The student and instructor editions are in {editions}")


@command("data", "sets")
def data(options: Namespace) -> None:
    """Download the public data sets."""
    from alzlearn.datasets.download import download_all

    folder = options.data or Path(options.folder or find_root(), "data", "raw")
    download_all(Path(folder).expanduser(), _words(options.sets) or None)


@command(*OF_A_RUN)
def clean(options: Namespace) -> None:
    """Remove what the run with these options wrote."""
    folders, _, _ = _the_run(options, _home(options))
    if not folders.reports.exists() and not folders.derived.exists():
        print(f"There is no run {folders.name!r} in {folders.root}.")
        return
    with folders.locked():
        kept = folders.clean()
    print(f"Removed what the run {folders.name!r} wrote.")
    for folder in kept:
        print(f"Kept {as_typed(folder)}, which holds other files.")


@command(*OF_A_RUN)
def record(options: Namespace) -> None:
    """Publish a finished full-size run in a checkout's reports/recorded."""
    from alzlearn.workflow.plan import choose, plan
    from alzlearn.workflow.record import record

    folders, profile, settings = _the_run(options, _project(options))
    record(folders, profile, choose(plan(folders, profile, settings), _words(options.notebooks)))


def _words(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _project(options: Namespace, write: bool = False) -> Path:
    if not options.folder:
        return find_root()
    root = Path(options.folder).expanduser().resolve()
    if root.name == "notebooks" and (root / "profiles").is_dir():
        root = root.parent
    if write:
        write_project(root)
    elif not (root / "notebooks").is_dir():
        raise FileNotFoundError(f"--folder {root} holds no notebooks. Check the path.")
    return root


def _home(options: Namespace) -> Path:
    """The folder that holds reports/, for a command that needs no notebooks."""
    with suppress(FileNotFoundError):
        return _project(options)
    if options.folder:
        return Path(options.folder).expanduser().resolve()
    here = Path.cwd()
    runs = (up for up in (here, *here.parents) if up.parent.name == "reports" and read_ledger(up))
    return next((run.parent.parent for run in runs), here)


def _the_run(options: Namespace, root: Path) -> tuple[RunFolders, str, dict[str, object]]:
    """The folders, the profile and the settings of the run that the options name."""
    from alzlearn.workflow.plan import default_run_name

    profile = options.profile or "course"
    settings = read_settings(vars(options), in_root=root == Path.cwd())
    return RunFolders(root, options.run or default_run_name(profile, settings)), profile, settings


def parse(words: list[str] | None) -> Namespace:
    options = PARSER.parse_args(words)
    if options.from_make is not None:
        # make lists the variables that were typed, and leaves all values in the environment.
        known = [name.upper() for name in SETTINGS]
        if unknown := [name for name in options.from_make if name not in known]:
            raise ValueError(
                f"There is no setting {' '.join(unknown)}. The settings are {', '.join(known)}."
            )
        vars(options).update({name: os.environ.get(name.upper(), "") for name in options.takes})
    return options


def main(words: list[str] | None = None) -> None:
    # Redirected output on Windows has no β, and a user's labels may.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A kernel must be this environment's, whatever else the user has installed.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    try:
        options = parse(words)
        if options.scheduler:
            from alzlearn.compute.cluster import ADDRESS

            os.environ[ADDRESS] = options.scheduler
        options.act(options)
    except (ValueError, OSError) as error:
        sys.exit("\n".join([f"Error: {error}", *getattr(error, "__notes__", [])]))
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes from the finished fits.")


if __name__ == "__main__":
    main()
