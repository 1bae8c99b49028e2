"""The one shape in which subjects reach the notebooks, whatever their source."""

from dataclasses import dataclass, field

import pandas as pd

GROUPS = ("HC", "MCI.NC", "MCI", "MCI.C", "AD")


def _nobody() -> pd.DataFrame:
    return pd.DataFrame(columns=["subject", "reason"])


@dataclass(frozen=True)
class Cohort:
    """Subjects and their features.

    Attributes
    ----------
    name : the `dataset` of results.csv, such as "adni" or "simulated_pet".
    simulated : whether the subjects are made up.
    features : floats, one row a subject, indexed by subject name. NaN is a missing value, which
        is imputed inside each training fold. In a multimodal table the columns start with
        "mri_", "pet_" or "csf_".
    subjects : the same index. `group` is one of GROUPS, or missing for an unlabelled subject.
        Where known: `age`, `sex` ("F" or "M"), `site`, `mmse` and `adas`.
    left_out : the `subject` and `reason` of everyone who was found and is not analysed.
    notes : sentences that a reader of the results needs, such as which assay was used.
    """

    name: str
    simulated: bool
    features: pd.DataFrame
    subjects: pd.DataFrame
    left_out: pd.DataFrame = field(default_factory=_nobody)
    notes: tuple[str, ...] = ()
