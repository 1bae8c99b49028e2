"""What a column's name suggests: its role, or a region of the brain on which to draw it.

For a role, these words only make the first guess: see `doubts.py`.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from alzlearn.userdata.tables.cells import plain
from alzlearn.userdata.tables.identifiers import UNNAMED, name_words, names_people

MODALITIES = ("mri", "pet", "csf", "plasma", "serum", "blood", "eeg", "meg", "dti", "fmri")
IDENTIFIER, DIAGNOSIS, CLINICAL = "an identifier or a date", "a diagnosis", "a clinical score"
BACKGROUND, SCORE = "describes the subject or the visit", "named like a test's score"

_COVARIATES = {
    "age": r"(?!.*\b(onset|death|diag|dem|conver|event|brain|pred|gap|group|adj|corr|resid|last))"
    r".*\b(pt)?age\b.*",
    "sex": r".*\b(sex|(pt)?gender|(fe)?male|m f)\b.*",
    "site": r".*\b(site(id)?|cent(re|er)|hospital|clinic)\b.*",
    "scanner": r".*\b(scanner|batch|plate|manufacturer|tesla|field ?strength|fldstreng)\b.*",
    "head size": r"(e ?tiv|e? ?icv|s? ?tiv|head size|(estimated )?(total )?intra ?cranial"
    r"( vol(ume)?)?)( bl| mm| cm| ml)?",
}
_ASIDE = {
    IDENTIFIER: r"(image|loni|scan|subject|patient|pt|r)?u?id|(exam|scan|vis)?date|dob|timestamp"
    r"|subject|participant|unnamed|row|rownames|fold|split",
    DIAGNOSIS: r"^dx|diagnosis|diag|conver(ter|ted|sion)"
    r"|^(group|label|class|outcome|status|target|y)$",
    CLINICAL: r"mmse\w*|mmscore|adas\w*|cdr\w*|cdglobal|faq\w*|moca|r?avlt|ecog\w*|gds|npi\w*"
    r"|m?pacc\w*|ldeltotal|digitscor|trabscor|tmt|fcsrt|cvlt|hvlt|cerad|rbans|wais|wms|bnt|updrs",
    BACKGROUND: r"(pt)?edu(c|cat|cation)?|apo ?e|bmi|weight|height|dose|ses|visit|viscode|session"
    r"|phase|months?|years?|yrs|days|time to|follow(ed| ?up)|survival|duration|onset|age|complete$"
    r"|surface holes|^mask vol",
    SCORE: r"scores?|mem|memory|executive|language|fluency|recall|naming|cog|cognition|cognitive"
    r"|visuospatial|trails|making|iq|i?adl",
}
_BOOKKEEPING = re.compile(rf"{plain(UNNAMED)}|index|idx|no|nr|n|num|number|order")
_MEASURED = re.compile(
    r"\b[pt]?tau|abeta|\bab\b|aβ|amyloid|\bnfl?\b|gfap|\bykl|trem|neurogranin|centiloid|suvr|\bwmh"
    r"|hippocamp|amygdal|entorhinal|thalam|caudate|putamen|pallid|ventric|corti[cs]|cortex|cingul"
    r"|cuneus|temporal|frontal|parietal|occipital|fusiform|insula|cerebel|thickness|protein"
    r"|lesion|bleed|network|connectivity"
)
_PLACE = re.compile(r"\b(cohort|study|dataset|source|location|city|country|lab(oratory)?)\b")
_COVARIATE_PATTERNS = {kind: re.compile(words) for kind, words in _COVARIATES.items()}
_ASIDE_PATTERNS = {why: re.compile(rf"\b({words})\b") for why, words in _ASIDE.items()}
# FreeSurfer's Desikan-Killiany regions, and the AAL region that lies nearest. For pictures only.
_NEAREST_IN_AAL = {
    "caudalanteriorcingulate": "Cingulum_Mid", "caudalmiddlefrontal": "Frontal_Mid",
    "entorhinal": "ParaHippocampal", "inferiorparietal": "Angular",
    "inferiortemporal": "Temporal_Inf", "isthmuscingulate": "Cingulum_Post",
    "lateraloccipital": "Occipital_Mid", "lateralorbitofrontal": "Frontal_Mid_Orb",
    "medialorbitofrontal": "Frontal_Med_Orb", "middletemporal": "Temporal_Mid",
    "paracentral": "Paracentral_Lobule", "parsopercularis": "Frontal_Inf_Oper",
    "parsorbitalis": "Frontal_Inf_Orb", "parstriangularis": "Frontal_Inf_Tri",
    "pericalcarine": "Calcarine", "posteriorcingulate": "Cingulum_Mid",
    "rostralanteriorcingulate": "Cingulum_Ant", "rostralmiddlefrontal": "Frontal_Mid",
    "superiorfrontal": "Frontal_Sup", "superiorparietal": "Parietal_Sup",
    "superiortemporal": "Temporal_Sup", "temporalpole": "Temporal_Pole_Mid",
    "transversetemporal": "Heschl",
}  # fmt: skip
_FREESURFER = re.compile(r"(?:mri_|pet_)?(?:ctx[-_])?(lh|rh|left|right)[-_ ]([a-z]+)")
_SIDED = re.compile(r"(?i)_[LR]$|vermis_")


def words(name: str) -> str:
    """A name in lower-case words, without digits and without a prefix such as mri_.

    >>> words("MRI_fieldStrength2")
    'field strength'
    """
    found = name_words(name)
    return " ".join(found[1:] if len(found) > 1 and found[0] in MODALITIES else found)


def prefix(name: str) -> str:
    """What stands before a name's first underscore, if it has one."""
    return name.partition("_")[0].lower() if "_" in name else ""


def covariate_kind(name: str) -> str:
    """ "age", "sex", "site", "scanner" or "head size", if the name says so.

    >>> [covariate_kind(name) for name in ("Age_at_LP", "eTIV", "brain_age_gap")]
    ['age', 'head size', '']
    """
    text = words(name)
    kinds = (kind for kind, pattern in _COVARIATE_PATTERNS.items() if pattern.fullmatch(text))
    return "" if _MEASURED.search(text) else next(kinds, "")


def is_place(name: str) -> bool:
    """Whether the name is that of a site or its like, of which a model may meet new ones."""
    return covariate_kind(name) in ("site", "scanner") or _PLACE.search(words(name)) is not None


def is_measurement(name: str) -> bool:
    """Whether the name is that of a known biomarker or part of the brain."""
    return _MEASURED.search(words(name)) is not None


def reason_in_name(name: str) -> str:
    """Why a column of this name would be no feature, if there is a reason."""
    if names_people(name) or _BOOKKEEPING.fullmatch(plain(name)):
        return IDENTIFIER
    # A z-score or a w-score is a measurement on another scale.
    text = re.sub(r"\b[zwt] ?scores?", "", words(name))
    whole = re.sub(r"[\W\d_]+", " ", name.lower()).strip()  # MoCA is one word
    for reason, pattern in _ASIDE_PATTERNS.items():
        if pattern.search(text) or (reason == CLINICAL and pattern.search(whole)):
            overruled = is_measurement(name) or (reason == SCORE and prefix(name) in MODALITIES)
            return "" if overruled and reason != IDENTIFIER else reason
    return ""


def diagnoses(columns: Iterable[str]) -> list[str]:
    """The columns that are named like a diagnosis."""
    return [name for name in columns if reason_in_name(name) == DIAGNOSIS]


def have_siblings(names: Sequence[str]) -> list[bool]:
    """Whether each name shares its first or last word with two others, as one instrument's do.

    >>> have_siblings(["mri_v1", "mri_v2", "mri_v3", "mri_coil"])
    [True, True, True, False]
    """
    split = [words(name).split() or [""] for name in names]
    firsts, lasts = (Counter(each[end] for each in split) for end in (0, -1))
    return [max(firsts[each[0]], lasts[each[-1]]) > 2 for each in split]


def may_be_regions(features: Iterable[str]) -> bool:
    """A quick look at the names, which spares most tables the loading of an atlas."""
    return any(_SIDED.search(name) or _FREESURFER.match(name.lower()) for name in features)


def values_by_region(values: pd.Series, regions: Collection[str]) -> tuple[pd.Series, bool]:
    """The values of those features that measure one of an atlas's `regions`, under its name.

    Where features share a region, the value furthest from zero counts. The flag says whether a
    region of FreeSurfer's, such as `lh_precuneus_volume`, stands on its nearest one in the atlas.

    >>> weights = pd.Series({"mean_Insula_L": 0.5, "sd_Insula_L": 2.0, "csf_tau": 1.0})
    >>> found, approximate = values_by_region(weights, ["Insula_L"])
    >>> found.to_dict(), approximate
    ({'Insula_L': 0.5}, False)
    """
    known = {region.lower(): region for region in regions}
    found, approximate = {}, False
    for feature, value in values.dropna().sort_values(key=abs).items():
        name = str(feature).lower()
        if region := known.get(re.sub(r"^(mri_|pet_)?(mean_)?", "", name)):
            found[region] = value
        elif parts := _FREESURFER.match(name):
            nearest = f"{_NEAREST_IN_AAL.get(parts[2], parts[2])}_{parts[1][0]}"
            if region := known.get(nearest.lower()):
                found[region], approximate = value, True
    return pd.Series(found, dtype=float), approximate
