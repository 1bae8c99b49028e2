"""Trying the doubtful guesses the other way. One that changes the answer becomes a question."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtri

from alzlearn.cohort import guess, names
from alzlearn.cohort.labels import as_category
from alzlearn.cohort.outcomes import Outcome
from alzlearn.cohort.plan import Plan, named_columns
from alzlearn.cohort.residuals import Adjustment, orthonormal
from alzlearn.cohort.sample import Intake, Sample
from alzlearn.cohort.score_test import Evidence, outcome_model
from alzlearn.plots.words import in_a_list

MAY_CONFOUND = (names.BACKGROUND, names.SCORE, guess.TEXT, guess.CODES, guess.SMALL)
MAY_BE_MEASURED = (names.SCORE, guess.CODES, guess.SMALL)
# The z-scores from which a column goes with the outcome enough to be worth a trial.
LINKED, STANDS_OUT = 2.0, 2.5
MOST_TRIALS, MOST_CODES = 4, 30
# Any change moves a p-value a little. One that crosses the level by less than this factor
# is no reason to ask.
LEAST_CHANGE = 3
# The columns in doubt, the sample that takes them the other way, and words for that way.
Trial = tuple[list[str], Sample, str]


class Question(ValueError):
    """A guess would change the answer. `plan` is the draft for the user to confirm."""

    def __init__(self, message: str, plan: Plan | None = None) -> None:
        super().__init__(message)
        self.plan = plan


def check_guesses(intake: Intake, evidence: Evidence, test: Callable[[Sample], Evidence]) -> None:
    """Raise a Question if a role that was guessed, and not stated, decides whether it is a yes."""
    if evidence.obstacle:
        return
    trials = _against_a_yes if evidence.says_yes else _against_a_no
    for columns, other, other_way in trials(intake):
        found = test(other)
        slight = 1 / LEAST_CHANGE < found.p_value / evidence.p_value < LEAST_CHANGE
        if found.says_yes != evidence.says_yes and not slight:
            result = "no test is possible" if found.obstacle else f"p = {found.p_value:.2g}"
            raise Question(
                f"{intake.table.name}: the answer depends on a guess about "
                f"{in_a_list(repr(name) for name in columns)}. As guessed, p = "
                f"{evidence.p_value:.2g}. {other_way}, {result}. State which is right: name a "
                "measurement in KEEP_COLUMNS, a confound in COVARIATES, and anything else, such as "
                "what follows from the outcome, in DROP_COLUMNS. Or confirm the draft plan.",
                intake.plan,
            )


def _against_a_yes(intake: Intake) -> Iterator[Trial]:
    """A column that was set aside may be a confound, and so may a guessed feature."""
    stated, sample, frame, aside = intake.stated, intake.sample, intake.table.frame, []
    if stated.covariates is None:
        unused = intake.plan.unused or {}
        unnamed = [name for name in unused if unused[name] == guess.UNNAMED]
        aside = [name for name in unused if unused[name] in MAY_CONFOUND]
        # An identifier that many share may be that of a machine or a laboratory.
        labels = [name for name in unused if unused[name] in (names.IDENTIFIER, guess.COUNTER)]
        aside += [name for name in labels if 4 * frame[name].nunique() <= len(frame)]
        aside += [n for n in _unvouched(unnamed) if names.prefix(n) not in names.MODALITIES]
    if stated.categories is None:  # numbers that were taken for a quantity may be codes
        for name, values in sample.covariates.select_dtypes(float).items():
            is_known = names.covariate_kind(name) or names.reason_in_name(name)
            if not is_known and _may_be_codes(values):
                aside.append(name)
    odd, are_few = _odd_features(intake) if stated.features is None else ([], False)
    values = _as_covariates(intake, aside + odd)
    aside = _most_linked(sample, {name: values[name] for name in aside}, LINKED)
    odd = _most_linked(sample, {name: values[name] for name in odd}, STANDS_OUT)
    if aside and not odd:
        # A confound also moves the features. Adjusting for other risk factors only costs power.
        suspects = {name: values[name] for name in aside}
        if not any(_most_linked(s, suspects, STANDS_OUT) for s in _evidence_as_outcome(sample)):
            return

    trials = [[name] for name in (*odd, *aside)]
    # Two confounds can each keep a yes alive while the other is adjusted for.
    trials += [odd + aside] if are_few else [aside, *([name, *aside] for name in odd)]
    for columns in map(list, dict.fromkeys(tuple(each) for each in trials if each)):
        features = sample.features.drop(columns=columns, errors="ignore")
        if features.empty:
            continue
        adjusted = [name for name in columns if stated.covariates is None or name in aside]
        covariates = sample.covariates.assign(**{name: values[name] for name in adjusted})
        other = replace(sample, features=features, covariates=covariates)
        yield columns, other, "Adjusted for that" if adjusted else "Without that feature"


def _against_a_no(intake: Intake) -> Iterator[Trial]:
    """A column that was set aside may be the measurement that differs."""
    table, sample, unused = intake.table, intake.sample, intake.plan.unused or {}
    aside = [name for name in unused if unused[name] in MAY_BE_MEASURED and table.is_numeric(name)]
    if intake.stated.features is None and aside:
        values = table.frame.loc[sample.features.index, aside].apply(pd.to_numeric, errors="coerce")
        if linked := _most_linked(sample, dict(values.items()), STANDS_OUT):
            other = replace(sample, features=sample.features.join(values))
            yield linked, other, "With that as a feature"


def _odd_features(intake: Intake) -> tuple[list[str], bool]:
    """The features that nothing vouches for, and whether they are a few among many.

    A known name vouches for one, and so do siblings of the same stem or on the same scale.
    """
    table, sample, keep = intake.table, intake.sample, intake.stated.keep_columns or []
    columns = list(sample.features)
    kept = set(named_columns(table.frame, "keep_columns", keep, table.name))
    odd = [name for name in _unvouched(columns) if name not in kept]
    if odd:
        means, spreads = np.nanmean(sample.X, axis=0), np.nanstd(sample.X, axis=0)
        mean, spread = np.median(means), np.median(spreads)
        usual = (np.abs(means - mean) < spread) & (np.abs(np.log(spreads / spread)) < np.log(1.5))
        if usual.sum() > max(5, len(columns) / 2):
            alike = set(sample.features.columns[usual])
            odd = [n for n in odd if n not in alike or _may_be_codes(sample.features[n])]
    return odd, len(odd) <= MOST_TRIALS and 2 * len(odd) < len(columns)


def _unvouched(columns: list[str]) -> list[str]:
    pairs = zip(columns, names.have_siblings(columns), strict=True)
    return [name for name, siblings in pairs if not (siblings or names.is_measurement(name))]


def _may_be_codes(values: pd.Series) -> bool:
    known = values.dropna().to_numpy()
    n_codes = len(pd.unique(known))
    whole = n_codes <= guess.FEW_CODES or not (known % 1).any()
    return bool(whole and n_codes <= min(MOST_CODES, len(known) / 4))


def _as_covariates(intake: Intake, columns: list[str]) -> dict[str, pd.Series]:
    """Each column with no blank. One that cannot be a covariate is made constant."""
    table, features, found = intake.table, intake.sample.features, {}
    for name in columns:
        column = (features if name in features else table.frame)[name][features.index]
        if table.is_numeric(name):
            column = pd.to_numeric(column, errors="coerce")
            is_quantity = names.reason_in_name(name) in MAY_CONFOUND or not _may_be_codes(column)
            if is_quantity and column.nunique() > 1:
                found[name] = column.fillna(column.median())
                continue
        if column.nunique() > len(column) / 4:
            column = pd.Series("", column.index)
        found[name] = as_category(column.astype(object).fillna("unknown"))
    return found


def _most_linked(sample: Sample, columns: dict[str, pd.Series], least: float) -> list[str]:
    """The few columns that go most with what the covariates leave, from a z-score of `least`."""
    if not columns:
        return []
    residuals, links = outcome_model(sample)[1], {}
    for name, column in columns.items():
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        values = (pd.get_dummies(column) if is_category else column.to_frame()).to_numpy(float)
        given = sample.adjusted_for([]) if name in sample.covariates else sample
        axes = orthonormal(Adjustment.fit(values, given.codes, given.categorical)[1])[0]
        chi2 = np.sum((axes.T @ residuals) ** 2) / np.mean(residuals**2)
        if axes.size and (z := -ndtri(chdtrc(axes.shape[1], chi2) / 2)) >= least:
            links[name] = z
    return sorted(links, key=links.__getitem__, reverse=True)[:MOST_TRIALS]


def _evidence_as_outcome(sample: Sample) -> Iterator[Sample]:
    """Samples whose outcome is what gave the yes: all features, or the strongest.

    The true outcome joins the covariates, since it alone would link any of its causes to them.
    """
    features = Adjustment.fit(sample.X, sample.codes, sample.categorical)[1]
    weights, outcome = features.T @ outcome_model(sample)[1], sample.outcome
    known = pd.DataFrame(
        {"the outcome": outcome.y, "its time": outcome.time}, sample.features.index
    )
    covariates = sample.covariates.join(known.loc[:, known.nunique() > 1])
    for score in (features @ weights, features[:, np.abs(weights).argmax()]):
        yield replace(sample, covariates=covariates, outcome=Outcome("score", score, 0 * score))
