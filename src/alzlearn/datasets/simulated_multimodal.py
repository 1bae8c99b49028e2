"""A simulated stand-in for the 202 ADNI subjects with MRI, PET and CSF of Zhang et al. 2011.

Each subject has a hidden severity, 0 for a typical control and 1 for typical dementia. Each
modality sees it imperfectly, so together they tell more than any one alone. The constants were
set so that a linear SVM scores about what Zhang et al. report, and against no other method.
The regions are numbered, not named: they stand for no real anatomy.
"""

import numpy as np
import pandas as pd

from alzlearn.datasets.cohort import Cohort

N_REGIONS = 93
N_NETWORKS = 8
N_SITES = 12
GROUP_SIZES = {"AD": 51, "MCI.C": 43, "MCI.NC": 56, "HC": 52}
GROUP_SEVERITY = {"AD": 1.0, "MCI.C": 0.82, "MCI.NC": 0.42, "HC": 0.0}
SEVERITY_SD = 0.2
# How far a modality's view of a subject strays from the severity.
VIEW_SD = {"mri": 0.22, "pet": 0.22, "csf": 0.34}


def simulate_multimodal(seed: int) -> Cohort:
    """Simulate 51 AD, 43 MCI.C, 56 MCI.NC and 52 HC subjects.

    Parameters
    ----------
    seed : draws the subjects. The regions and the pattern of disease are the same for any seed.

    Returns
    -------
    Cohort
        93 `mri_` volumes in mm³, 93 `pet_` uptake ratios and 3 `csf_` markers in pg/mL. Age, sex
        and site are drawn without regard to group; `mmse` and `adas` follow the severity.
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
    columns = {f"mri_{region + 1:02d}": mri[:, region] for region in range(N_REGIONS)}
    columns |= {f"pet_{region + 1:02d}": pet[:, region] for region in range(N_REGIONS)}
    columns |= _csf_markers(view["csf"], rng)

    names = pd.Index([f"sim-{row + 1:03d}" for row in range(len(groups))], name="subject")
    return Cohort(
        name="simulated_multimodal",
        simulated=True,
        features=pd.DataFrame(columns, index=names),
        subjects=pd.DataFrame({"group": groups, **_covariates(severity, rng)}, index=names),
        notes=(
            "These subjects are simulated, and calibrated so that a linear SVM scores about what "
            "Zhang et al. 2011 report. Scores on them say nothing about real patients.",
        ),
    )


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
        "site": rng.choice([f"site-{site + 1:02d}" for site in range(N_SITES)], n),
        "mmse": rng.normal(29.2 - 4.4 * impairment, 1.2).clip(0, 30).round(),
        "adas": rng.normal(6 + 11 * impairment, 3).clip(0, 70).round(1),
    }
