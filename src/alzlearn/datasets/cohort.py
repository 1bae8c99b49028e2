"""The one shape in which subjects reach the notebooks, whatever their source."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

GROUPS = ("HC", "MCI.NC", "MCI", "MCI.C", "AD")
RECIPE_COLUMN = "scan_recipe"
_SPELLINGS = {
    "HC": "hc cn nc nl smc normal control controls healthy healthycontrol cognitivelynormal",
    "AD": "ad dementia alzheimer alzheimers alzheimersdisease",
    "MCI": "mci emci lmci",
    "MCI.C": "mcic cmci pmci",
    "MCI.NC": "mcinc ncmci smci",
}
GROUP_OF = {word: group for group, words in _SPELLINGS.items() for word in words.split()}
SEX_OF = {"f": "F", "female": "F", "woman": "F", "w": "F", "m": "M", "male": "M", "man": "M"}


@dataclass(frozen=True)
class Cohort:
    """Subjects and their features: two tables, both indexed by the subjects' names.

    `features` holds floats, with NaN for a missing value. In a multimodal table its columns start
    with "mri_", "pet_" or "csf_". `subjects` holds `group`, which is one of GROUPS or missing, and
    where known `age`, `sex` ("F" or "M"), `site`, `mmse`, `adas` and further covariates. A user's
    also has `label`, in their own words: someone labelled "FTD" has no group, yet has a label.
    """

    name: str  # the `dataset` of results.csv, such as "adni" or "simulated_pet"
    simulated: bool
    features: pd.DataFrame
    subjects: pd.DataFrame
    # Everyone who was found and is not analysed, with their `group` where it is known.
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame(columns=["subject", "reason"]).copy)
    notes: tuple[str, ...] = ()  # what a reader of the results needs, such as which assay was used
    set_aside: Mapping[str, str] = field(default_factory=dict)  # why a column is not a feature
    recipe: str = ""  # route, template and atlas; features of different recipes are not comparable

    @property
    def labels(self) -> pd.Series:
        """Each subject's label in the source's own words; missing if they have none."""
        return self.subjects.get("label", self.subjects["group"])

    @property
    def groups(self) -> pd.Series:
        """Each subject's group, or else their label."""
        return self.subjects["group"].astype(object).fillna(self.labels)

    @property
    def unlabelled(self) -> pd.Series:
        """Whether each subject has no label of any kind."""
        return self.groups.isna()

    def to_table(self) -> pd.DataFrame:
        """Subjects and features in one table, as the FEATURES setting takes it."""
        subjects = self.subjects.drop(columns=["label", *self.features], errors="ignore")
        subjects["group"] = self.groups
        subjects.insert(0, "data_kind", "simulated" if self.simulated else "real")
        if self.recipe:
            subjects[RECIPE_COLUMN] = self.recipe
        return subjects.join(self.features).rename_axis("subject").reset_index()


def left_out_table(reasons: Mapping[str, str], subjects: pd.DataFrame) -> pd.DataFrame:
    """The `left_out` of a Cohort: each subject, their group or else their label, and the reason."""
    table = pd.DataFrame(sorted(reasons.items()), columns=["subject", "reason"])
    groups = subjects["group"].astype(object).fillna(subjects["label"])
    return table.assign(group=table["subject"].map(groups))
