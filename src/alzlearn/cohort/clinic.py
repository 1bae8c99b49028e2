"""What predictions would be worth in a clinic, with 95% intervals that hold for a few patients.

Each function takes `rows` like `Study.held_out`: the outcome `y`, the fitted `line`, that line as
`expected`, for an event its `time`, and perhaps a `cluster`, whose rows count as one subject.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv, expit, stdtrit

from alzlearn.cohort.names import covariate_kind
from alzlearn.cohort.outcomes import METRIC_OF, Kind, Outcome, cox_likelihood, expected, measure
from alzlearn.evaluation.intervals import Estimate, Z

ESTIMATE = list(Estimate._fields)
UNKNOWN = Estimate(np.nan, np.nan, np.nan)
MOST_POINTS = 1000
RISK_GROUPS = ("low risk", "middle risk", "high risk")
# A few patients may agree by chance, so this many of the least telling kind join their variance.
_DOUBTERS = 2
_FLAT_PRIOR = np.array([100.0])


def discrimination(rows: pd.DataFrame, kind: Kind) -> Estimate:
    """The AUC, R² or concordance of all rows together. NaN if they cannot be compared.

    An AUC's interval is the exact one of a share that has DeLong's variance.

    >>> rows = pd.DataFrame({"y": [0, 0, 0, 1, 1, 1], "line": range(6)})
    >>> np.round(discrimination(rows, "groups"), 2).tolist()
    [1.0, 0.29, 1.0]
    """
    y, line, one = rows["y"].to_numpy(float), rows["line"].to_numpy(float), np.zeros(len(rows), int)
    if not y.any() or (kind != "time" and np.ptp(y) == 0):
        return UNKNOWN
    if kind == "score":
        return _r_squared(rows)
    with np.errstate(invalid="ignore"):
        (value,), pulls = measure(METRIC_OF[kind], _outcome(rows, kind), line, one)
    fewest = min(_size(rows[y == label]) for label in ((0, 1) if kind == "groups" else (1,)))
    # One over the size of a sample in which a share would vary as much.
    seen = _variance(rows, pulls) / (value * (1 - value)) if 0 < value < 1 else 1 / fewest
    size = (fewest - 1 + _DOUBTERS) / (fewest * seen + _DOUBTERS / fewest)
    return Estimate(*map(float, _exact(value, max(size, fewest))))


def performance(rows: pd.DataFrame, kind: Kind) -> dict[str, Estimate]:
    """The outcome's own metric. For groups, also the rates of naming the more probable one."""
    scores = {METRIC_OF[kind]: discrimination(rows, kind)}
    if kind == "groups":
        ill, well = (rows[rows["y"] == label] for label in (1, 0))
        scores["sensitivity"] = _share(ill, ill["expected"] > 0.5)
        scores["specificity"] = _share(well, well["expected"] <= 0.5)
    return scores


def roc_table(rows: pd.DataFrame) -> pd.DataFrame:
    """The `false_positive_rate` and `sensitivity` if an `expected` from `threshold` on is positive.

    `ci_low` and `ci_high` bound the sensitivity at that rate. They join the patients' own chance
    with that of where the controls put the threshold.
    """
    groups = pd.DataFrame({"well": rows["y"] == 0, "ill": rows["y"] == 1})
    counts = groups.groupby(rows["expected"].to_numpy()).sum()[::-1].cumsum()
    rate, found = np.r_[np.zeros((1, 2)), counts / counts.iloc[-1]].T
    table = pd.DataFrame({"false_positive_rate": rate, "sensitivity": found})
    table["threshold"] = np.r_[np.inf, counts.index]
    table = table.iloc[np.unique(np.linspace(0, len(table) - 1, MOST_POINTS).round().astype(int))]
    rate, found = table["false_positive_rate"].to_numpy(), table["sensitivity"].to_numpy()
    low, high = _band(rate, found, *(_size(rows[rows["y"] == label]) for label in (0, 1)))
    return table.assign(ci_low=low, ci_high=high, specificity=1 - rate).reset_index(drop=True)


def confusion_table(rows: pd.DataFrame, groups: Sequence[str]) -> pd.DataFrame:
    """Rows by their label and by the more probable group, the positive one first."""
    called = rows["expected"] > 0.5
    counts = [[((rows["y"] == y) & (called == c)).sum() for c in (1, 0)] for y in (1, 0)]
    index, columns = ([f"{word} {name}" for name in groups] for word in ("labelled", "predicted"))
    return pd.DataFrame(counts, index, columns).reset_index(names="label")


def at_sensitivity(
    rows: pd.DataFrame, sensitivity: float = 0.9, prevalence: float | None = None
) -> tuple[float, pd.DataFrame]:
    """The highest threshold that finds this share of the patients, and what it is worth.

    The rows are its `sensitivity`, `specificity`, and the predictive values `ppv` and `npv` at a
    prevalence, by default that of `rows`. The intervals allow for the threshold's own chance.
    """
    ill, well = (rows[rows["y"] == label] for label in (1, 0))
    prior = len(ill) / len(rows) if prevalence is None else prevalence
    if not (0 < sensitivity <= 1 and 0 < prior < 1):
        raise ValueError(
            f"The sensitivity is {sensitivity:g} and the prevalence {prior:g}. "
            "Give both as fractions, such as 0.9 and 0.2."
        )
    threshold = np.sort(ill["expected"])[-int(np.ceil(sensitivity * len(ill) - 1e-9))]
    # The ROC curve from its other end: the controls who are cleared, by the patients missed.
    cuts: np.ndarray = np.r_[np.unique(rows["expected"]), np.inf]
    missed, cleared = (np.searchsorted(np.sort(g["expected"]), cuts) / len(g) for g in (ill, well))
    at = np.searchsorted(cuts, threshold)
    band = _band(missed, cleared, _size(ill), _size(well), least_rate=1 - sensitivity)
    low, high = (end[at] for end in band)
    found, spared = _share(ill, ill["expected"] >= threshold), Estimate(cleared[at], low, high)
    with np.errstate(invalid="ignore"):
        ppv = _joined(lambda a, b: a * prior / (a * prior + (1 - b) * (1 - prior)), found, spared)
        npv = _joined(lambda a, b: 1 - (1 - a) / (1 - a + b * (1 / prior - 1)), found, spared)
    names = ["sensitivity", "specificity", "ppv", "npv"]
    return float(threshold), pd.DataFrame([found, spared, ppv, npv], names, ESTIMATE).clip(0, 1)


def decision_curve(rows: pd.DataFrame) -> pd.DataFrame:
    """The `net_benefit` of acting from each `threshold` on, and that of acting on `everyone`.

    It is the share of true positives, less that of false ones times the threshold's odds.
    """
    thresholds = np.arange(1, 100) / 100
    odds, size, ill = thresholds / (1 - thresholds), _size(rows), rows["y"].to_numpy() == 1
    called = rows["expected"].to_numpy() >= thresholds[:, None]
    true, false = (_exact((called & group).mean(axis=1), size) for group in (ill, ~ill))
    value = true.value - odds * false.value
    # A row that is a true positive is no false one, so the two errors add up a little.
    link = np.sqrt(true.value * false.value / ((1 - true.value) * (1 - false.value) + 1e-12))

    def error(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
        return np.sqrt(a**2 + (odds * b) ** 2 + 2 * link * a * odds * b)

    down = error(true.value - true.ci_low, false.ci_high - false.value)
    up = error(true.ci_high - true.value, false.value - false.ci_low)
    columns = {"net_benefit": value, "ci_low": value - down, "ci_high": value + up}
    everyone = ill.mean() - odds * (1 - ill.mean())
    return pd.DataFrame({"threshold": thresholds, **columns, "everyone": everyone})


def calibration(rows: pd.DataFrame, kind: Kind, horizon: float = 0) -> pd.DataFrame:
    """The `intercept` and `slope` of the outcome on the line, which are at best 0 and 1.

    The intercept is what the line must gain, at a slope of 1, to be right on average.
    """
    line, size = rows["line"].to_numpy(float), _size(rows)
    seen, reach = _observed(rows, kind, horizon), Z * np.sqrt(len(rows) / size)
    if kind == "score":
        intercept = _mean(rows.assign(y=rows["y"] - line))
    else:
        intercept = Estimate(*(_shift(kind, line, share) for share in seen))
    if kind == "groups" and 0 < seen.value < 1:
        chances = expit(line + intercept.value)
        intercept = _around(intercept.value, reach / np.sqrt(chances @ (1 - chances) + 1e-12))
    slope = UNKNOWN
    if np.ptp(line) > 0 and size > 2 and np.isfinite(discrimination(rows, kind).value):
        centred, outcome = line - line.mean(), _outcome(rows, kind)
        (weight,), level = outcome.regress(centred[:, None], _FLAT_PRIOR)
        fitted = weight * centred + level
        if kind == "time":
            information = cox_likelihood(outcome, centred[:, None])(np.array([weight]))[2].item()
        elif kind == "groups":
            spread = expit(fitted) * expit(-fitted) + 1e-300
            information = spread @ (centred - np.average(centred, weights=spread)) ** 2
        else:
            information = centred @ centred * (len(rows) - 2) / np.sum((outcome.y - fitted) ** 2)
            reach *= stdtrit(size - 2, 0.975) / Z
        slope = _around(weight, reach / np.sqrt(max(information, 1e-12)))
    return pd.DataFrame([intercept, slope], ["intercept", "slope"], ESTIMATE)


def calibration_bins(rows: pd.DataFrame, kind: Kind, horizon: float = 0) -> pd.DataFrame:
    """Bins of `n` rows, with their mean `predicted` and `observed` share, risk or score."""
    bins = _bins(rows["line"], int(np.clip(_size(rows) // 25, 2, 10)))
    found = [
        (part["expected"].mean(), *_observed(part, kind, horizon), len(part))
        for _, part in rows.groupby(bins)
    ]
    return pd.DataFrame(found, columns=["predicted", "observed", "ci_low", "ci_high", "n"])


def by_subgroup(rows: pd.DataFrame, kind: Kind, covariates: pd.DataFrame) -> pd.DataFrame:
    """Each `subgroup`'s `n` and scores, by the sex and the thirds of age among `covariates`."""
    found = []
    for name, values in covariates.set_axis(rows.index).items():
        what = covariate_kind(str(name))
        if what == "age" and values.dtype.kind in "fi":
            spans = values.groupby(_bins(values, 3))
            values = spans.transform(lambda ages: f"{ages.min():.0f} to {ages.max():.0f}")
        elif what != "sex":
            continue
        for level, part in rows.groupby(values, observed=True):
            subgroup, scores = f"{name} {level}".removesuffix(".0"), performance(part, kind)
            found += [(subgroup, len(part), metric, *each) for metric, each in scores.items()]
    return pd.DataFrame(found, columns=["subgroup", "n", "metric", *ESTIMATE])


def survival_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """For each `risk_group`, a third by the line, the Kaplan-Meier share free of the event.

    The columns are `time`, the number `at_risk`, `survival`, `ci_low` and `ci_high`.
    """
    curves = [
        _kaplan_meier(part, np.unique(np.r_[0, part["time"]])).assign(risk_group=RISK_GROUPS[third])
        for third, part in rows.groupby(_bins(rows["line"], len(RISK_GROUPS)))
    ]
    return pd.concat(curves, ignore_index=True)


def _kaplan_meier(rows: pd.DataFrame, times: np.ndarray) -> pd.DataFrame:
    """The interval is exact for as many subjects as would be at risk without censoring (Peto)."""
    from statsmodels.duration.survfunc import SurvfuncRight

    steps, shares = np.empty(0), np.ones(1)
    if rows["y"].any():
        curve = SurvfuncRight(rows["time"].to_numpy(float), rows["y"].to_numpy(float))
        steps, shares = curve.surv_times, np.r_[1, curve.surv_prob]
    before, after = (shares[np.searchsorted(steps, times, side)] for side in ("left", "right"))
    at_risk = len(rows) - np.searchsorted(np.sort(rows["time"]), times)
    size = np.where(before > 0, at_risk / np.maximum(before, 1e-12), len(rows))
    _, low, high = _exact(after, size * _size(rows) / len(rows))
    columns = {"at_risk": at_risk, "survival": after, "ci_low": low, "ci_high": high}
    return pd.DataFrame({"time": times, **columns})


def _observed(rows: pd.DataFrame, kind: Kind, horizon: float) -> Estimate:
    if kind != "time":
        return _share(rows, rows["y"]) if kind == "groups" else _mean(rows)
    at = _kaplan_meier(rows, np.array([horizon])).iloc[0]
    return Estimate(1 - at["survival"], 1 - at["ci_high"], 1 - at["ci_low"])


def _r_squared(rows: pd.DataFrame) -> Estimate:
    """The interval is that of the logarithm of the share that is left unexplained."""
    errors, spreads = (rows["y"] - rows["line"]) ** 2, (rows["y"] - rows["y"].mean()) ** 2
    left, size = errors.sum() / spreads.sum(), _size(rows)
    if size <= 3:
        return Estimate(1 - left, -np.inf, 1.0)
    pulls = errors / errors.sum() - spreads / spreads.sum()
    variance = _variance(rows, pulls) * size / (size - 3) + 2 * _DOUBTERS**2 / size**2
    reach = np.exp(stdtrit(size - 1, 0.975) * np.sqrt(variance))
    return Estimate(1 - left, 1 - left * reach, 1 - left / reach)


def _band(
    rate: np.ndarray, found: np.ndarray, n_rate: float, n_found: float, least_rate: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The bounds of `found` at each point of a rising curve of two independent shares.

    The upper bounds also hold at `least_rate`, which a few subjects' steps may not reach.
    """
    rates, own = _exact(rate, n_rate), _exact(found, n_found)
    least = np.r_[0, found][np.searchsorted(rates.ci_high, rate, "right")]
    most = np.r_[found, 1][np.searchsorted(rates.ci_low, np.maximum(rate, least_rate), "right")]
    low = found - np.hypot(found - own.ci_low, np.maximum(found - least, 0))
    high = found + np.hypot(own.ci_high - found, most - found)
    return low.clip(0, 1), high.clip(0, 1)


def _joined(rising: Callable[..., float], first: Estimate, second: Estimate) -> Estimate:
    """A function of two independent estimates, whose errors are squared and added."""
    value = rising(first.value, second.value)
    down, up = (
        np.hypot(rising(a, second.value) - value, rising(first.value, b) - value)
        for a, b in zip(first[1:], second[1:], strict=True)
    )
    return Estimate(value, value - np.nan_to_num(down, nan=1), value + np.nan_to_num(up, nan=1))


def _exact(share: Any, size: Any) -> Estimate:
    """Clopper and Pearson's interval."""
    hits, misses = share * size, (1 - share) * size
    low = np.where(hits > 1e-9, betaincinv(hits, misses + 1, 0.025), 0 * share)[()]
    high = np.where(misses > 1e-9, betaincinv(hits + 1, misses, 0.975), 0 * share + 1)[()]
    return Estimate(share, low, high)


def _share(rows: pd.DataFrame, hits: pd.Series) -> Estimate:
    return _exact(hits.mean(), _size(rows)) if len(rows) else UNKNOWN


def _mean(rows: pd.DataFrame) -> Estimate:
    size = _size(rows)
    return _around(rows["y"].mean(), stdtrit(size - 1, 0.975) * rows["y"].std() / np.sqrt(size))


def _around(value: float, reach: float) -> Estimate:
    return Estimate(value, value - reach, value + reach)


def _shift(kind: Kind, line: np.ndarray, share: float) -> float:
    """What the line must gain for its mean probability to be this share, by bisection."""
    if not 0 < share < 1:
        return np.inf if share > 0 else -np.inf
    shift = 0.0
    for step in 32 / 2.0 ** np.arange(36):
        shift += step if expected(kind, line + shift).mean() < share else -step
    return shift


def _size(rows: pd.DataFrame) -> float:
    """How many strangers the rows are worth, if a cluster's rows were all alike (Kish)."""
    if "cluster" not in rows or rows.empty:
        return len(rows)
    return len(rows) ** 2 / (rows["cluster"].value_counts() ** 2).sum()


def _variance(rows: pd.DataFrame, pulls: Any) -> float:
    clusters = pd.factorize(rows["cluster"])[0] if "cluster" in rows else np.arange(len(rows))
    return float(np.sum(np.bincount(clusters, pulls) ** 2))


def _bins(values: pd.Series, n_bins: int) -> np.ndarray:
    """Bins of about equal size, numbered from 0. Equal values stay together."""
    return ((values.rank().to_numpy() - 0.5) * n_bins // len(values)).astype(int)


def _outcome(rows: pd.DataFrame, kind: Kind) -> Outcome:
    y = rows["y"].to_numpy(float)
    return Outcome(kind, y, rows["time"].to_numpy(float) if kind == "time" else 0 * y)
