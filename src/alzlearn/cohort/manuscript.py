"""A study in words: its answer, its methods with their references, and its results."""

import platform
from collections.abc import Iterator
from importlib.metadata import version

import numpy as np
import pandas as pd
from scipy.special import ndtr

from alzlearn.cohort.learner import COMBINED, COVARIATES_ALONE, System
from alzlearn.cohort.outcomes import CHANCE, METRIC_WORDS
from alzlearn.cohort.residuals import ROWS_FOR_A_CURVE
from alzlearn.cohort.score_test import LEVEL
from alzlearn.cohort.study import USEFUL, Study
from alzlearn.cohort.validation import sees_unlabelled
from alzlearn.evaluation.results import ESTIMATE, select
from alzlearn.plots.words import counted, estimate_text, in_a_list
from alzlearn.userdata.tables.cells import listed

MOST_NAMED = 10
# Under the words by which the methods cite each.
REFERENCES = {
    "Berrett et al.": "Berrett TB, Wang Y, Barber RF, Samworth RJ (2020). The conditional "
    "permutation test for independence while controlling for confounders. J R Stat Soc B 82(1), "
    "175–197.",
    "Cox 1972": "Cox DR (1972). Regression models and life-tables. J R Stat Soc B 34(2), 187–220.",
    "Harrell et al.": "Harrell FE, Califf RM, Pryor DB, Lee KL, Rosati RA (1982). Evaluating the "
    "yield of medical tests. JAMA 247(18), 2543–2546.",
    "Hemerik et al.": "Hemerik J, Goeman JJ, Finos L (2020). Robust testing in generalized linear "
    "models by sign flipping score contributions. J R Stat Soc B 82(3), 841–864.",
    "Lu et al.": "Lu, Xia, Cai, Feng (2015). Semi-supervised manifold learning with affinity "
    "regularization for Alzheimer's disease identification using positron emission tomography "
    "imaging. IEEE EMBC. doi:10.1109/EMBC.2015.7318840.",
    "Nadeau and Bengio": "Nadeau C, Bengio Y (2003). Inference for the generalization error. Mach "
    "Learn 52(3), 239–281.",
    "Singhal and Majumdar": "Singhal, Majumdar (2017). Noisy deep dictionary learning: application "
    "to Alzheimer's disease classification. IJCNN. doi:10.1109/IJCNN.2017.7966184.",
    "Snoek et al.": "Snoek L, Miletić S, Scholte HS (2019). How to control for confounds in "
    "decoding analyses of neuroimaging data. NeuroImage 184, 741–760.",
    "Vickers and Elkin": "Vickers AJ, Elkin EB (2006). Decision curve analysis: a novel method for "
    "evaluating prediction models. Med Decis Making 26(6), 565–574.",
}
_CITED_MODELS = {"MLAR": "MLAR (Lu et al. 2015)", "NDDL": "NDDL (Singhal and Majumdar 2017)"}
# In the words that ADNI asks for.
ADNI = (
    "Data used in preparation of this article were obtained from the Alzheimer's Disease "
    "Neuroimaging Initiative (ADNI) database (adni.loni.usc.edu). As such, the investigators "
    "within the ADNI contributed to the design and implementation of ADNI and/or provided data but "
    "did not participate in analysis or writing of this report. A complete listing of ADNI "
    "investigators can be found at: "
    "http://adni.loni.usc.edu/wp-content/uploads/how_to_apply/ADNI_Acknowledgement_List.pdf",
    "Data collection and sharing for this project was funded by the Alzheimer's Disease "
    "Neuroimaging Initiative (ADNI) (National Institutes of Health Grant U01 AG024904) and DOD "
    "ADNI (Department of Defense award number W81XWH-12-2-0012). [Complete this with the list of "
    "funders in your data use agreement, which also has rules for the list of authors.]",
)


def title(study: Study) -> str:
    """The plan's title, or else one that says what is predicted."""
    if study.plan.title:
        words = study.plan.title
    elif study.kind == "groups":
        words = " against ".join(study.group_words)
    elif study.kind == "time":
        words = f"Time to {study.group_words[0]}"
    else:
        words = f"Predicting {study.plan.outcome}"
    if study.simulated and "simulated" not in words.lower():
        words += " (simulated data)"
    return words


def answer(study: Study) -> str:
    """The answer, with no number."""
    if study.answer == "yes":
        return f"Yes. The features {_claim(study)}."
    if study.answer == "no":
        return f"No. There is no evidence that the features {_claim(study)}."
    reason = study.evidence.obstacle or (
        f"The test does not show that the features {_claim(study)}, but neither does it rule out "
        "a useful effect. That takes more subjects."
    )
    return f"The data cannot answer. {reason}"


def grounds(study: Study) -> Iterator[str]:
    """The numbers behind the answer, and what limits it."""
    metric, gain = METRIC_WORDS[study.metric], study.added_value.iloc[-1]
    whole, who = _score_text(study, COMBINED), _who(study)
    if study.plan.covariates:
        yield (
            f"In {who}, the covariates alone give a held-out {metric} of "
            f"{_score_text(study, COVARIATES_ALONE)}. With the features added it is {whole}, a "
            f"gain of {estimate_text(*gain[ESTIMATE], signed=True)} points."
        )
        if study.below_chance:
            yield (
                "That gain is over chance, since the covariates score below it, as useless ones "
                "often do in held-out subjects."
            )
    else:
        yield (
            f"In {who}, the features give a held-out {metric} of {whole}, where chance is "
            f"{CHANCE[study.metric]:.0%}. No covariate was adjusted for, so no confound has been "
            "ruled out."
        )
    if study.evidence.obstacle:
        yield "No test is possible, so these scores are no evidence either way."
    else:
        yield f"The test gives p = {study.p_value:.2g}; a yes needs {LEVEL} or less."
    if study.answer == "yes" and not gain["ci_low"] > 0:
        yield (
            "The gain's interval reaches zero: the features carry information of their own, but "
            "it has not been shown to improve the predictions."
        )
    if study.answer == "no":
        yield (
            f"The adjusted features' {metric} is {estimate_text(*study.adjusted, unit='%')}, "
            f"which rules out a useful one of {USEFUL[study.metric]:.0%}."
        )
    if study.simulated:
        yield "These subjects are simulated."


def detectable(study: Study) -> str:
    """The size of effect that this cohort could detect."""
    size = study.evidence.detectable_d
    if study.kind == "groups":
        auc = ndtr(size / np.sqrt(2))
        effect = f"differs between the groups by {size:.2f} SD (an AUC of {auc:.0%})"
    elif study.kind == "time":
        effect = f"has a hazard ratio of {np.exp(size):.2f} for one SD"
    else:
        effect = f"changes by {size:.2f} SD with one SD of {study.plan.outcome}"
    return (
        "With these subjects, the test would find four times in five a single feature that, "
        f"beyond any covariates, {effect}. A smaller effect may be missed, unless several "
        "features share it."
    )


def reasons_left_out(study: Study) -> pd.Series:
    """How many rows were left out for each reason. A failed scan's own is in left_out.csv."""
    reasons = study.left_out["reason"]
    if study.own.scans:
        failed = reasons.isin(study.own.scans.left_out["reason"])
        reasons = reasons.mask(failed, "the scan was unreadable or failed quality control")
    return reasons.value_counts()


def results(study: Study, findings: list[str]) -> str:
    """A paragraph of results, which ends with the `findings` of the report's later sections."""
    first, *others = grounds(study)
    gains = study.added_value.iloc[:-1]
    if study.plan.covariates and len(gains):
        each = (f"{b} {estimate_text(*gains.loc[b, ESTIMATE], signed=True)}" for b in gains.index)
        first += f" Added alone, the blocks gain: {in_a_list(each)}."
    verdict = answer(study).removeprefix("Yes. ").removeprefix("No. ")
    sentences = [verdict, first, "Brackets hold 95% intervals.", *others, *findings]
    return " ".join(sentences).replace("\N{NO-BREAK SPACE}", " ")


def methods(study: Study) -> tuple[list[str], list[str]]:
    """Paragraphs of methods, and the works that they cite."""
    parts = (_data, _adjustment, _test, _model, _validation, _software)
    paragraphs = [" ".join(part(study)) for part in parts]
    text = " ".join(paragraphs)
    if study.own.is_adni:
        paragraphs += ADNI
    return paragraphs, [entry for cited, entry in REFERENCES.items() if cited in text]


def _score_text(study: Study, system: System) -> str:
    rows = select(study.scores, method=system[0], variant=system[1], metric=study.metric)
    return estimate_text(*rows[ESTIMATE].iloc[0], unit="%")


def _claim(study: Study) -> str:
    if study.kind == "groups":
        claim = f"tell {' and '.join(study.group_words)} apart"
    elif study.kind == "time":
        claim = f"predict the time to {study.group_words[0]}"
    else:
        claim = f"predict {study.plan.outcome}"
    return f"{claim} beyond {in_a_list(study.plan.covariates)}" if study.plan.covariates else claim


def _who(study: Study) -> str:
    y, who = study.sample.outcome.y, counted(study.subjects.nunique(), "subject")
    if study.subjects.duplicated().any():
        who = f"{counted(len(y), 'row')} of {who}"
    if study.kind == "time":
        return f"{who} with {counted(int(y.sum()), 'event')}"
    if study.kind == "groups":
        first, second = study.group_words
        return f"{who} ({first}: {y.sum():,.0f}; {second}: {(1 - y).sum():,.0f})"
    return who


def _data(study: Study) -> Iterator[str]:
    plan = study.plan
    if study.simulated:
        yield "The data were simulated."
    outcome = f"The outcome was {plan.outcome}"
    if study.kind == "groups":
        outcome += f", comparing {' with '.join(study.group_words)}"
    if study.kind == "time":
        outcome = (
            f"The outcome was the time ({plan.time}) to {study.group_words[0]}, censored at the "
            "last contact for all others"
        )
    yield f"We analysed {_who(study)}. {outcome}."
    blocks = [f"{len(each):,} of {block}" for block, each in plan.blocks.items()]
    used = counted(study.sample.X.shape[1], "feature")
    if len(blocks) > 1 or study.sample.X.shape[1] <= MOST_NAMED:
        used += f" ({in_a_list(blocks if len(blocks) > 1 else study.sample.features)})"
    yield f"We used {used}."
    if study.own.recipe:
        yield f"They were measured from scans ({study.own.recipe})."
    if plan.unused:
        reasons = pd.Series(plan.unused).groupby(dict(plan.unused), sort=False)
        excluded = [f"{listed(columns.index)} ({why})" for why, columns in reasons]
        yield f"These columns were excluded: {'; '.join(excluded)}."
    if len(left_out := reasons_left_out(study)):
        counts = listed(f"{why} ({count:,})" for why, count in left_out.items())
        yield f"Rows were left out for these reasons: {counts}."
    if blanks := np.isnan(study.sample.X).sum():
        yield (
            f"Of the features' values, {blanks:,} ({blanks / study.sample.X.size:.1%}) were blank. "
            "Each blank was given a residual of zero, so that it told nothing of the outcome."
        )
    else:
        yield "No value of a feature was blank."
    yield from study.notes


def _adjustment(study: Study) -> list[str]:
    scaled = "Each feature was put on an approximately normal scale by its quantiles"
    if not study.plan.covariates:
        return [f"{scaled}, and standardised. No covariate was adjusted for."]
    return [
        f"{scaled}, regressed on {in_a_list(study.plan.covariates)} without the outcome, and "
        "replaced by its standardised residual (Snoek et al. 2019). Numeric covariates entered as "
        f"natural cubic splines, or linearly with fewer than {ROWS_FOR_A_CURVE} rows. Rows that "
        "lacked a covariate were left out."
    ]


def _test(study: Study) -> list[str]:
    evidence = study.evidence
    if evidence.obstacle:
        return ["No test was run, since the data left too little of the outcome to explain."]
    count = f"{len(evidence.statistics) - 1:,}"
    if evidence.resampling == "sign flips":
        resamples = f"{count} random flips of the signs of the outcome's residuals"
        if study.sample.is_clustered:
            resamples += ", with one sign for each cluster"
        resamples += " (Hemerik et al. 2020)"
    else:
        resamples = f"{count} permutations of the labels"
        if study.sample.site:
            resamples += " within sites"
        if study.plan.covariates:
            resamples += " that kept their modelled link to the covariates (Berrett et al. 2020)"
    units = "clusters" if study.sample.is_clustered else "subjects"
    assumption = f"The test assumes that {units} are independent"
    if study.plan.covariates:
        assumption += (
            ", and that a regression with splines and pairwise interactions captures how the "
            "outcome depends on the covariates"
        )
    return [
        f"Whether the features {_claim(study)} was tested, at a level of {LEVEL}, by a score test "
        "with two statistics: one for all features together, and one for the strongest feature. "
        f"The product of their p-values was ranked among those of {resamples}.",
        f"{assumption}. It does not cover confounds that were not recorded.",
    ]


def _model(study: Study) -> Iterator[str]:
    regression, output = {
        "groups": ("logistic regression", "a probability, and the more probable group"),
        "score": ("linear regression", "the expected score"),
        "time": (
            "Cox regression (Cox 1972)",
            f"the risk by a horizon of {study.sample.outcome.horizon:g} ({study.plan.time})",
        ),
    }[study.kind]
    beside = " beside the covariates" if study.plan.covariates else ""
    yield (
        "The model was fixed beforehand, and nothing in it was tuned. The features were summarised "
        "by three scores from inner folds: two ridge regressions, and a mean weighted towards the "
        f"strongest features. These entered a penalised {regression}{beside}, with weights of "
        "zero or more, and were shrunk where their gain was small. "
        f"Its output is {output}."
    )
    if study.kind == "groups":
        yield "The groups were neither reweighted nor resampled."


def _validation(study: Study) -> Iterator[str]:
    n_repeats, n_folds = study.folds.n_repeats, study.folds.n_folds
    repeats = {1: "", 2: ", repeated twice"}.get(n_repeats, f", repeated {n_repeats} times")
    measure = {
        "groups": "the area under the ROC curve (AUC)",
        "score": "the share of variance explained (R²)",
        "time": "the concordance (Harrell et al. 1982)",
    }[study.kind]
    yield (
        f"Performance was measured by {measure} in stratified {n_folds}-fold cross-validation"
        f"{repeats}, with every step fitted in the training folds. The 95% intervals allow for the "
        "overlap of training sets (Nadeau and Bengio 2003)."
    )
    if study.sample.is_clustered:
        yield (
            f"Rows with the same {study.plan.cluster or study.own.table.subject} formed "
            f"{counted(study.sample.n_clusters, 'cluster')}. A cluster stayed whole in the folds "
            "and in the test, and counted as one subject in the intervals."
        )
    if study.plan.covariates:
        yield (
            "The features' added value is the paired gain over a model of the covariates alone, "
            "on the same folds, or over chance if that model scored below it."
        )
    if study.kind == "groups":
        yield (
            "Held-out probabilities, averaged over any repeats, gave the sensitivity, the "
            "specificity, the calibration and the decision curve (Vickers and Elkin 2006)."
        )
    if n_sites := study.by_site["site"].nunique():
        yield f"We also tested {counted(n_sites, 'site')} with a model of the others."
    if study.models:
        others = in_a_list(_CITED_MODELS.get(name, name) for name in study.models)
        yield f"Secondary analyses ran {others} on the same folds and features."
    n_unlabelled = len(study.intake.unlabelled.clusters)
    if n_unlabelled and any(map(sees_unlabelled, study.models.values())):
        yield f"The semi-supervised ones also saw {n_unlabelled} unlabelled rows."


def _software(study: Study) -> list[str]:
    packages = ["NumPy", "SciPy"]
    if study.kind == "time":
        packages.append("statsmodels")
    if study.models:
        packages.append("scikit-learn")
    return [
        f"We used alzlearn {version('alzlearn')} with seed {study.effort.seed}, on Python "
        f"{platform.python_version()} with {in_a_list(f'{p} {version(p)}' for p in packages)}."
    ]
