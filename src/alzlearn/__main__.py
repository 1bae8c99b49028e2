"""The commands behind the Makefile: `python -m alzlearn --help`."""

import argparse
import sys
from pathlib import Path

from joblib import cpu_count

from alzlearn.report.folders import RunFolders, find_root
from alzlearn.report.parameters import PATHS
from alzlearn.report.plan import choose, default_run_name, notebook_names, plan
from alzlearn.report.reproduce import NotebookError, reproduce

SWITCHES = ("in_mni", "mci_unlabelled", "pool_freesurfer")
ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
# Each worker holds its own copy of a fold, so memory limits their number before cores do.
MOST_JOBS = 8


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m alzlearn",
        description="Each option is the setting of make with the same name: see `make help`.",
        allow_abbrev=False,
    )
    parser.add_argument("command", choices=["reproduce", "clean", "record", "data"])
    for name in ("profile", "run", "notebooks", "sets", "seed", "jobs", *PATHS, *SWITCHES):
        parser.add_argument(f"--{name.replace('_', '-')}", default="")
    return parser.parse_args(words)


def notebook_settings(options: dict[str, str]) -> dict[str, object]:
    """The options that were given, as values of the notebooks' parameters."""
    given = {name: text for name, text in options.items() if text}
    settings: dict[str, object] = {"jobs": min(cpu_count(), MOST_JOBS)}
    for name, text in given.items():
        if name in ("seed", "jobs"):
            if not text.isdecimal():
                raise ValueError(f"{name.upper()}={text} must be a whole number.")
            settings[name] = int(text)
        elif name in SWITCHES:
            if text.lower() not in ANSWERS:
                raise ValueError(f"{name.upper()}={text} must be yes or no.")
            settings[name] = ANSWERS[text.lower()]
        elif name in PATHS:
            settings[name] = text
    return settings


def run_command(options: argparse.Namespace) -> None:
    if options.command == "data":
        from alzlearn.datasets.download import download_all

        download_all(Path(options.data or "data/raw").expanduser(), options.sets.split() or None)
        return
    settings, profile = notebook_settings(vars(options)), options.profile or "course"
    folders = RunFolders(find_root(), options.run or default_run_name(profile, settings))
    if options.command == "clean":
        folders.clean(notebook_names(folders.root))
        print(f"Removed what the run {folders.name!r} wrote.")
        return
    steps = plan(folders, profile, settings)
    chosen = choose(steps, options.notebooks.replace(",", " ").split())
    if options.command == "record":
        from alzlearn.report.record import record

        record(folders, profile, chosen)
    else:
        reproduce(folders, steps, chosen)


def main(words: list[str]) -> None:
    try:
        run_command(parse(words))
    except (ValueError, OSError, NotebookError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. The same command resumes from the finished fits.")


if __name__ == "__main__":
    main(sys.argv[1:])
