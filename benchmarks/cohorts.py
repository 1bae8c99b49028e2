"""Simulated tables as researchers keep them, with and without an effect of the disease."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from alzlearn.datasets import simulate_confounded

# From a seed, and whether there is an effect, to a table and the keys of its plan.
Kind = Callable[[int, bool], tuple[pd.DataFrame, dict]]
GAP_OF_AUC_70 = 0.742


def volumes(seed: int, effect: bool, missing_ages: float = 0.0, **kind: float) -> tuple:
    """`simulate_confounded`, whose patients are older and come from other sites."""
    table = simulate_confounded(seed, effect=float(effect), **kind).to_table()
    blank = np.random.default_rng(seed).random(len(table)) < missing_ages
    return table.assign(age=table["age"].mask(blank)), {}


def markers(
    seed: int,
    effect: bool,
    n: int = 160,
    p: int = 90,
    changed: int = 8,
    gap: float = 0.5,
    skewed: bool = False,
    confounded: bool = True,
) -> tuple:
    """Independent markers, some of which the disease moves by `gap` SDs of their noise."""
    rng = np.random.default_rng(seed)
    age, male, site = rng.normal(72, 7, n), rng.random(n) < 0.5, rng.integers(3, size=n)
    risk = confounded * ((age - 72) / 7 + 0.6 * (site - 1) - 0.4 * male) + rng.logistic(size=n)
    ill = risk > np.median(risk)
    values = rng.standard_normal((n, p)) + rng.normal(0, 0.3, (3, p))[site]
    values += np.outer((age - 72) / 7, rng.uniform(0, 0.6, p))
    values[:, :changed] += effect * gap * ill[:, None]
    values = np.exp(1.5 * values) if skewed else 10 + values
    who = {
        "subject": [f"s{number:05}" for number in range(n)],
        "group": np.where(ill, "AD", "HC"),
        "age": age.round(1),
        "sex": np.where(male, "M", "F"),
        "site": [f"site {number}" for number in site],
    }
    features = pd.DataFrame(values, columns=[f"mri_v{number}" for number in range(p)])
    return pd.DataFrame(who).join(features), {}


def confounded_by(name: str, form: str, seed: int, effect: bool) -> tuple:
    """A column that goes with the group. All but a `leak` also move the features."""
    table = markers(seed, effect, p=12, changed=4, gap=1.0, confounded=False)[0]
    table = table.drop(columns=["age", "sex", "site"])
    rng, ill = np.random.default_rng([seed, 1]), table["group"] == "AD"
    level = rng.standard_normal(len(table)) + 1.2 * ill - 0.6
    codes = np.digitize(level, [-1, -0.5, 0, 0.5, 1])
    column, shift = {
        "quantity": ((72 + 7 * level).round(1), 0.6 * level),
        "head size": ((1.5e6 - 1.3e5 * level).round(), -0.6 * level),
        "two values": (np.where(level > 0, 3.0, 1.5), 1.0 * (level > 0)),
        "text": (np.where(level > 0, "Siemens", "GE"), 1.0 * (level > 0)),
        "codes": (np.array([4, 1, 6, 2, 5, 3])[codes], 0.4 * codes),
        "leak": ((30 - 9 * level).round(1), 0 * level),
    }[form]
    features = table.filter(like="mri_v")
    table[features.columns] = features.add(shift, axis=0)
    table.insert(2, name, column)
    return table, {}


def two_confounds(seed: int, effect: bool) -> tuple:
    table = markers(seed, effect, p=30, gap=1.0)[0]
    return table.rename(columns={"age": "Alter", "sex": "Geschlecht", "site": "Zentrum"}), {}


def many_columns(seed: int, effect: bool) -> tuple:
    """A clean table with the columns that go with a diagnosis in most cohorts."""
    table = markers(seed, effect, gap=0.4)[0]
    rng, ill = np.random.default_rng([seed, 1]), 1 * (table["group"] == "AD")
    more = {
        "education": rng.poisson(14 - 2 * ill),
        "APOE4": rng.binomial(2, 0.15 + 0.25 * ill),
        "MMSE": 30 - rng.poisson(1 + 7 * ill),
        "BMI": rng.normal(27 - 1.5 * ill, 4).round(1),
        "smoker": rng.choice(["yes", "no"], len(ill)),
    }
    return table.assign(**more), {}


def repeated(naming: str, n_rows: int, seed: int, effect: bool) -> tuple:
    """Several alike rows for each family or person."""
    table = markers(seed, effect, n=200 // n_rows + 20, p=12, changed=4, gap=1.0)[0]
    table = table.loc[table.index.repeat(n_rows)].reset_index(drop=True)
    rng, features = np.random.default_rng([seed, 1]), table.filter(like="mri_v")
    table[features.columns] = features + 0.4 * rng.standard_normal(features.shape)
    if naming == "visits":
        table["subject"] += [f"_{row % n_rows + 1}" for row in table.index]
    else:
        table.insert(2, naming, table["subject"].str.replace("s", "F"))
        table["subject"] = [f"t{row}" for row in table.index]
    return table, {}


def missing_panel(share_ill: float, seed: int, effect: bool) -> tuple:
    """Skewed assays, of which the controls mostly lack half."""
    table = markers(seed, effect, n=300, p=12, changed=4, skewed=True, gap=1.0)[0]
    rng, ill = np.random.default_rng([seed, 1]), table["group"] == "AD"
    lacking = rng.random(len(table)) < np.where(ill, 0.05, 0.7)
    table.loc[lacking, [f"mri_v{number}" for number in range(0, 12, 2)]] = np.nan
    return table[~ill | (rng.random(len(table)) < share_ill / (1 - share_ill))], {}


def _severity(seed: int, effect: bool, n_visits: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
    table = markers(seed, False, p=30)[0].drop(columns="group")
    rng, features = np.random.default_rng([seed, 1]), table.filter(like="mri_v")
    own = rng.standard_normal(len(table))
    table[features.columns[:6]] += 0.45 * effect * own[:, None]
    site, decades = table["site"].str[-1].astype(int), (table["age"] - 72) / 10
    severity = own + decades * (1 + 0.5 * (site - 1)) + 0.4 * site
    rows = table.index.repeat(n_visits)
    table, severity = table.loc[rows].reset_index(drop=True), severity[rows].to_numpy()
    if n_visits > 1:
        table[features.columns] += 0.4 * rng.standard_normal((len(rows), features.shape[1]))
        severity = severity + 0.4 * rng.standard_normal(len(rows))
    return table, severity


def score(n_visits: int, seed: int, effect: bool) -> tuple:
    """A skewed score with a ceiling."""
    table, severity = _severity(seed, effect, n_visits)
    return table.assign(MMSE=np.round(30 * expit(3 - severity))), {"outcome": "MMSE"}


def times(seed: int, effect: bool) -> tuple:
    """Times to conversion, of which about half are cut short, sooner at one site."""
    table, severity = _severity(seed, effect)
    rng = np.random.default_rng([seed, 2])
    event = rng.exponential(60 * np.exp(-severity))
    last = rng.uniform(6, np.where(table["site"] == "site 0", 36, 96))
    table = table.assign(converted=1 * (event < last), months=np.minimum(event, last).round())
    return table, {"outcome": "converted", "time": "months"}


def of_auc_70(n: int, p: int, changed: int, seed: int, effect: bool = True) -> tuple:
    """The best possible rule on the features has an AUC of 70%."""
    gap = GAP_OF_AUC_70 / np.sqrt(changed)
    return markers(seed, effect, n, p, changed, gap, confounded=False)


KINDS: dict[str, Kind] = {
    "usual": volumes,
    "curved": partial(volumes, curvature=1.5),
    "uneven_sites": partial(volumes, site_scatter=0.5, site_slopes=0.8),
    "many_sites": partial(volumes, n_sites=40),
    "unbalanced": partial(volumes, n_patients=30, n_controls=180),
    "missing_ages": partial(volumes, missing_ages=0.3),
    "large": partial(volumes, n_patients=500, n_controls=500, curvature=1.5, site_slopes=0.8),
    "small": partial(volumes, n_patients=25, n_controls=25),
    "45_of_90": partial(markers, n=80, changed=45, gap=0.27),
    "8_of_90": markers,
    "1_of_90": partial(markers, changed=1, gap=1.05),
    "1_of_1000": partial(markers, p=1000, changed=1, gap=1.1),
    "log_normal": partial(markers, skewed=True),
    "mri_field_strength": partial(confounded_by, "mri_field_strength", "two values"),
    "MRI_age": partial(confounded_by, "MRI_age", "quantity"),
    "Age_at_LP": partial(confounded_by, "Age_at_LP", "quantity"),
    "Scanner": partial(confounded_by, "Scanner", "text"),
    "eTIV": partial(confounded_by, "eTIV", "head size"),
    "time_to_event": partial(confounded_by, "time_to_event", "leak"),
    "csf_complete": partial(confounded_by, "csf_complete", "two values"),
    "unknown_quantity": partial(confounded_by, "leeftijd", "quantity"),
    "unknown_codes": partial(confounded_by, "ziekenhuis", "codes"),
    "unknown_id": partial(confounded_by, "machine_id", "codes"),
    "unknown_prefixed": partial(confounded_by, "mri_coil", "two values"),
    "unknown_leak": partial(confounded_by, "overleving", "leak"),
    "two_unknown": two_confounds,
    "many_columns": many_columns,
    "twins": partial(repeated, "family_id", 2),
    "unknown_twins": partial(repeated, "gezin", 2),
    "visits": partial(repeated, "visits", 4),
    "missing_panel": partial(missing_panel, 0.5),
    "missing_panel_few_ill": partial(missing_panel, 0.15),
    "score": partial(score, 1),
    "score_over_visits": partial(score, 3),
    "time": times,
}
# By subjects, features, and how many of those share the difference.
OF_AUC_70 = [(50, 12, 1), (50, 12, 12), (100, 12, 12), (100, 90, 1), (160, 12, 12), (160, 90, 1),
             (160, 90, 90), (300, 90, 90)]  # fmt: skip
