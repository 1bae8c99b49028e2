"""A study's model as plain data: numbers and names in JSON, with no code and no subject's value."""

import hashlib
import json
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from alzlearn.cohort import names
from alzlearn.cohort.labels import in_a_sentence, loose_keys
from alzlearn.cohort.learner import COMBINED, COVARIATES_ALONE, Line, fit_model
from alzlearn.cohort.outcomes import METRIC_WORDS, Kind
from alzlearn.cohort.prediction import apply_model
from alzlearn.cohort.ranges import SIZES, trusted_range, usual_sizes
from alzlearn.cohort.residuals import Adjustment, Basis
from alzlearn.cohort.sample import Sample
from alzlearn.compute.files import write_text

if TYPE_CHECKING:
    from alzlearn.cohort.study import Study

MODEL_FILE, SUBJECTS_SUFFIX = "model.json", ".subjects.json"
# Nothing in the file describes fewer subjects than this.
FEWEST_DESCRIBED = 3
Record = dict[str, Any]


@dataclass(frozen=True)
class Training:
    """Each row that a model has seen: the subject's name, and the model's two lines there.

    `spreads` are the lines' SDs within a group, or 0 for a line that says too little of a person.
    `distinctive` is whether no two strangers would have the same values.
    """

    subjects: list[str]
    lines: list[list[float]]
    spreads: list[float]
    distinctive: bool

    @classmethod
    def of(cls, people: np.ndarray, lines: dict[str, np.ndarray], sample: Sample) -> Self:
        table, y = pd.DataFrame(lines), sample.outcome.y
        spreads = (table - table.groupby(y > y.mean()).transform("mean")).std()
        if table["covariates_alone"].round(9).nunique() <= 10:
            spreads["covariates_alone"] = 0.0
        # For some of the features, the chance that two strangers have the same value.
        some = sample.features.iloc[:, :50]
        chances = [np.sum(some[name].value_counts(normalize=True) ** 2) or 1 for name in some]
        unlike = table["combined"].round(11).nunique() >= 0.99 * len(table)
        distinctive = bool(unlike and len(table) * np.prod(chances) < 1e-6)
        return cls(list(people), table.to_numpy().tolist(), spreads.tolist(), distinctive)

    @classmethod
    def read(cls, path: Path, model: str) -> Self | None:
        """None unless the file is there, and is this model's."""
        try:
            content = json.loads(path.read_bytes())
            return cls(**content) if content.pop("model") == model else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None

    def recognise(self, subjects: pd.Series, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which rows are of these subjects, and which others only have one of their names.

        Another study may number its subjects alike. So names count if their bearers' lines are, on
        average, much nearer than strangers' are, as they stay after rounding or at a later visit.
        """
        keys, theirs = loose_keys(subjects), loose_keys(pd.Series(self.subjects))
        new, old = pd.DataFrame(lines, keys), pd.DataFrame(self.lines, theirs)
        gaps = (new.groupby(level=0).mean() - old.groupby(level=0).mean()).abs().mean()
        named = keys.isin(theirs).to_numpy()
        n_named = keys[named].nunique()  # a few strangers may be near by chance
        known = named & (gaps < 0.5 * n_named / (n_named + 4) * np.array(self.spreads)).any()
        if self.distinctive:  # so the same line means the same values, under any name
            ordered = np.sort(old[0])
            ends = (np.searchsorted(ordered, lines[:, 0] + step) for step in (-1e-12, 1e-12))
            known |= keys.isin(keys[np.less(*ends)]).to_numpy()
        return known, named & ~known


@dataclass(frozen=True, eq=False, repr=False)
class SavedModel:
    """All that is needed to predict for new subjects, and to know when not to."""

    # The positive group and the other, each with `name`, `subjects` and `labels`. A score has one.
    groups: list[Record]
    # `name`, its part of an `Adjustment` and a `Line`, its summaries from `ranges.py`, and the
    # `control_mean` and `control_sd`.
    features: list[Record]
    covariates: list[Record]  # `name`, and `levels` or else `knots`, `low` and `high`
    covariate_centre: list[float]
    # For `combined` and `covariates_alone`, the covariates' weights and then the intercept.
    lines: dict[str, list[float]]
    verdict: str  # what the study found, as a word
    answer: str  # and in a sentence
    simulated: bool
    scan_recipe: str  # the route, template and atlas, if the features come from scans
    kind: Kind = "groups"
    roles: dict[str, str] = field(default_factory=dict)  # such as the `outcome` column's name
    horizon: float = 0.0
    # For a new site, or "" for the known ones, the intercept and slope of each of `lines`.
    recalibrations: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    training: Training | None = None  # which is not part of the file
    format_version: ClassVar[int] = 2

    @classmethod
    def from_study(cls, study: "Study") -> Self:
        """Fit the covariates and all features on every analysed row."""
        people = study.subjects.to_numpy()
        sample = _without_rarities(study.sample, people)
        fitted, y = fit_model(sample, study.effort.seed), sample.outcome.y
        combined, alone, plan = fitted.lines[COMBINED], fitted.lines[COVARIATES_ALONE], study.plan
        groups: list[Record] = [{"name": plan.outcome, "subjects": len(set(people)), "labels": []}]
        if study.groups:
            labels = study.intake.labels[sample.features.index].to_numpy()
            groups = [
                {"name": name, "subjects": len(set(people[of])), "labels": sorted(set(labels[of]))}
                for name, of in zip(study.groups, (y == 1, y == 0), strict=True)
            ]
        scores = study.added_value.iloc[-1]
        model = cls(
            groups=groups,
            features=_describe_features(sample, fitted.adjustment, combined),
            covariates=_describe_covariates(sample, fitted.adjustment.basis),
            covariate_centre=fitted.adjustment.basis.centre.tolist(),
            lines={
                "combined": [*combined.covariates.tolist(), combined.intercept],
                "covariates_alone": [*alone.covariates.tolist(), alone.intercept],
            },
            verdict=study.answer,
            answer=f"In cross-validation its {METRIC_WORDS[study.metric]} was "
            f"{scores['with_features']:.1%}, and {scores['covariates_alone']:.1%} without the "
            f"features. Asked whether they add anything, the study said “{study.answer}”.",
            simulated=study.simulated,
            scan_recipe=study.own.recipe,
            kind=study.kind,
            roles={k: plan[k] for k in ("subject", "outcome", "time", "cluster") if plan.get(k)},
            horizon=sample.outcome.horizon,
        )
        lines = model.lines_at(study.sample.X, model.encode(study.sample.covariates))
        return replace(model, training=Training.of(people, lines, sample))

    def __repr__(self) -> str:
        return f"<Model {self.name} of {' against '.join(self.group_names)}>"

    def predict(self, table: Any) -> pd.DataFrame:
        """The columns of predictions.csv for each row of a DataFrame, a path, or several."""
        return apply_model(self, table).table

    def validate(self, table: Any) -> pd.DataFrame:
        """Scores and calibration in a table's labelled subjects, as in validation.csv."""
        return apply_model(self, table).validation

    def recalibrate(self, table: Any) -> "SavedModel":
        """This model, with its probabilities set right by a table's labelled subjects."""
        if model := apply_model(self, table).recalibrated:
            return model
        raise ValueError("Too few new subjects have a label and a prediction to recalibrate on.")

    def write(self, path: str | Path, *, with_subjects: bool = False) -> None:
        """Save the file. `with_subjects` also saves `training` beside it, which names people."""
        head = {"written_by": f"alzlearn {version('alzlearn')}", "checksum": self._checksum}
        write_text(Path(path), json.dumps(head | self._content(), indent=1) + "\n")
        if with_subjects and self.training:
            seen = json.dumps({"model": self.name} | vars(self.training))
            write_text(Path(path).with_suffix(SUBJECTS_SUFFIX), seen + "\n")

    @property
    def name(self) -> str:
        """What predictions call this model: the start of its checksum."""
        return self._checksum[:12]

    @property
    def group_names(self) -> list[str]:
        return [group["name"] for group in self.groups]

    @property
    def group_words(self) -> list[str]:
        return in_a_sentence(self.group_names, self.roles.get("outcome", "group"), self.kind)

    @cached_property
    def columns(self) -> pd.DataFrame:
        """`features` as a table with a row for each."""
        return pd.DataFrame(self.features).set_index("name")

    def encode(self, covariates: pd.DataFrame) -> np.ndarray:
        """Covariates as numbers: a category's place among its levels, or else -1."""
        codes = np.empty((len(covariates), len(self.covariates)))
        for column, each in zip(codes.T, self.covariates, strict=True):
            values = covariates[each["name"]]
            column[:] = pd.Index(each["levels"]).get_indexer(values) if "levels" in each else values
        return codes

    def lines_at(self, features: np.ndarray, codes: np.ndarray) -> dict[str, np.ndarray]:
        """Each of `lines` before any recalibration. An unknown value counts as an average one."""
        basis = self._basis
        knots, slopes, gains, weights = (
            np.array(self.columns[key].tolist(), dtype=float).T
            for key in ("knots", "slopes", "gain", "weight")
        )
        added = Adjustment(basis, knots, slopes, gains).residuals(features, codes) @ weights
        design = np.c_[basis.design(codes), np.ones(len(codes))]
        combined, alone = (design @ self.lines[key] for key in ("combined", "covariates_alone"))
        return {"combined": combined + added, "covariates_alone": alone}

    @property
    def _basis(self) -> Basis:
        points = [np.array(c.get("knots") or range(len(c["levels"]))) for c in self.covariates]
        categorical = ["levels" in each for each in self.covariates]
        return Basis(categorical, points, np.array(self.covariate_centre, dtype=float))

    @cached_property
    def _checksum(self) -> str:
        text = json.dumps(self._content(), sort_keys=True, allow_nan=False)
        return hashlib.sha256(text.encode()).hexdigest()

    def _content(self) -> Record:
        stored = {each.name: getattr(self, each.name) for each in fields(self)[:-1]}
        return {"format_version": self.format_version, **stored}


class _FirstFormat(SavedModel):
    """A line in the raw features, less what quadratic splines of the covariates expect of it."""

    format_version = 1

    @cached_property
    def columns(self) -> pd.DataFrame:
        columns = pd.DataFrame(self.features).set_index("name").astype(float)
        is_size = (columns["low"] > 0) | (columns["median"] > 3 * columns["sd"])
        control, middle = (np.log(columns[n].where(is_size)) for n in ("control_mean", "median"))
        ends, scatter = [control, 2 * middle - control], columns["sd"] / columns["median"]
        sizes = [*ends, np.minimum(*ends), np.maximum(*ends), scatter.where(is_size)]
        return columns.assign(**dict(zip(SIZES, sizes, strict=True)), signed=False)

    def lines_at(self, features: np.ndarray, codes: np.ndarray) -> dict[str, np.ndarray]:
        from sklearn.preprocessing import SplineTransformer

        basis, blocks = self._basis, [np.empty((len(codes), 0))]
        for column, is_category, at in zip(codes.T, basis.categorical, basis.points, strict=True):
            if is_category:
                blocks.append(np.where(column[:, None] >= 0, column[:, None] == at, np.nan))
            elif len(at) > 1:
                spline = SplineTransformer(degree=min(2, len(at) - 1), knots=at[:, None])
                spline.set_params(extrapolation="linear").fit(at[:, None])
                blocks.append(spline.transform(np.nan_to_num(column, nan=at[0])[:, None]))
        design = np.c_[np.nan_to_num(np.hstack(blocks) - basis.centre), np.ones(len(codes))]
        filled = np.where(np.isnan(features), self.columns["median"].to_numpy(), features)
        line = filled @ self.columns["weight"].to_numpy() + design @ self.lines["combined"]
        return {"combined": line, "covariates_alone": np.full(len(line), np.nan)}


def load_model(path: str | Path) -> SavedModel:
    """Open a model.json. Nothing in it is run, so it is safe to open one from someone else.

    Parameters
    ----------
    path : str or Path

    Returns
    -------
    SavedModel
        With the methods `predict`, `validate` and `recalibrate`, which take a table, and `write`.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from alzlearn import analyse
    >>> from alzlearn.datasets import simulate_confounded
    >>> table = simulate_confounded(0, effect=1).to_table()
    >>> with TemporaryDirectory() as folder:
    ...     analyse(table[:200]).model.write(f"{folder}/model.json")
    ...     len(load_model(f"{folder}/model.json").predict(table[200:]))
    10
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file {path}. Give the path of a model.json.")
    try:
        content = json.loads(path.read_bytes())
        found = int(content.pop("format_version"))
        model = _from_content(found, content) if found <= SavedModel.format_version else None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
        raise ValueError(
            f"{path} is damaged or edited, or is not a model of alzlearn's. Get a fresh copy, or "
            "run the study again."
        ) from None
    if model is None:
        raise ValueError(f"{path} has the format version {found}, which is new. Upgrade alzlearn.")
    return replace(model, training=Training.read(path.with_suffix(SUBJECTS_SUFFIX), model.name))


def _from_content(format_version: int, content: Record) -> SavedModel:
    content.pop("written_by")
    checksum = content.pop("checksum", None)
    if "covariate_weights" in content:  # as the first format had, which has no checksum
        content["lines"] = {
            "combined": [*content.pop("covariate_weights"), content.pop("intercept")]
        }
        del content["in_mni"]
    model = {1: _FirstFormat, 2: SavedModel}[format_version](**content)
    limits = model.columns[["low", "high"]].to_numpy(dtype=float)
    nobody = np.full((1, len(limits)), np.nan), np.zeros((1, len(model.covariates)))
    sound = [
        model._checksum == checksum or (format_version == 1 and checksum is None),
        np.isfinite(model.lines_at(*nobody)["combined"]).all() and np.isfinite(limits).all(),
        np.isfinite(np.array(model.covariate_centre, dtype=float)).all(),
        model.columns.index.is_unique and model.columns.index.inferred_type == "string",
        len(set(model.group_names)) == (1 if model.kind == "score" else 2),
        all(group["subjects"] > 0 and "labels" in group for group in model.groups),
        all("levels" in each or each["low"] <= each["high"] for each in model.covariates),
    ]
    if not all(sound):
        raise ValueError
    return model


def _without_rarities(sample: Sample, people: np.ndarray) -> Sample:
    """Pool or blank what is true of one or two subjects: its weights would be their values."""
    features, covariates = sample.features, sample.covariates.copy()
    for name in covariates.columns[sample.categorical]:
        levels = covariates[name].astype(object)
        for spare in ("", levels.mode()[0]):
            counts = pd.Series(people, levels.index).groupby(levels).transform("nunique")
            levels = levels.mask(counts < FEWEST_DESCRIBED, spare)
        covariates[name] = levels.astype("category")
        known = features.notna().groupby([levels, people]).any().groupby(level=0).sum()
        features = features.mask((known < FEWEST_DESCRIBED).loc[levels].to_numpy())
    for name in covariates.select_dtypes("number"):
        if _hardly_varies(covariates[[name]], people).item():
            covariates[name] = covariates[name].median()
    rare = np.broadcast_to(_hardly_varies(features, people), features.shape)
    return replace(sample, features=features.mask(rare), covariates=covariates)


def _hardly_varies(values: pd.DataFrame, people: np.ndarray) -> np.ndarray:
    unusual = values.notna() & (values != values.median())
    return (unusual.groupby(people).any().sum() < FEWEST_DESCRIBED).to_numpy()


def _blurred(knots: np.ndarray, values: np.ndarray, clusters: np.ndarray) -> list[float]:
    """Knots moved a little, since means of three neighbours could be solved for the values."""
    steps = np.diff(knots)
    if len(knots) > 4 and np.allclose(steps, steps[0], rtol=1e-6, atol=0):
        return knots.tolist()  # they follow from the mean and the spread
    distinct, places = np.unique(knots, return_inverse=True)
    gaps = np.diff(distinct)
    grid = np.pi * 2.0 ** np.floor(np.log2(np.fmin(np.r_[np.nan, gaps], np.r_[gaps, np.nan]) / 50))
    # A laboratory's limit is many subjects' value, and must stay where it is.
    equal = np.isclose(distinct[:, None], values, rtol=1e-12, atol=0)
    shared = [len(set(clusters[rows])) >= FEWEST_DESCRIBED for rows in equal]
    blurred = np.where(shared, distinct, (np.floor(distinct / grid) + 0.5) * grid)
    return blurred[places].tolist()


def _describe_features(sample: Sample, adjustment: Adjustment, line: Line) -> list[Record]:
    values, y, is_score = sample.features, sample.outcome.y, sample.outcome.kind == "score"
    blur = partial(_blurred, clusters=sample.clusters)
    knots = np.array(list(map(blur, adjustment.knots.T, sample.X.T)))
    controls = values if is_score else values[y == 0]
    described = ~_hardly_varies(controls, sample.clusters[(y == 0) | is_score])
    ranges = trusted_range(values, knots[:, 0], knots[:, -1])
    table = ranges.fillna({"low": -1e300, "high": 1e300}).assign(
        control_mean=controls.mean().where(described, 0),
        control_sd=controls.std().where(described, 0),
        **usual_sizes(values, y > y.mean(), sample.sites),
        codes=list(map(_two_codes, sample.X.T)),
        weight=line.features,
        gain=adjustment.gains,
        knots=knots.tolist(),
        slopes=adjustment.slopes.T.tolist(),
    )
    return table.rename_axis("name").reset_index().to_dict("records")


def _describe_covariates(sample: Sample, basis: Basis) -> list[Record]:
    described = []
    for (name, values), points in zip(sample.covariates.items(), basis.points, strict=True):
        if isinstance(values.dtype, pd.CategoricalDtype):
            described.append({"name": name, "levels": values.cat.categories.tolist()})
            continue
        knots = _blurred(points, values.to_numpy(), sample.clusters)
        first, last = knots[0], knots[-1]
        low, high = trusted_range(values.to_frame(), np.r_[first], np.r_[last]).iloc[0]
        if names.covariate_kind(name) == "age":
            reach = max(last - first, 3 * values.std()) * 0.7
            low, high = first - reach, last + reach
        elif names.reason_in_name(name):  # a test's score, or years of school, may well be zero
            low = min(low, -1.0)
        codes = _two_codes(values.to_numpy())
        described.append({"name": name, "knots": knots, "low": low, "high": high, "codes": codes})
    return described


def _two_codes(values: np.ndarray) -> list[float]:
    """The values of a column that has only two, as sex has if it is taken for a number."""
    distinct = np.unique(values[~np.isnan(values)])
    return distinct.tolist() if len(distinct) == 2 else []
