"""`analyse`: from a table and a plan to a study's answer, scores, model and report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from alzlearn.cohort import validation
from alzlearn.cohort.doubts import check_guesses
from alzlearn.cohort.labels import in_a_sentence
from alzlearn.cohort.learner import (
    ADJUSTED,
    COMBINED,
    COVARIATES_ALONE,
    FEATURES_ALONE,
    HEADLINE,
    UNADJUSTED,
    System,
    with_block,
)
from alzlearn.cohort.loading import OwnData, own_tables
from alzlearn.cohort.outcomes import METRIC_OF, expected
from alzlearn.cohort.plan import ALL, Plan, read_plan
from alzlearn.cohort.sample import take_in
from alzlearn.cohort.score_test import LEVEL, score_test
from alzlearn.compute.checks import check_count
from alzlearn.evaluation.intervals import METRICS, Estimate

if TYPE_CHECKING:
    from alzlearn.cohort.saved import SavedModel

# A "no" needs the adjusted score's interval to end below this. An AUC of 70% is useful, and a model
# that is learnt from a cohort falls short of the true one. The R² is that of the same gap.
USEFUL = {"auc": 0.67, "concordance": 0.67, "r2": 0.09}
# Where the test leans towards a yes, many weak features may be at work, and it must end lower.
LEANING, SLIGHT = 0.4, {"auc": 0.6, "concordance": 0.6, "r2": 0.03}
# In the sum of the outcome's variances given the covariates.
FEWEST_FOR_A_NO = 10


@dataclass(frozen=True)
class Effort:
    """How a study is computed. The fields are the arguments of `analyse` of the same names."""

    seed: int = 0
    n_folds: int = 5
    n_repeats: int = 2
    n_permutations: int = 999

    def __post_init__(self) -> None:
        check_count("seed", self.seed, least=0)
        check_count("n_folds", self.n_folds, least=3)
        check_count("n_repeats", self.n_repeats)
        check_count("n_permutations", self.n_permutations, least=round(1 / LEVEL) - 1)


def analyse(
    table: Any = None,
    plan: Mapping[str, Any] | str | Path | None = None,
    *,
    models: Mapping[str, Any] | Sequence[Any] = (),
    seed: int = 0,
    n_folds: int = 5,
    n_repeats: int = 2,
    n_permutations: int = 999,
    **roles: Any,
) -> "Study":
    """Ask whether a table's features tell its outcome, beyond what the covariates tell.

    Parameters
    ----------
    table : DataFrame, str or Path, or a list of them
        Several are joined on the subject. The path of a plan.yml brings its own tables.
    plan : mapping, str or Path, optional
        A plan, or the path of one. What it leaves out is guessed.
    models : mapping or sequence of scikit-learn estimators
        They are scored on the same folds and adjusted features, and never change the answer.
    seed, n_folds, n_repeats, n_permutations : int
        Over 1,000 rows the folds are not repeated.
    roles : keywords
        Keys of a plan, which overrule those of `plan`: `title`, `subject`, `outcome`, `compare`,
        `time`, `horizon`, `cluster`, `covariates`, `categories`, `features`, `keep_columns` and
        `drop_columns`.

    Raises
    ------
    ValueError
        For bad input, and for a guess that would change the answer. That error names the column,
        and its attribute `plan` is the draft to confirm.

    Examples
    --------
    >>> from alzlearn.datasets import simulate_confounded
    >>> study = analyse(simulate_confounded(0, effect=1).to_table())
    >>> study.answer, study.plan["covariates"]
    ('yes', ['age', 'sex', 'site'])
    """
    effort = Effort(seed, n_folds, n_repeats, n_permutations)
    if isinstance(table, str | Path) and Path(table).suffix.lower() in (".yml", ".yaml"):
        table, plan = None, table
    stated = read_plan(Path(plan)) if isinstance(plan, str | Path) else Plan().stating(**plan or {})
    own = own_tables(table, stated.stating(**roles))
    if isinstance(plan, str | Path):
        own.inputs.append(Path(plan))
    return Study(own, models, effort)


class Study:
    """A study and its answer. The test is run at once, and the rest when it is first asked for.

    Attributes
    ----------
    plan : Plan
        Every role, as it was used. It is also a mapping.
    p_value : float
        NaN if no test is possible.
    groups : list of str
        The positive group's name and the other's. Empty for a score.
    """

    def __init__(
        self,
        own: OwnData,
        models: Mapping[str, Any] | Sequence[Any] = (),
        effort: Effort | None = None,
    ) -> None:
        self.own, self.effort = own, effort or Effort()
        self.intake, self.simulated = take_in(own.table, own.plan), own.table.simulated
        self.plan, self.sample = self.intake.plan, self.intake.sample
        self.groups, self.kind = self.intake.groups, self.sample.outcome.kind
        self.metric, self.models = METRIC_OF[self.kind], _named_models(models, self.kind)
        test = partial(score_test, n_resamples=self.effort.n_permutations, seed=self.effort.seed)
        self.evidence = test(self.sample)
        self.p_value = self.evidence.p_value
        check_guesses(self.intake, self.evidence, test)

    def __repr__(self) -> str:
        return f"<Study of {len(self.subjects)} rows: {self.answer}, p = {self.p_value:.2g}>"

    @property
    def answer(self) -> Literal["yes", "no", "cannot answer"]:
        """It is "no" only where the adjusted score's interval rules out a useful difference."""
        if self.evidence.says_yes:
            return "yes"
        if self.evidence.obstacle or self.evidence.information < FEWEST_FOR_A_NO:
            return "cannot answer"
        limit = USEFUL if self.p_value > LEANING else SLIGHT
        return "no" if self.adjusted.ci_high < limit[self.metric] else "cannot answer"

    @property
    def group_words(self) -> list[str]:
        """`groups` as a sentence names them."""
        return in_a_sentence(self.groups, str(self.plan.outcome), self.kind)

    @property
    def subjects(self) -> pd.Series:
        """The name of each analysed row's subject, indexed by the row's place in the table."""
        return self.own.table.frame[self.own.table.subject][self.sample.features.index]

    @property
    def left_out(self) -> pd.DataFrame:
        """The `subject` and `reason` of every row that was found and is not analysed."""
        names, reasons = self.own.table.frame[self.own.table.subject], self.intake.reasons
        own = pd.DataFrame({"subject": names[reasons.index], "reason": reasons})
        earlier = [source.left_out[own.columns]] if (source := self.own.source) else []
        return pd.concat([*earlier, own], ignore_index=True)

    @property
    def notes(self) -> list[str]:
        """Sentences on how the data was read."""
        earlier = self.own.source.notes if self.own.source else ()
        return [*earlier, *self.own.table.notes, *self.intake.notes]

    @cached_property
    def folds(self) -> validation.Folds:
        effort = self.effort
        return validation.repeated_folds(self.sample, effort.n_folds, effort.n_repeats, effort.seed)

    @cached_property
    def adjusted(self) -> Estimate:
        """The score of the features once the covariates are removed from them."""
        return self.folds.score(self._held_out.lines[FEATURES_ALONE])

    @cached_property
    def added_value(self) -> pd.DataFrame:
        """What each block of features, and "all", add to the covariates, as fractions.

        `value`, `ci_low` and `ci_high` are the paired gain. `covariates_alone` and `with_features`
        are the two scores, whose intervals are in `scores`. Covariates that score below chance,
        as useless ones often do, count as chance: beating them adds nothing.
        """
        own, rows = self._held_out.lines, {}
        alone = self._chance if self.below_chance else own[COVARIATES_ALONE]
        baseline = self.folds.score(alone).value
        for block in [*self._blocks, ALL]:
            lines = own[with_block(block)]
            gain = self.folds.score(lines, versus=alone)
            rows[block] = (*gain, baseline, self.folds.score(lines).value)
        columns = [*Estimate._fields, "covariates_alone", "with_features"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("block")

    @cached_property
    def below_chance(self) -> bool:
        """Whether the gains are over chance, because the covariates alone do worse."""
        alone = self._held_out.lines[COVARIATES_ALONE]
        return self.folds.score(alone).value < self.folds.score(self._chance).value

    @cached_property
    def lines(self) -> dict[System, np.ndarray]:
        """The held-out lines of every model, by method and variant, as `Folds.score` takes them."""
        lines, variants = dict(self._held_out.lines), {UNADJUSTED: self.folds}
        adjusted = lines[HEADLINE, UNADJUSTED] = lines.pop(FEATURES_ALONE)
        if self.plan.covariates:
            plain = replace(self.folds, sample=self.sample.adjusted_for([]))
            variants = {UNADJUSTED: plain, ADJUSTED: self.folds}
            unadjusted = validation.cross_validate(plain).lines[FEATURES_ALONE]
            lines |= {(HEADLINE, UNADJUSTED): unadjusted, FEATURES_ALONE: adjusted}
        for variant, folds in variants.items() if self.models else ():
            found = validation.cross_validate_models(folds, self.models, self.intake.unlabelled)
            lines |= {(name, variant): each for name, each in found.items()}
        return lines

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every model's scores: `method`, `variant`, `metric`, `value`, `ci_low` and `ci_high`."""
        rows = [
            (*system, metric, *self.folds.score(lines, metric))
            for system, lines in self.lines.items()
            for metric in (METRICS if self.kind == "groups" else [self.metric])
        ]
        return pd.DataFrame(rows, columns=["method", "variant", "metric", *Estimate._fields])

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each model against the covariates alone, or if adjusted against itself unadjusted."""
        rows = []
        for (method, variant), lines in self.lines.items():
            rival = (method, UNADJUSTED) if variant == ADJUSTED else COVARIATES_ALONE
            if rival != (method, variant):
                gain = self.folds.score(lines, versus=self.lines[rival])
                rows.append((method, variant, *rival, self.metric, *gain))
        names = ["method", "variant", "versus_method", "versus_variant", "metric"]
        return pd.DataFrame(rows, columns=[*names, *Estimate._fields])

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Each row's prediction by the covariates and all features, from folds that lacked it.

        `y` is the outcome and `line` the fitted line, averaged over the repeats. `expected` is that
        line as a probability, a score or the risk at the horizon, and `covariates_alone` is the
        same without the features.
        """
        both = (self._held_out.lines[system] for system in (COMBINED, COVARIATES_ALONE))
        line, alone = map(self.folds.each_row_once, both)
        table = self.subjects.to_frame("subject").assign(y=self.sample.outcome.y)
        if self.sample.is_clustered:
            table["cluster"] = self.sample.clusters
        if self.kind == "time":
            table["time"] = self.sample.outcome.time
        return table.assign(
            line=line,
            expected=expected(self.kind, line),
            covariates_alone=expected(self.kind, alone),
        )

    @cached_property
    def by_site(self) -> pd.DataFrame:
        """The scores at each site, of models that were fitted on all the other sites."""
        rows = []
        for site, folds in validation.site_folds(self.sample, self.effort.seed).items():
            for system, lines in validation.cross_validate(folds).lines.items():
                rows.append((site, len(lines), *system, *folds.score(lines)))
        columns = ["site", "subjects", "method", "variant", *Estimate._fields]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def importance(self) -> pd.DataFrame:
        """Each feature's weight for one SD of its residual, and how it varies over the folds."""
        weights = pd.DataFrame(self._held_out.weights, columns=self.sample.features.columns)
        mean = weights.mean()
        columns = {
            "weight": mean,
            "lowest": weights.min(),
            "highest": weights.max(),
            "same_sign": (np.sign(weights) == np.sign(mean)).mean(),
            "in_top_ten": (weights.abs().rank(axis=1, ascending=False) <= 10).mean(),
        }
        table = pd.DataFrame(columns).rename_axis("feature")
        return table.sort_values("weight", key=abs, ascending=False)

    # The modules below are imported when they are needed, since each is written about a Study.
    @cached_property
    def model(self) -> "SavedModel":
        """The covariates and all features, fitted on every analysed row."""
        from alzlearn.cohort.saved import SavedModel

        return SavedModel.from_study(self)

    def predict(self, table: Any) -> pd.DataFrame:
        """The columns of predictions.csv, with one row for each row of a new table."""
        return self.model.predict(table)

    def save(self, folder: str | Path) -> Path:
        """Write the report and its files into a folder, and return the report's path."""
        from alzlearn.cohort.report import write_report

        return write_report(self, Path(folder))

    def _repr_html_(self) -> str:
        from alzlearn.cohort.report import summary_html

        return summary_html(self)

    @cached_property
    def _held_out(self) -> validation.HeldOut:
        return validation.cross_validate(self.folds, self._blocks)

    @property
    def _blocks(self) -> dict[str, np.ndarray]:
        """The columns of each block of features, if there are several."""
        blocks, columns = self.plan.blocks, self.sample.features.columns
        return {name: columns.get_indexer(blocks[name]) for name in blocks if len(blocks) > 1}

    @property
    def _chance(self) -> np.ndarray:
        return np.full(len(self.folds.rows), self.sample.outcome.y.mean())


def _named_models(models: Mapping[str, Any] | Sequence[Any], kind: str) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        given = [models] if hasattr(models, "fit") else list(models)
        names = [type(getattr(each, "_final_estimator", each)).__name__ for each in given]
        numbered = (f"{n} {at + 1}" if names.count(n) > 1 else n for at, n in enumerate(names))
        models = dict(zip(numbered, given, strict=True))
    if models and kind == "time":
        raise ValueError(
            "scikit-learn's estimators cannot learn a time to an event. Drop `models`."
        )
    wanted = "classifier, with decision_function or predict_proba"
    if kind == "score":
        wanted = "regressor, with predict"
    for name, model in models.items():
        is_classifier = hasattr(model, "decision_function") or hasattr(model, "predict_proba")
        if not hasattr(model, "predict") or is_classifier == (kind == "score"):
            raise ValueError(f"The model {name} must be a scikit-learn {wanted}.")
    # Our own rows keep their names.
    ours = (HEADLINE, COVARIATES_ALONE[0])
    return {f"Your {name}" if name in ours else str(name): model for name, model in models.items()}
