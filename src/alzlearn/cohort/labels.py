"""A user's labels: in their own words, as the papers' groups, and as the two that are compared."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher

import pandas as pd

from alzlearn.cohort.names import covariate_kind
from alzlearn.cohort.plan import split_names
from alzlearn.datasets.cohort import GROUP_OF, SEX_OF
from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.joined import JoinedTable

GROUP_COLUMNS = ("group", "diagnosis", "dx", "label", "class", "research_group", "diagnosis_bl",
                 "dx_bl", "diagnosis_sc")  # fmt: skip
MAX_LABELS = 30
_UNLABELLED = r"|\?+|unlabell?ed|unknown|missing|-(?:1|4|9+)"
_NUMERIC = r"[+-]?\d+(?:\.\d+)?"
_CONTROL = re.compile(
    r"0|no|n|none|false|h|c|cu|ct|ctl|ctr|ctrl|con|scc|scd|sci|stable|censored|alive|non.*|neg.*"
    r"|.*(control|healthy|normal|unimpaired|negative|-)s?"
)
_PATIENT = re.compile(
    r"1|yes|y|true|p|pat|patients?|cases?|impaired|convert\w*|pos.*|.*(positive|\+)"
)
_STAGES = {"HC": 0, "MCI.NC": 2, "MCI": 3, "MCI.C": 4, "AD": 5}
_USUAL_PAIRS = (("AD", "HC"), ("MCI", "HC"), ("MCI.C", "MCI.NC"))
_SAME = {"1": "true", "0": "false", "true": "1", "false": "0"}
_AS_CODE = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def label_key(label: str) -> str:
    """What is left of a label without case, spaces and idle punctuation. Signs are kept.

    >>> [label_key(label) for label in ("MCI-nc", "Alzheimer's", "AD+", "AD -", "1.0", "CDR 0.5")]
    ['mcinc', 'alzheimers', 'ad+', 'ad-', '1', 'cdr0.5']
    """
    key = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", label).casefold())
    key = re.sub(r"(?<=\d),(?=\d)", ".", key)
    key = re.sub(r"(?<=\w)-(?=[^\W\d])|(?<=\w) - (?=\w)|(?<=\d)\.0+$|\.(?!\d)", "", key)
    return re.sub("[\\s_,;:'\"\u2019()\\[\\]]", "", key)


def loose_keys(cells: pd.Series, column: str = "") -> pd.Series:
    """Cells without what a spreadsheet changes: `01`, `1` and `1.0` are one, as `F` and `f` are."""
    same = _AS_CODE | (SEX_OF if covariate_kind(column) == "sex" else {})
    distinct = cells.dropna().unique()
    keys = (re.sub(r"^(sub-?)?0*(?=\d)", "", label_key(str(cell))) for cell in distinct)
    spelt = dict(zip(distinct, (same.get(key, key) for key in keys), strict=True))
    return cells.map(spelt).astype(object)


def as_category(column: pd.Series) -> pd.Series:
    """Cells as categories. `York` and `YORK` are one, as are `1.0` and `1`, or `female` and `F`.

    >>> as_category(pd.Series(["York", "YORK", "1.0", "1"], name="site")).tolist()
    ['York', 'York', '1', '1']
    """
    spellings: dict[str, str] = {}
    levels = {}
    for cell in column.dropna().unique():
        text = str(cell).strip().removesuffix(".0")
        if covariate_kind(str(column.name)) == "sex":
            text = SEX_OF.get(text.casefold(), text)
        levels[cell] = spellings.setdefault(text.casefold().rstrip("."), text)
    return column.map(levels).astype("category")


def read_labels(table: JoinedTable, column: str) -> pd.Series:
    """Each row's label, or NaN. Spellings that differ only in case or spacing are one."""
    cells = table.frame[column].map(lambda cell: str(cell).removesuffix(".0"), na_action="ignore")
    cells = cells.astype(object).fillna("")
    keys = cells.map({cell: label_key(cell) for cell in set(cells)})
    labelled = ~keys.str.fullmatch(_UNLABELLED)
    if set(keys) - {""} in ({"-1", "1"}, {"-1", "+1"}):
        problem = "marks an unlabelled row, which leaves one class. Give both classes names."
        table.refuse(column, keys == "-1", problem)
    _refuse_slips(table, column, cells.where(labelled, ""), keys.where(labelled, ""))
    commonest = {label_key(cell): cell for cell in cells[labelled].value_counts().index[::-1]}
    return keys.map(commonest).astype(object)


def compared_labels(
    labels: pd.Series, compare: Sequence[Sequence[str] | str] | str | None, fewest: int = 1
) -> dict[str, list[str]]:
    """The two groups that `compare` names, the positive one first, each with its labels.

    Without `compare` they are the only two labels, or else the first of the papers' pairs that has
    `fewest` subjects on each side.

    >>> labels = pd.Series(["CN", "FTD", "AD", "SMC"])
    >>> compared_labels(labels, "ftd HC")
    {'FTD': ['FTD'], 'HC': ['CN', 'SMC']}
    """
    counts = labels.value_counts()
    present, typed = list(counts.index), isinstance(compare, str)
    found = listed((f"{label} ({n})" for label, n in counts.items()), MAX_LABELS) or "all empty"
    remedy = 'Name two, the positive class first, as in COMPARE="FTD AD".'
    names = split_names(compare, present) if isinstance(compare, str) else list(compare or [])
    if typed and len(names) == 3 and str(names[1]).lower() in ("vs", "vs.", "versus"):
        del names[1]
    if not names and len(present) == 2:
        names = _patients_first(present)
        if not names:
            raise ValueError(f"the labels {found} do not say who the patients are. {remedy}")
    elif not names:
        sizes = {
            pair: min(counts[_named(n, present, True)].sum() for n in pair) for pair in _USUAL_PAIRS
        }
        names, typed = list(next((p for p in sizes if sizes[p] >= fewest), _USUAL_PAIRS[0])), True

    sides = [[name] if isinstance(name, str) else list(name) for name in names]
    parts = [[_named(name, present, typed) for name in side] for side in sides]
    groups = [sorted({label for part in side for label in part}) for side in parts]
    if len(groups) == 2 and groups[0] != groups[1] and typed:
        # Of "pMCI MCI", the wider class is what is left of it.
        narrow, wide = sorted(groups, key=len)
        wide[:] = [label for label in wide if label not in narrow]
    complete = all(groups) and all(part for side in parts for part in side)
    if len(groups) != 2 or not complete or set(groups[0]) & set(groups[1]):
        wanted = " with ".join(" + ".join(side) for side in sides)
        raise ValueError(f"cannot compare {wanted}: the labels are {found}. {remedy}")
    return {
        group[0] if len(group) == 1 else " + ".join(side): group
        for side, group in zip(sides, groups, strict=True)
    }


def in_a_sentence(groups: list[str], outcome: str, kind: str) -> list[str]:
    """The groups' names for a sentence, where a label such as 1 or yes needs its column's.

    >>> in_a_sentence(["1", "0"], "dx", "groups"), in_a_sentence(["1", "0"], "dx", "time")
    (['dx = 1', 'dx = 0'], ['dx', 'no dx'])
    """
    is_true = [name.lower() in ("1", "yes", "true") for name in groups]
    if kind == "time" and is_true[0]:
        return [outcome, f"no {outcome}"]
    if kind != "score" and (any(is_true) or any(name[0].isdigit() for name in groups)):
        return [f"{outcome} = {name}" for name in groups]
    return groups


def _named(name: str, present: list[str], pool: bool) -> list[str]:
    """The labels that a name means. With `pool`, HC means all its spellings, and MCI its kinds."""
    key = label_key(name)
    exact = [label for label in present if label_key(label) == key]
    exact = exact or [label for label in present if label_key(label) == _SAME.get(key)]
    group = GROUP_OF.get(key, "")
    is_the_groups_name = key == label_key(group)  # EMCI means only itself
    if (is_the_groups_name and (pool or not exact)) or (group in ("HC", "AD") and not exact):
        kinds = ("MCI", "MCI.C", "MCI.NC") if group == "MCI" else (group,)
        return [label for label in present if GROUP_OF.get(label_key(label)) in kinds]
    return exact


def _patients_first(pair: list[str]) -> list:
    """Two labels with the patients' first, or none if the labels do not tell."""
    keys = [label_key(label) for label in pair]
    stages = [_STAGES.get(GROUP_OF.get(key, "")) for key in keys]
    is_control = [s == 0 or bool(_CONTROL.fullmatch(k)) for s, k in zip(stages, keys, strict=True)]
    if all(re.fullmatch(_NUMERIC, key) for key in keys) and set(keys) != {"0", "1"}:
        return []  # 1 and 2 are used both ways round
    ranks: list[int]
    if is_control[0] != is_control[1]:
        ranks = [not each for each in is_control]
    elif stages[0] is not None and stages[1] is not None:
        ranks = [stages[0], stages[1]]
    else:
        ranks = [bool(_PATIENT.fullmatch(key)) for key in keys]
    if ranks[0] == ranks[1]:
        return []
    return pair if ranks[0] > ranks[1] else pair[::-1]


def _refuse_slips(table: JoinedTable, column: str, cells: pd.Series, keys: pd.Series) -> None:
    remedy = "Correct it, or leave the cell empty if the subject is unlabelled."
    no_label = cells.str.contains(r"^[#=]|\?|[\x00-\x1f]|</\w+>|\*\*")
    table.refuse(column, no_label, f"is not a label. {remedy}")
    counts = keys[keys != ""].value_counts()
    if len(counts) > MAX_LABELS:
        raise ValueError(
            f"{table.name}, column '{column}' has {len(counts)} different labels, and the "
            f"limit is {MAX_LABELS}. Name the column that holds the diagnoses 'group'."
        )
    numeric = keys.str.fullmatch(_NUMERIC)
    if not numeric[keys != ""].all():
        table.refuse(column, numeric, f"is a number, where other labels are words. {remedy}")
    for rare in counts.index[counts <= 2].difference(list(GROUP_OF)):
        for usual in counts.index[counts >= 3 * counts[rare]]:
            if _is_slip(rare, usual):
                table.refuse(
                    column,
                    keys == rare,
                    f"looks like a slip for '{cells[keys == usual].iloc[0]}'. Correct it or, if it "
                    "is a group of its own, give it a name that differs more.",
                )


def _is_slip(rare: str, usual: str) -> bool:
    if re.findall(r"[\d+<>-]", rare) != re.findall(r"[\d+<>-]", usual):
        return False  # stage 1 and stage 2, or AD+ and AD-
    alike = rare[0] == usual[0] and SequenceMatcher(None, rare, usual).ratio() >= 0.8
    return alike or sorted(rare) == sorted(usual)
