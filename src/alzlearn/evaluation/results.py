"""Outcomes as the rows of results.csv and differences.csv."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from alzlearn.evaluation.intervals import METRICS, score_interval
from alzlearn.evaluation.procedure import Outcome
from alzlearn.evaluation.protocols import Split

NAMES = ["dataset", "data_kind", "task", "protocol", "method", "variant", "setting"]
SIZES = ["n_labelled", "n_unlabelled", "n_test"]
ESTIMATE = ["value", "ci_low", "ci_high"]
SCORE_COLUMNS = [*NAMES, *SIZES, "metric", *ESTIMATE]
DIFFERENCE_COLUMNS = [*NAMES, "versus_method", "versus_variant", "metric", *ESTIMATE]


def names(outcome: Outcome) -> tuple[str, ...]:
    """The values of NAMES, which identify an outcome."""
    experiment, method = outcome.experiment, outcome.method
    data = (experiment.task.dataset, experiment.task.data_kind, experiment.task.name)
    return (*data, experiment.protocol, method.name, method.variant, outcome.setting)


def mean_sizes(splits: Sequence[Split], sees_unlabelled: bool = False) -> dict[str, int]:
    """The values of SIZES. Unlabelled rows count only for a method that sees them."""
    labelled, unlabelled, test = map(round, np.mean([list(map(len, s)) for s in splits], axis=0))
    return dict(zip(SIZES, (labelled, unlabelled * sees_unlabelled, test), strict=True))


def scores(outcomes: Iterable[Outcome]) -> pd.DataFrame:
    """Score outcomes, with a 95% interval for each score.

    Parameters
    ----------
    outcomes : iterable of Outcome
        As `evaluate` returns them.

    Returns
    -------
    DataFrame
        One row for each outcome and metric, with the columns of results.csv but `notebook`.
        `value`, `ci_low` and `ci_high` are fractions. Beyond two classes there is only accuracy.

    Examples
    --------
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from alzlearn.datasets import load_csf
    >>> from alzlearn.evaluation import Method, cohort_task, evaluate, repeated_folds
    >>> task = cohort_task(load_csf(), "impaired vs HC")
    >>> folds = repeated_folds(task, 0, n_folds=5, n_repeats=1)
    >>> table = scores(evaluate([folds], [Method("Bayes", "default", GaussianNB())]))
    >>> table["metric"].tolist()
    ['accuracy', 'balanced_accuracy', 'sensitivity', 'specificity', 'auc']
    """
    rows = []
    for outcome in outcomes:
        sizes = mean_sizes(outcome.experiment.splits, outcome.method.sees_unlabelled)
        for metric in _metrics(outcome):
            estimate = score_interval(outcome, metric)
            rows.append((*names(outcome), *sizes.values(), metric, *estimate))
    return pd.DataFrame(rows, columns=SCORE_COLUMNS).round(6)


def differences(outcomes: Sequence[Outcome], pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """Paired differences, first minus second, wherever both methods of a pair of labels ran."""
    found = {(each.experiment, each.setting, each.method.label): each for each in outcomes}
    pairs, rows = list(pairs), []
    for (experiment, setting, label), first in found.items():
        for versus in (second for own, second in pairs if own == label):
            if second := found.get((experiment, setting, versus)):
                head = (*names(first), second.method.name, second.method.variant)
                for metric in _metrics(first):
                    rows.append((*head, metric, *score_interval(first, metric, second)))
    return pd.DataFrame(rows, columns=DIFFERENCE_COLUMNS).round(6)


def select(table: pd.DataFrame, /, **wanted: str | Sequence[str]) -> pd.DataFrame:
    """The rows whose named columns hold the given value, or one of the given values."""
    kept = np.ones(len(table), dtype=bool)
    for column, values in wanted.items():
        kept &= table[column].isin([values] if isinstance(values, str) else values).to_numpy()
    return table[kept]


def pick_metrics(table: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """The rows of these metrics, in that order, where "error" is one minus the accuracy."""
    right = select(table, metric="accuracy")
    wrong = right.assign(
        metric="error",
        value=1 - right["value"],
        ci_low=1 - right["ci_high"],
        ci_high=1 - right["ci_low"],
    )
    return pd.concat([wrong if name == "error" else select(table, metric=name) for name in metrics])


def mean_over_sets(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean score over independent data sets, whose margins add as variances do."""
    margins = rows.assign(
        below=(rows["value"] - rows["ci_low"]) ** 2, above=(rows["ci_high"] - rows["value"]) ** 2
    )
    groups = margins.groupby(["method", "variant"], sort=False)
    mean, n_sets = groups["value"].mean(), groups.size()
    low, high = (np.sqrt(groups[side].sum()) / n_sets for side in ("below", "above"))
    return pd.DataFrame({"value": mean, "ci_low": mean - low, "ci_high": mean + high})


def _metrics(outcome: Outcome) -> Sequence[str]:
    return METRICS if outcome.experiment.task.y.max() == 1 else ["accuracy"]
