"""Every setting, declared once: a variable of make, and an option of the `alzlearn` command.

A notebook gets those that it declares as parameters. `make help` runs this file before any
environment exists, so it imports only what Python has.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

# Each worker holds its own copy of a fold, so memory limits their number before cores do.
MOST_JOBS = 8
ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


class Setting(NamedTuple):
    """`kind` is FILE, FOLDER, N, yes|no or any other word for text. `own` marks a user's data."""

    kind: str
    purpose: str
    own: bool = False


SETTINGS = {
    "profile": Setting("NAME", "course (default), paper, smoke, or a YAML file of parameters"),
    "notebooks": Setting("NUMBERS", 'only these, as in "03 05"'),
    "run": Setting("NAME", "the output folder's name (default: from the profile or your data)"),
    "seed": Setting("N", "random seed (default 0)"),
    "jobs": Setting("N", f"cores to use (default: all, but at most {MOST_JOBS})"),
    "scheduler": Setting("ADDRESS", "a Dask cluster to work on, as in tcp://127.0.0.1:8786"),
    "data": Setting("FOLDER", "public data (default: data/raw, beside the notebooks folder)"),
    "adni": Setting("FOLDER", "your ADNI download", own=True),
    "scans": Setting("FOLDER", "your PET scans, with a table of labels", own=True),
    "labels": Setting("FILE", "a table of the scans' subjects and their groups", own=True),
    "features": Setting("FILE", "a ready table of features and labels", own=True),
    "plan": Setting("FILE", "a plan.yml: your tables, and what each column is", own=True),
    "keep_columns": Setting("NAMES", "columns of your table to use as features after all"),
    "drop_columns": Setting("NAMES", "columns of your table to leave out"),
    "compare": Setting("LABELS", 'two of your labels, the positive class first, as in "FTD AD"'),
    "covariates": Setting(
        "NAMES", "what to adjust for (default: age, sex, site, scanner, head size)"
    ),
    "atlas": Setting("FILE", "a label image in MNI space, in place of AAL"),
    "in_mni": Setting("yes|no", "the scans are in MNI space already"),
    "mci_unlabelled": Setting("yes|no", "MCI subjects join MLAR's unlabelled rows"),
    "pool_freesurfer": Setting("yes|no", "use ADNI's MRI volumes of all FreeSurfer versions"),
    "model": Setting("FILE", "a model.json to predict with, in place of a run's"),
    "sets": Setting("NAMES", 'only these public data sets, as in "mnist darwin"'),
}
# Their values say where things are on one machine, so they stay out of pages and provenance.
PATHS = tuple(name for name, each in SETTINGS.items() if each.kind in ("FILE", "FOLDER"))
OWN_DATA = tuple(name for name, each in SETTINGS.items() if each.own)


def read_settings(typed: Mapping[str, str], in_root: bool = True) -> dict[str, object]:
    """The settings that were given, as values. `in_root` says that they were typed in a project."""
    from joblib import cpu_count

    values: dict[str, object] = {"jobs": min(cpu_count(), MOST_JOBS)}
    for name, setting in SETTINGS.items():
        if not (text := typed.get(name)):
            continue
        if setting.kind == "N":
            if not text.isdecimal():
                raise ValueError(f"{name.upper()}={text} must be a whole number.")
            values[name] = int(text)
        elif setting.kind == "yes|no":
            if text.lower() not in ANSWERS:
                raise ValueError(f"{name.upper()}={text} must be yes or no.")
            values[name] = ANSWERS[text.lower()]
        elif name in PATHS and not in_root:
            # A notebook takes a path from the project's folder, and a user from their own.
            values[name] = str(Path(text).expanduser().resolve())
        else:
            values[name] = text
    return values


if __name__ == "__main__":
    for name, setting in SETTINGS.items():
        print(f"{name.upper():17}{setting.purpose}")
