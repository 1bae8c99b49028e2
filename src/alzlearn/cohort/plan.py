"""A study's plan: what each column of its tables is. What it states is never second-guessed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

import numpy as np
import yaml

from alzlearn.compute.files import write_text
from alzlearn.userdata.tables.cells import by_plain_name, plain

# Names as a list, or as the text of a setting, such as "age, years of school".
Names = Sequence[str] | str
ALL = "all"
# What `cluster` is called where the visit is part of the subject's name, and the part to cut off.
STEMS = {
    "subject without its ending": r"[-_. /](?:ses|visit)?[-_ ]?[^-_. /]+$|(?<=\d)[^\W\d]+\d*$",
    "subject up to its first number": r"(?<=\d)\D.*",
    "subject without its start": r"^[^-_. /]+[-_. /]",
}
_HEAD = """\
# What each column is. Edit this file, and pass it back with: alzlearn analyse plan.yml
# A key that you delete is guessed again. `unused` only says why a column has no role.
"""
_NOTHING = ("", "none", "null", "~")


@dataclass(frozen=True, eq=False)
class Plan(Mapping[str, Any]):
    """The keys of plan.yml, which docs/your-cohort.md explains. None leaves a key to be guessed.

    It is also a mapping of the keys that it states.

    >>> dict(Plan().stating(outcome="dem", compare=[1, [0, 2]], cluster=False))
    {'outcome': 'dem', 'compare': ['1', ['0', '2']], 'cluster': ''}
    """

    title: str | None = None
    tables: Sequence[str] | None = None
    subject: str | None = None
    outcome: str | None = None
    compare: Sequence[Names] | str | None = None
    time: str | None = None
    horizon: float | None = None
    cluster: str | None = None
    covariates: Names | None = None
    categories: Names | None = None
    features: Mapping[str, Names] | Names | None = field(default=None, repr=False)
    keep_columns: Names | None = None
    drop_columns: Names | None = None
    unused: Mapping[str, str] | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[str]:
        return (each.name for each in fields(self) if getattr(self, each.name) is not None)

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __getitem__(self, key: str) -> Any:
        if key not in list(self):
            raise KeyError(key)
        return getattr(self, key)

    def stating(self, **roles: Any) -> Self:
        """This plan with more keys, as a user typed them. None states nothing."""
        keys = [each.name for each in fields(self)]
        for key in roles.keys() - keys:
            close = get_close_matches(key, keys, n=1)
            remedy = f"Did you mean '{close[0]}'?" if close else f"Use: {', '.join(keys)}."
            raise ValueError(f"A plan has no key '{key}'. {remedy}")
        stated = {key: _checked(key, value) for key, value in roles.items() if value is not None}
        return replace(self, **stated)

    @property
    def blocks(self) -> dict[str, Names]:
        """The features by block. A plain list is the one block "all"."""
        if isinstance(self.features, Mapping):
            return dict(self.features)
        return {ALL: self.features or []}

    def write(self, path: Path) -> None:
        """Save the plan. Its tables are named by their full paths, so that it can be moved."""
        text, form = _HEAD, {"sort_keys": False, "allow_unicode": True, "width": 100}
        for key, value in self.items():
            # None writes each list on one line, and False writes everything in blocks.
            style = None if key != "unused" and isinstance(value, list | dict) else False
            text += yaml.safe_dump({key: value}, default_flow_style=style, **form)  # type: ignore[call-overload]
        write_text(path, text)


def read_plan(path: Path) -> Plan:
    """Read a plan.yml. Its tables' paths start from the file's own folder."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no plan {path}. Check the path.")
    try:
        # This loader leaves all as text, where others would read the label `no` as false.
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)
        if not isinstance(content, dict):
            raise ValueError("Write one key a line, as in 'outcome: diagnosis'.")
        plan = Plan().stating(**content)
    except yaml.YAMLError as error:
        raise ValueError(
            f'{path} is not valid YAML. Put a name that starts with * in quotes, as in "*_volume", '
            f"or correct this: {error}"
        ) from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    tables = [str(path.parent / Path(name).expanduser()) for name in plan.tables or ()]
    return replace(plan, tables=tables or None)


def named_columns(columns: Iterable[str], key: str, names: Names, where: str) -> list[str]:
    """The columns that a plan's key names, whatever their case. `*` stands for any characters.

    >>> named_columns(["Age", "lh_area", "rh_area"], "features", "*_area age", "The table")
    ['lh_area', 'rh_area', 'Age']
    """
    known = dict.fromkeys(columns)
    spellings, found = by_plain_name(known), []
    for name in as_list(names, known):
        if name in known:
            matches = [name]
        elif "*" in name:
            pattern = re.compile(".*".join(map(re.escape, name.split("*"))), re.IGNORECASE)
            matches = list(filter(pattern.fullmatch, known))
        else:
            matches = [spellings[plain(name)]] if plain(name) in spellings else []
        if not matches:
            close = get_close_matches(name, known, n=3)
            hint = f"Did you mean {' or '.join(close)}?" if close else "Check its header."
            raise ValueError(f"{where} has no column '{name}', which `{key}` names. {hint}")
        found += matches
    return list(dict.fromkeys(found))


def as_list(names: Names, known: Iterable[str]) -> list[str]:
    if not isinstance(names, str):
        return list(names)
    return [] if names.strip().lower() in _NOTHING else split_names(names, known)


def split_names(text: str, known: Iterable[str] = ()) -> list[str]:
    """Split a setting at its commas or, if it has none, at its spaces.

    Words in a row that spell one of the `known` names stay together.

    >>> split_names("age, years of school")
    ['age', 'years of school']
    >>> split_names("mild AD control", known=["mild AD", "AD", "control"])
    ['mild AD', 'control']
    """
    spaced = {name.casefold() for name in known}
    if "," in text and text.strip().casefold() not in spaced:
        return [name for part in text.split(",") if (name := part.strip(" \"'"))]
    words = ["".join(parts) for parts in re.findall(r'"([^"]+)"|\'([^\']+)\'|(\S+)', text)]
    names = []
    while words:
        fitting = (n for n in range(len(words), 1, -1) if " ".join(words[:n]).casefold() in spaced)
        length = next(fitting, 1)
        names.append(" ".join(words[:length]))
        words = words[length:]
    return names


def _checked(key: str, value: Any) -> Any:
    value = "" if value is False and key in ("cluster", "time") else _as_text(value)
    if key == "horizon":
        if not (isinstance(value, str) and re.fullmatch(r"\d*\.?\d+", value) and float(value) > 0):
            raise ValueError(
                f"`horizon` is {value!r}. Give a number above 0, in the unit of `time`."
            )
        return float(value)
    if key in ("title", "subject", "outcome", "time", "cluster"):
        if not isinstance(value, str):
            raise ValueError(f"`{key}` is {value!r}. Give one name.")
        return "" if value.lower() in _NOTHING else value
    if key == "unused" or (key == "features" and isinstance(value, dict)):
        parts = list(value.values()) if isinstance(value, dict) else []
    else:
        parts = value if key == "compare" and isinstance(value, list) else [value]
    for part in parts:
        if isinstance(part, dict) or not all(isinstance(name, str) for name in part):
            raise ValueError(f"`{key}` is {value!r}. Give a list of names, as in [first, second].")
    return [value] if key == "tables" and isinstance(value, str) else value


def _as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(name): _as_text(each) for name, each in value.items()}
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_as_text(each) for each in value]
    return str(value.item() if isinstance(value, np.generic) else value)
