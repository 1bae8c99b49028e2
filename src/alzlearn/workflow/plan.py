"""From the settings of `make` to each notebook's checked parameters, and what is out of date."""

import ast
import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import yaml

from alzlearn.compute.cache import code_fingerprint, imported_modules
from alzlearn.compute.cluster import ADDRESS
from alzlearn.compute.files import file_digest, read_ledger, write_text
from alzlearn.report.executed import Notebook, declared, notebook_paths, tagged
from alzlearn.workflow.folders import EXECUTED, RECORDED, RunFolders
from alzlearn.workflow.settings import OWN_DATA, PATHS

_TABLES = {".csv", ".tsv", ".txt", ".xlsx", ".json"}
_KINDS = {
    "int": "a whole number of 1 or more (or 0, for a seed and where that is the default)",
    "float": "a number of 0 or more (in YAML write 1.0e-3, not 1e-3)",
    "bool": "True or False",
    "str": "text (quote it in YAML; with papermill pass it by -r)",
}
# The type and the default of each parameter.
Declared = dict[str, tuple[str, object]]


@dataclass(frozen=True)
class Step:
    """A notebook to run. Its `stamp` changes whenever its results or its page could.

    One that `is_light` gains little from more cores, and may run beside others.
    """

    name: str
    overrides: dict[str, Any]
    needs: list[str]
    stamp: str
    is_light: bool = False


def default_run_name(profile: str, settings: Mapping[str, Any]) -> str:
    """The profile's name, and for a user's data also a tag of which data and which groups."""
    name = Path(profile).stem.replace(".", "_")
    own = {key: str(_resolve(settings[key])) for key in OWN_DATA if settings.get(key)}
    if own and settings.get("compare"):
        own["compare"] = settings["compare"]
    return f"{name}-{next(iter(own))}-{joblib.hash(own)[:6]}" if own else name


def plan(folders: RunFolders, profile: str, settings: Mapping[str, Any]) -> list[Step]:
    """Each notebook with the profile's parameters, and those settings that it declares."""
    root = folders.root
    profile_path, sections = _read_profile(root, profile)
    for setting in set(PATHS) & settings.keys():
        path = _resolve(settings[setting], root)
        folders.check_input(setting, path)
        if not path.exists():
            raise FileNotFoundError(f"{setting.upper()}={path} does not exist. Check the path.")

    # Only these sizes are known. Any other notebook may need all the cores and the memory.
    is_light = profile in ("course", "smoke") and not (
        settings.keys() & OWN_DATA or os.environ.get(ADDRESS)
    )
    steps: dict[str, Step] = {}
    state_of = cache(_state_of_input)
    package = Path(__file__).parent.parent
    package_data = sorted(
        [*package.glob("*/*.csv"), *package.glob("*/*.yml"), *package.glob("report/templates/*")]
    )
    # A notebook can import from where make starts it, and from where JupyterLab does.
    beside = [root, root / "notebooks"]
    given = {"run_name": folders.name, **settings}
    for name in notebook_paths(root):
        notebook, parameters = read_source(root, name)
        needs = declared(notebook, "needs")
        if unknown := set(needs) - steps.keys():
            raise ValueError(
                f"notebooks/{name}.ipynb needs {min(unknown)}, which is not an earlier notebook in "
                "that folder. Put it back, or correct metadata.alzlearn.needs."
            )
        taken = {key: value for key, value in given.items() if key in parameters}
        check_parameters(parameters, taken, "The settings")
        overrides = sections.get(name, {}) | taken
        values = check_parameters(parameters, overrides, f"{profile_path.name}, {name}")

        inputs = [_resolve(str(values[key]), root) for key in PATHS if values.get(key)]
        if values.get("plan"):
            inputs += _tables_of(_resolve(values["plan"], root), folders)
        if declared(notebook, "reads_record"):
            inputs += sorted((root / "reports" / RECORDED).glob("*.csv"))
        ingredients = (
            [cell["source"] for cell in notebook["cells"]],
            values | {"jobs": None},
            code_fingerprint([*_imports(notebook), "alzlearn.report.site"], beside),
            [state_of(path) for path in (*package_data, *inputs)],
            [steps[need].stamp for need in needs],
        )
        stamp = hashlib.sha256(repr(ingredients).encode()).hexdigest()
        steps[name] = Step(name, overrides, needs, stamp, is_light)
    return list(steps.values())


def choose(steps: list[Step], wanted: list[str]) -> list[Step]:
    """The notebooks with these numbers or names; all of them if none is given."""
    for word in wanted:
        if not any(word in (step.name, step.name[:2]) for step in steps):
            numbers = " ".join(step.name[:2] for step in steps)
            raise ValueError(f"NOTEBOOKS: there is no notebook {word!r}. Choose from {numbers}.")
    return [step for step in steps if not wanted or {step.name, step.name[:2]} & set(wanted)]


def is_current(folders: RunFolders, step: Step) -> bool:
    """Whether the step's newest files are whole, and what it would give now."""
    home = folders.results(step.name)
    files = [home / "stamp"]
    if home.parent == folders.derived:
        exports = (n for n in read_ledger(folders.reports) if n.startswith(f"{step.name}/"))
        pages = (f"{step.name}.html", f"{step.name}.ipynb")
        files += [folders.reports / name for name in (*pages, *exports)]
    return all(map(Path.exists, files)) and files[0].read_text("utf-8") == _stamp(folders, step)


def write_stamp(folders: RunFolders, step: Step) -> None:
    write_text(folders.results(step.name) / "stamp", _stamp(folders, step))


def _stamp(folders: RunFolders, step: Step) -> str:
    """The step's own stamp, then a digest of each file that it wrote and each that it may read."""
    homes = [folders.results(name) for name in (step.name, *step.needs)]
    published = {folders.derived / name for name in read_ledger(folders.derived)}
    waits = homes[0].parent == folders.pending
    files = [homes[0] / EXECUTED if waits else folders.reports / f"{step.name}.ipynb"]
    for home in homes:
        found = (path for path in home.glob("*") if path.suffix in (".joblib", ".csv", ".json"))
        files += sorted(p for p in found if home.parent == folders.pending or p in published)
    return "\n".join([step.stamp, *map(file_digest, files)])


def read_source(root: Path, name: str) -> tuple[Notebook, Declared]:
    """A notebook in notebooks/, and the parameters that it declares."""
    where = f"notebooks/{name}.ipynb"
    otherwise = "To keep it out of runs, take the number off its name."
    if not (root / where).is_file():
        raise FileNotFoundError(f"There is no {where}. Give start() this notebook's file name.")
    try:
        # Every notebook's first cell comes here, and importing nbformat would double its time.
        notebook = json.loads((root / where).read_text(encoding="utf-8"))
        if notebook["nbformat"] != 4 or not isinstance(notebook["metadata"], dict):
            raise ValueError("Jupyter writes version 4, with metadata.")
        for cell in notebook["cells"]:
            cell["source"] = "".join(cell["source"])
        cells = tagged(notebook, "parameters")
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"{where} is damaged. Restore it from a copy. {otherwise}") from error
    parameters = declarations(cells[0]["source"], where) if cells else {}
    if not parameters.keys() >= {"run_name", "seed", "jobs"}:
        raise ValueError(
            f"{where} needs a cell tagged 'parameters' that declares run_name, seed and jobs: "
            f"copy it from another notebook. {otherwise}"
        )
    return notebook, parameters


def declarations(source: str, where: str) -> Declared:
    """Read each `name: type = value` of a parameters cell."""
    form = (
        f"{where}: write each parameter as `name: type = value`, with a plain value, "
        f"and with {', '.join(_KINDS)} or a list[...] of one as its type."
    )
    try:
        parameters = {
            node.target.id: (ast.unparse(node.annotation), ast.literal_eval(node.value))
            for node in ast.parse(source).body
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name) and node.value
        }
    except (SyntaxError, ValueError) as error:
        raise ValueError(form) from error
    if any(_item_type(kind) not in _KINDS for kind, _ in parameters.values()):
        raise ValueError(form)
    return parameters


def check_parameters(known: Declared, given: Mapping[str, object], where: str) -> dict[str, Any]:
    """Every declared parameter's value. papermill injects them with no look at name or type."""
    for name in given:
        if name not in known:
            close = get_close_matches(str(name), known, n=1)
            remedy = f"Did you mean {close[0]!r}?" if close else f"Use: {', '.join(known)}."
            raise ValueError(f"{where}: there is no parameter {name!r}. {remedy}")
    values = {name: given.get(name, default) for name, (_, default) in known.items()}
    for name, (kind, default) in known.items():
        if not _fits(values[name], kind, least=0 if default == 0 or name == "seed" else 1):
            item = _item_type(kind)
            wanted = _KINDS[item] if item == kind else f"a list, each item {_KINDS[item]}"
            raise ValueError(f"{where}: {name!r} is {values[name]!r}, but must be {wanted}.")
    return values


def _item_type(kind: str) -> str:
    return kind.replace("list[", "").rstrip("]")


def _fits(value: object, kind: str, least: int) -> bool:
    if kind.startswith("list["):
        return isinstance(value, list) and all(_fits(item, kind[5:-1], least) for item in value)
    if kind == "int":
        return type(value) is int and least <= value < 2**31
    if kind == "float":
        return isinstance(value, int | float) and not isinstance(value, bool) and value >= 0
    return type(value).__name__ == kind


def _read_profile(root: Path, profile: str) -> tuple[Path, dict[str, dict]]:
    built_in = {path.stem: path for path in sorted((root / "notebooks" / "profiles").glob("*.yml"))}
    path = built_in.get(profile, Path(profile).expanduser())
    if not path.is_file():
        choices = ", ".join(built_in)
        raise FileNotFoundError(f"PROFILE={profile} is not one of {choices}, nor a YAML file.")
    try:
        sections = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML. Correct this: {error}") from error
    names = list(notebook_paths(root))
    for name, section in sections.items() if isinstance(sections, dict) else [(sections, None)]:
        if name not in names or not isinstance(section, dict):
            raise ValueError(
                f"{path}: {name!r} is not a notebook's name followed by its parameters, indented. "
                f"The names are {', '.join(names)}."
            )
        if misplaced := section.keys() & {*OWN_DATA, "run_name"}:
            raise ValueError(
                f"{path}: give {min(misplaced)!r} as a setting of make or the command, not here."
            )
    return path, sections


def _imports(notebook: Notebook) -> Iterator[str]:
    from IPython.core.inputtransformer2 import TransformerManager

    for cell in notebook["cells"]:
        if cell.get("cell_type") == "code":
            with suppress(SyntaxError):  # a cell that is not Python fails when it runs
                code = TransformerManager().transform_cell(cell["source"])
                yield from imported_modules(ast.parse(code))


def _tables_of(plan: Path, folders: RunFolders) -> list[Path]:
    from alzlearn.cohort.plan import read_plan

    try:
        paths = [_resolve(name) for name in read_plan(plan).tables or ()]
    except (ValueError, OSError):
        return []  # what is wrong with a plan, its notebook says
    for path in paths:
        folders.check_input("tables", path)
    return paths


def _resolve(path: str, start: Path = Path()) -> Path:
    return (start / Path(path).expanduser()).resolve()


def _state_of_input(path: Path) -> object:
    """Something that changes whenever this file, or a file in this folder, does."""
    if path.is_file():
        return file_digest(path)
    files = [Path(top, name) for top, _, names in os.walk(path, followlinks=True) for name in names]
    return [(str(file), _state_of_file(file)) for file in sorted(filter(Path.is_file, files))]


def _state_of_file(path: Path) -> object:
    if path.suffix.lower() in _TABLES:
        return file_digest(path)
    # Scans are too many to read at each start. Unlike mtime, ctime cannot be set back.
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
