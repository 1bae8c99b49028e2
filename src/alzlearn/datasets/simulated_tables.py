"""Simulated tables: a stand-in for ADNI's MRI, PET and CSF, and a study with confounds."""

import numpy as np
import pandas as pd
from scipy.special import softmax

from alzlearn.datasets.cohort import Cohort

N_REGIONS = 93
N_NETWORKS = 8
N_SITES = 12
GROUP_SIZES = {"AD": 51, "MCI.C": 43, "MCI.NC": 56, "HC": 52}
GROUP_SEVERITY = {"AD": 1.0, "MCI.C": 0.82, "MCI.NC": 0.42, "HC": 0.0}
SEVERITY_SD = 0.2
# How far a modality's view of a subject strays from the severity.
VIEW_SD = {"mri": 0.22, "pet": 0.22, "csf": 0.34}
# The confounded study: the volumes that the disease changes, and how much older its patients are.
N_SHRUNK, N_VENTRICLES, AGE_GAP = 10, 2, 9.0


def simulate_multimodal(seed: int) -> Cohort:
    """Simulate the 202 ADNI subjects of Zhang et al. 2011, with the same anatomy for any seed.

    They have 93 `mri_` volumes in mm³, 93 `pet_` uptake ratios and 3 `csf_` markers in pg/mL. The
    regions are numbered, not named: they stand for no real anatomy.

    Each subject has a hidden severity, 0 for a typical control and 1 for typical dementia. Each
    modality sees it imperfectly, so together they tell more than any one alone. The constants were
    set so that a linear SVM scores about what Zhang et al. report, and against no other method.
    """
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(list(GROUP_SIZES), list(GROUP_SIZES.values())))
    severity = rng.normal([GROUP_SEVERITY[group] for group in groups], SEVERITY_SD)
    view = {modality: rng.normal(severity, sd) for modality, sd in VIEW_SD.items()}

    anatomy = np.random.default_rng(0)
    volumes = anatomy.lognormal(np.log(6000), 0.9, N_REGIONS)
    uptakes = anatomy.uniform(0.9, 1.5, N_REGIONS)
    mri = volumes * _regional_change(view["mri"], anatomy, rng, worst_loss=0.27, spread=0.14)
    pet = uptakes * _regional_change(view["pet"], anatomy, rng, worst_loss=0.185, spread=0.09)
    columns = dict(zip(_numbered("mri_{:02}", N_REGIONS), mri.T, strict=True))
    columns |= zip(_numbered("pet_{:02}", N_REGIONS), pet.T, strict=True)
    columns |= _csf_markers(view["csf"], rng)

    names = pd.Index(_numbered("sim-{:03}", len(groups)), name="subject")
    features = pd.DataFrame(columns, names)
    subjects = pd.DataFrame({"group": groups, **_covariates(severity, rng)}, names)
    note = (
        "These subjects are simulated, and calibrated so that a linear SVM scores about what "
        "Zhang et al. 2011 report. Scores on them say nothing about real patients."
    )
    return Cohort("simulated_multimodal", True, features, subjects, notes=(note,))


def _regional_change(
    severity: np.ndarray,
    anatomy: np.random.Generator,
    rng: np.random.Generator,
    worst_loss: float,
    spread: float,
) -> np.ndarray:
    """Each subject's regions as multiples of a typical control's."""
    # A few regions bear the brunt of the disease, and most are hardly touched.
    loss = worst_loss * np.exp(-anatomy.permutation(N_REGIONS) / 14)
    networks = anatomy.normal(size=(N_NETWORKS, N_REGIONS))
    networks /= np.linalg.norm(networks, axis=0)
    # Healthy differences, of variance 1: the whole brain, networks of regions, single regions.
    n = len(severity)
    healthy = (
        np.sqrt(0.2) * rng.normal(size=(n, 1))
        + np.sqrt(0.4) * rng.normal(size=(n, N_NETWORKS)) @ networks
        + np.sqrt(0.4) * rng.normal(size=(n, N_REGIONS))
    )
    return np.exp(spread * healthy - np.outer(severity, loss))


def _csf_markers(severity: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Amyloid falls with severity; the two forms of tau rise, and move together."""
    amyloid, tangles, total, phosphorylated = rng.normal(size=(4, len(severity)))
    return {
        "csf_abeta42": 205 * np.exp(-0.38 * severity + 0.14 * amyloid),
        "csf_tau": 65 * np.exp(0.52 * severity + 0.3 * tangles + 0.2 * total),
        "csf_ptau": 23 * np.exp(0.52 * severity + 0.3 * tangles + 0.2 * phosphorylated),
    }


def _covariates(severity: np.ndarray, rng: np.random.Generator) -> dict[str, np.ndarray]:
    n = len(severity)
    # Test scores hold up at first and then fall away.
    impairment = severity.clip(min=0) ** 2
    return {
        "age": rng.normal(75, 6.5, n).clip(55, 90).round(1),
        "sex": rng.choice(["F", "M"], n, p=[0.35, 0.65]),
        "site": rng.choice(_numbered("site-{:02}", N_SITES), n),
        "mmse": rng.normal(29.2 - 4.4 * impairment, 1.2).clip(0, 30).round(),
        "adas": rng.normal(6 + 11 * impairment, 3).clip(0, 70).round(1),
    }


def simulate_confounded(
    seed: int,
    *,
    effect: float = 0.0,
    n_patients: int = 90,
    n_controls: int = 120,
    n_features: int = 90,
    n_sites: int = 3,
    curvature: float = 0.0,
    site_scatter: float = 0.0,
    site_slopes: float = 0.0,
) -> Cohort:
    """Simulate volumes that depend on age, sex, site and head size, and perhaps on the disease.

    Parameters
    ----------
    seed : int
    effect : float
        At 0 the disease does nothing. At 1 it shrinks ten volumes by 0.6 SD, and enlarges two
        ventricles by 2 SD. Each SD is that of all subjects without the disease's effect.
    n_patients, n_controls, n_features, n_sites : int
    curvature : float
        How much faster the volumes shrink beyond the age of 75, in SDs for each decade.
    site_scatter : float
        The SD of the logarithm of each site's scale.
    site_slopes : float
        How much the loss with age, and the patients' age, differ between sites.

    Returns
    -------
    Cohort
        With the groups "AD" and "HC", nine years apart in age, and 2% of the values missing.

    Examples
    --------
    >>> simulate_confounded(0).features.shape
    (210, 90)
    """
    rng = np.random.default_rng(seed)
    ill = rng.permutation(np.arange(n_patients + n_controls) < n_patients)
    n = len(ill)
    leaning = np.linspace(-1, 1, n_sites)
    site = np.where(ill, *(rng.choice(n_sites, n, p=softmax(s * leaning)) for s in (0.9, -0.9)))
    age = rng.normal(67, 6, n) + AGE_GAP * ill * (1 + site_slopes * leaning[site])
    male = rng.random(n) < np.where(ill, 0.4, 0.6)

    decades = (age - 71) / 10
    ageing = decades * (1 + site_slopes * leaning[site]) + curvature * np.maximum(age - 75, 0) / 10
    ventricle = np.arange(n_features) < N_VENTRICLES
    loss = np.where(ventricle, -1.2, rng.uniform(0.2, 0.8, n_features))
    head = 0.6 * rng.standard_normal(n) + 0.7 * male
    scatter = rng.lognormal(0, site_scatter, n_sites)[site, None]
    values = scatter * (head[:, None] + 0.8 * rng.standard_normal((n, n_features)))
    values += rng.normal(0, 0.4, (n_sites, n_features))[site] - np.outer(ageing, loss)
    shrunk = ~ventricle & (np.arange(n_features) < N_VENTRICLES + N_SHRUNK)
    values += effect * np.outer(ill, (2.0 * ventricle - 0.6 * shrunk) * values.std(axis=0))

    volumes = rng.uniform(1000, 15000, n_features) * (1 + 0.08 * values)
    volumes[rng.random(volumes.shape) < 0.02] = np.nan
    index = pd.Index(_numbered("sim-{:04}", n), name="subject")
    columns = _numbered("mri_volume_{:02}", n_features)
    group = np.where(ill, "AD", "HC")
    subjects = {
        "group": group,
        "label": group,
        "age": age.round(1),
        "sex": np.where(male, "M", "F"),
        "site": [f"site {number + 1}" for number in site],
    }
    features = pd.DataFrame(volumes.round(1), index, columns)
    return Cohort("simulated_confounded", True, features, pd.DataFrame(subjects, index))


def _numbered(pattern: str, n: int) -> list[str]:
    return [pattern.format(number) for number in range(1, n + 1)]
