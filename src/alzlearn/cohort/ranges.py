"""Which new values a model can be trusted on, judged by summaries that are no subject's values.

Advanced disease lies beyond the training range too, and must be predicted. So one value is doubted
only far out, and a column if it is off by a factor that the other features do not explain.
"""

import re

import numpy as np
import pandas as pd
from scipy.special import ndtri

from alzlearn.userdata.tables.cells import listed
from alzlearn.userdata.tables.joined import JoinedTable

# From this many rows on, a whole column can be judged.
ROWS_TO_JUDGE = 8
MOST_MISSING = 0.25
SIZES = ["control_size", "patient_size", "least_size", "most_size", "size_sd"]


def trusted_range(values: pd.DataFrame, bottom: np.ndarray, top: np.ndarray) -> pd.DataFrame:
    """Each column's `low` and `high`, given the outer knots of its usual values.

    >>> volume = pd.DataFrame({"volume": np.linspace(4, 6, 200)})
    >>> trusted_range(volume, np.array([4.0]), np.array([6.0])).round(1).values
    array([[ 1.7, 17.3]])
    """
    mean, reach = values.mean(), np.maximum(2 * (top - bottom), 6 * values.std())
    low, high = bottom - reach, top + reach
    # A size's errors are factors. Among few subjects, anything may be positive by chance.
    is_size = values.min() > values.median().abs() / np.where(values.count() < 50, 2, 10)
    low = low.mask(is_size & (bottom > 0), bottom * (bottom / mean) ** 2 / 1.5)
    high = high.mask(values.min() >= 0, np.fmax(high, top * (top / mean) ** 2 * 2))
    return pd.DataFrame({"low": low, "high": high})


def usual_sizes(values: pd.DataFrame, ill: np.ndarray, sites: np.ndarray) -> pd.DataFrame:
    """Each column's SIZES: of either group, of the outermost group or site, and their scatter."""
    signed = (values < 0).any().to_numpy()
    logs = [_log_sizes(values[rows], signed) for rows in (~ill, ill)]
    large = [part for _, part in values.groupby(sites) if len(part) >= ROWS_TO_JUDGE]
    every = [*logs, *(_log_sizes(part, signed) for part in large)]
    sizes = pd.concat(map(_typical, every), axis=1, ignore_index=True)
    scatter = np.fmax(*(each.std() for each in logs))
    table = pd.concat([sizes[0], sizes[1], sizes.min(axis=1), sizes.max(axis=1), scatter], axis=1)
    table = table.set_axis(SIZES, axis=1)
    return table.where(table.notna().all(axis=1), 0.0).assign(signed=signed)


def flag_outside(table: JoinedTable, columns: pd.DataFrame, values: pd.DataFrame) -> pd.Series:
    """Flags for values beyond their `low` and `high`. If most of a column is, it is refused."""
    for name, codes in columns.get("codes", pd.Series()).items():
        if codes:
            refuse_other_codes(table, name, values[name].dropna(), set(codes))
    low, high = columns["low"], columns["high"]
    outside = (values < low) | (values > high)
    mostly = (values.count() >= ROWS_TO_JUDGE) & (outside.sum() > values.count() / 2)
    if mostly.any():
        name = mostly.idxmax()
        raise ValueError(
            f"{table.name}: most values of {listed(columns.index[mostly])} are outside the range "
            f"that the model knows, which for {name} is {low[name]:.3g} to {high[name]:.3g}. "
            "If the unit differs, convert it to that of training."
        )
    # Among hundreds of features, a few of anyone's are a little way out.
    far = (values < (low / 10).where(low > 0, 10 * low - 9 * high)) | (values > 10 * high - 9 * low)
    outside = outside[far.any(axis=1) | (outside.sum(axis=1) > len(columns) // 100)]
    reasons = [
        f"{listed(columns.index[row], 3)} outside the training range, or in another unit"
        for row in outside.to_numpy()
    ]
    return pd.Series(reasons, outside.index, object).reindex(values.index, fill_value="")


def flag_missing(features: pd.DataFrame) -> pd.Series:
    blank = features.isna().mean(axis=1)
    return blank.map("{:.0%} of the features missing".format).where(blank > MOST_MISSING, "")


def refuse_other_units(
    table: JoinedTable, columns: pd.DataFrame, values: pd.DataFrame, n_trained: int
) -> None:
    """`columns` holds the `usual_sizes`, from groups of at least `n_trained` subjects."""
    if len(values) < ROWS_TO_JUDGE:
        return
    signed = columns["signed"].astype(bool)
    logs = _log_sizes(values, signed.to_numpy())
    size = _typical(logs).where((logs.count() >= ROWS_TO_JUDGE) & (columns["size_sd"] > 0))
    control, patient, least, most, sd = (columns[name] for name in SIZES)
    gap = patient - control
    # How ill the table is by the other features: 0 like the controls, and 1 like the patients.
    stages = ((size - control) / gap).clip(-3, 5)
    weights = ((gap / sd) ** 2).where((gap.abs() > 0.4 * sd) & stages.notna(), 0)
    votes = (weights * stages).fillna(0)
    # Where there are none, a marker may rise far with disease, but falls less.
    stage = (votes.sum() - votes + np.where(gap > 0, 0.5, 0.15)) / (weights.sum() - weights + 0.25)
    ends = [control + gap * (1.25 * stage.clip(0) + 0.25), control + gap * stage.clip(None, 0)]
    low = np.minimum(*ends).clip(least - np.log(2), least)
    high = np.maximum(*ends).clip(most, most + np.log(4)) + signed * np.log(3)
    # A site's own offset, or a study's choice of patients, is no factor of two.
    toward_disease = (weights > 0) & (stages > 1)
    offset = np.maximum(sd, (3 * sd).clip(np.log(1.4), np.log(2)).mask(toward_disease, np.log(2)))
    chance = -ndtri(0.0005 / len(columns)) * sd * np.sqrt(1 / logs.count() + 1 / n_trained)
    beyond = np.maximum(low - size, size - high) > np.hypot(offset, 1.2 * chance)
    if beyond.any():
        factors = np.exp(size - (control + patient) / 2)[beyond]
        found = (
            f"{name} is {max(f, 1 / f):,.1f} times {'larger' if f > 1 else 'smaller'}"
            for name, f in factors.items()
        )
        raise ValueError(
            f"{table.name}: {listed(found, 5)} than in training, which is more than disease or a "
            "site explains. It may be in another unit, or from another assay. Convert it."
        )


def refuse_other_codes(table: JoinedTable, column: str, cells: pd.Series, known: set) -> None:
    """If 0 and 1 stand where 1 and 2 stood, the 1 means something else too."""
    unseen = ~cells.isin(known)
    are_numbers = all(re.fullmatch(r"-?[\d.]+", str(code)) for code in known)
    shifted = are_numbers and (unseen.mean() > 0.2 or not known <= set(cells))
    if unseen.any() and known and (shifted or unseen.all()):
        theirs, ours = (
            listed(sorted(str(code).removesuffix(".0") for code in codes))
            for codes in (cells.unique(), known)
        )
        raise ValueError(
            f"{table.name}: '{column}' is coded {theirs}, but the model knows it as {ours}. "
            "Recode it as it was in training, and leave other values empty."
        )


def _log_sizes(values: pd.DataFrame, signed: np.ndarray) -> pd.DataFrame:
    """Another unit shifts these. Where a column can be negative, its spread is its size."""
    sizes = np.abs(values.to_numpy() - np.where(signed, values.median(), 0))
    return pd.DataFrame(np.log(np.where(sizes > 0, sizes, np.nan)), columns=values.columns)


def _typical(values: pd.DataFrame) -> pd.Series:
    """The mean without the outer fifths, of three values or more."""
    ordered, counts = np.sort(values.to_numpy(), axis=0), values.count().to_numpy()
    places, cut = np.arange(len(values))[:, None], counts // 5
    inner = np.where((places >= cut) & (places < counts - cut), ordered, 0)
    means = inner.sum(axis=0) / np.where(counts >= 3, counts - 2 * cut, np.nan)
    return pd.Series(means, values.columns)
