"""Lesson 1's pictures and checks: a scan, its regions, a cohort and the size of an effect."""

import re
from collections.abc import Callable, Mapping, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from nibabel import Nifti1Image
from nilearn import plotting
from scipy import ndimage, stats

from alzlearn.datasets.cohort import GROUPS, Cohort
from alzlearn.evaluation.tasks import Task
from alzlearn.imaging.atlas import aal
from alzlearn.imaging.grid import mni_image, on_mni_grid
from alzlearn.imaging.scans import Scan, as_scan
from alzlearn.lessons.checking import call, check, expect, expect_choice, split_conclusion
from alzlearn.plots.cohorts import cohort_label
from alzlearn.plots.display import say, show_table
from alzlearn.plots.style import BLUE, GREY, RED, draw_grid, panels
from alzlearn.userdata.tables.cells import listed

# Three slices through the posterior cingulate and the angular gyri, in mm.
SLICES = {"cut_coords": (-8, -56, 30), "black_bg": True, "draw_cross": False}
LEVEL = 51  # the last of those slices, on the 2 mm grid
# Neighbours in AAL's list are neighbours in the brain, so their colours are spread apart.
REGION_COLOURS = ListedColormap(mpl.colormaps["turbo"](np.arange(116) * 0.382 % 1))


def plot_scans(scans: Mapping[str, Scan]) -> Figure:
    """One row for each titled scan. Each is divided by its brain's mean, which removes the dose."""
    figure = Figure(figsize=(9, 2.8 * len(scans)), facecolor="black")
    for row, (title, scan) in enumerate(scans.items(), start=1):
        image, ax = as_scan(scan), figure.add_subplot(len(scans), 1, row)
        values = image.get_fdata()
        brain = values >= 0.35 * np.percentile(values[values > 0], 99)
        relative = Nifti1Image(values / values[brain].mean(), image.affine)
        plotting.plot_img(relative, axes=ax, cmap="inferno", vmin=0, vmax=1.6, **SLICES)
        ax.set_title(f"{title}: uptake / brain mean", color="white")
    return figure


def plot_atlas(scan: Scan) -> Figure:
    """The atlas's regions over a scan in MNI space."""
    figure = Figure(figsize=(9, 3.4), facecolor="black")
    ax, regions = figure.add_axes((0, 0, 1, 0.9)), mni_image(aal().labels.astype(np.int16))
    plotting.plot_roi(regions, scan, axes=ax, cmap=REGION_COLOURS, colorbar=False, **SLICES)
    figure.suptitle(f"AAL atlas: {len(aal().names)} regions, one colour each", color="white")
    return figure


def plot_scan_to_row(scan: Scan, features: pd.Series, title: str) -> Figure:
    """One slice as voxels, as regions and as regional means, and then the scan's features."""
    atlas = aal()
    means = features.filter(like="mean_").set_axis(pd.Index(atlas.names).str.replace("_", " "))
    pictures = {
        "1. voxels": (on_mni_grid(as_scan(scan)), "inferno"),
        "2. the atlas's regions": (atlas.paint(np.arange(len(means)), np.nan), REGION_COLOURS),
        "3. one mean a region": (atlas.paint(means.to_numpy(), np.nan), "inferno"),
    }
    figure, (*axes, last) = panels(4, (2.5, 3.2), 4, title)
    for ax, (step, (volume, colours)) in zip(axes, pictures.items(), strict=True):
        ax.imshow(volume[:, :, LEVEL].T, cmap=colours, origin="lower")
        ax.text(1.02, 0.5, "→", size=16, va="center", transform=ax.transAxes)
        ax.set(title=step, facecolor="black", xticks=[], yticks=[])
    largest = np.bincount(atlas.labels[:, :, LEVEL].ravel())[1:].argsort()[-6:]
    cells = means.iloc[sorted(largest)].map("{:.2f}".format)
    cells[f"… {len(features)} in all"] = "…"
    draw_grid(last, cells.to_frame(""), {})
    last.set(title="4. the features", box_aspect=3)
    return figure


def plot_effect_sizes(sizes: Sequence[float]) -> Figure:
    """Two bell curves for each value of Cohen's d, and how often the best cut is right."""
    figure, axes = panels(len(sizes), (3.0, 2.2), sharex=True, sharey=True)
    values = np.linspace(-3.5 - max(sizes), 3.5, 200)
    for ax, d in zip(axes, sizes, strict=True):
        for centre, colour, group in ((0, BLUE, "controls"), (-d, RED, "patients")):
            density = stats.norm.pdf(values, centre)
            ax.fill_between(values, density, color=colour, alpha=0.4, linewidth=0, label=group)
        ax.axvline(-d / 2, color="k", linestyle="--")
        ax.set_title(f"d = −{d:g}: the cut is right for {stats.norm.cdf(d / 2):.0%}")
        ax.set(xlabel="a feature, in standard deviations", yticks=[])
        ax.spines["left"].set_visible(False)
    axes[0].legend(frameon=False, loc="upper left")
    return figure


def effect_sizes(task: Task) -> pd.Series:
    """Cohen's d for each feature: the positive class's mean minus the other's, in pooled SDs."""
    table = pd.DataFrame(task.X, columns=task.columns)
    negative, positive = (table[task.y == label] for label in (0, 1))
    squares = sum(((part - part.mean()) ** 2).sum() for part in (negative, positive))
    pooled = np.sqrt(squares / (negative.count() + positive.count() - 2))
    return ((positive.mean() - negative.mean()) / pooled.where(pooled > 0)).dropna()


def feature_label(column: str) -> str:
    """A feature of `aal_features` in a reader's words. Any other column keeps its name.

    >>> feature_label("sd_Angular_L")
    'left Angular, SD'
    """
    found = re.fullmatch(r"(mean|sd|diff)_([A-Z]\w*?)(_[LR])?", column)
    if not found:
        return column
    measure = {"mean": "mean", "sd": "SD", "diff": "left minus right"}[found[1]]
    side = {"_L": "left ", "_R": "right ", None: ""}[found[3]]
    return f"{side}{found[2].replace('_', ' ')}, {measure}"


def plot_features(cohort: Cohort, titles: Mapping[str, str], unit: str) -> Figure:
    """Every subject's value of a few features, by group. `titles` gives each column's title."""
    figure, axes = panels(len(titles), (3.1, 2.4), title=cohort_label(cohort))
    groups = _in_order(cohort.groups)
    colours = {"HC": BLUE, "AD": RED, "impaired": RED}
    shades = [colours.get(group, GREY) for group in groups]
    places = groups.codes + np.random.default_rng(0).uniform(-0.1, 0.1, len(groups))
    tilt = 45 if len(groups.categories) > 3 else 0
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        values = cohort.features[column].to_numpy()
        sns.boxplot(x=groups, y=values, color="white", showfliers=False, ax=ax)
        ax.scatter(places, values, 6, shades, alpha=0.7, linewidth=0, zorder=3)
        ax.set_xticks(ax.get_xticks(), groups.categories, rotation=tilt, parse_math=False)
        ax.set_title(title, parse_math=False)
        ax.set_ylabel(unit)
    return figure


def show_cohort(cohort: Cohort, purpose: str) -> None:
    """The flow of subjects, the groups' age and sex, and who was left out and why."""
    label, analysed, left_out = cohort_label(cohort), len(cohort.subjects), len(cohort.left_out)
    flow = f"{analysed} subjects"
    if left_out:
        flow = f"{analysed + left_out} subjects found, {left_out} left out and {analysed} analysed"
    notes = " ".join(cohort.notes)
    say(f"{purpose} ({label}): {flow}, with {cohort.features.shape[1]} features each. {notes}")
    show_table(_group_table(cohort), f"The groups ({label}).", index=False)
    reasons = cohort.left_out.astype(str).groupby("reason")["subject"]
    reasons = reasons.agg(subjects="size", who=lambda names: listed(names, 8))
    show_table(reasons.reset_index(), f"Who was left out ({label}).", index=False)


def _group_table(cohort: Cohort) -> pd.DataFrame:
    """Each group's loss is shown too, for a rule that drops the sickest biases every score."""
    everyone = _in_order(pd.concat([cohort.groups, cohort.left_out.get("group")]))
    groups, lost = everyone[: len(cohort.subjects)], everyone[len(cohort.subjects) :]
    known = cohort.subjects.dropna(axis="columns", how="all")
    table = pd.DataFrame({"subjects": groups.value_counts()})
    if "age" in known:
        table[["mean age", "SD of age"]] = known["age"].groupby(groups).agg(["mean", "std"])
    if "sex" in known:
        for code, name in (("F", "women"), ("M", "men")):
            table[name] = groups[known["sex"].isin([code])].value_counts()
    if len(lost):
        table["left out"] = n_lost = lost.value_counts()
        table["share left out"] = (n_lost / (n_lost + table["subjects"])).map("{:.0%}".format)
    return table.rename_axis("group").reset_index()


def _in_order(groups: pd.Series) -> pd.Categorical:
    """The papers' groups from health to disease, then a user's own, then the unlabelled."""
    named = groups.astype(object).fillna("unlabelled")
    order = dict.fromkeys([*GROUPS, *sorted(set(named) - {"unlabelled"}), "unlabelled"])
    return pd.Categorical(named, list(order)).remove_unused_categories()


def _toy_scan() -> tuple[np.ndarray, np.ndarray]:
    """A few voxels of uptake, and an atlas of background and four regions."""
    rng = np.random.default_rng(0)
    labels = rng.integers(5, size=(4, 5, 6))
    return rng.uniform(50, 100, labels.shape) * (1 + labels), labels


def _cohens_d(patients: np.ndarray, controls: np.ndarray) -> float:
    t = stats.ttest_ind(patients, controls).statistic
    return t * np.sqrt(1 / len(patients) + 1 / len(controls))


@check
def check_suvr(suvr: Callable) -> str:
    uptake, labels = _toy_scan()
    inside = labels == 2
    level = ndimage.mean(uptake, inside)
    mistakes = {
        "You divide by the whole scan's mean, which the disease lowers too.": (
            uptake / uptake.mean()
        ),
        "A dose multiplies the uptake, so subtracting cannot remove it.": uptake - level,
        "You divide by the reference's sum, not its mean.": uptake / level / inside.sum(),
        "Voxels outside the reference count as zeros in your mean. Leave them out.": (
            uptake / (uptake * inside).mean()
        ),
        "Return the whole scan, not only the reference region.": uptake[inside] / level,
    }
    expect(call(suvr, uptake, inside), uptake / level, mistakes)
    expect(call(suvr, 2 * uptake, inside), uptake / level, {}, "At twice the dose, the result")
    return "Twice the dose gives the same SUVR."


@check
def check_regional_means(regional_means: Callable) -> str:
    uptake, labels = _toy_scan()
    means, sums = (measure(uptake, labels, range(5)) for measure in (ndimage.mean, ndimage.sum))
    mistakes = {
        "Label 0 is the background, not a region.": means,
        "Your regions are off by one: they are numbered from 1.": means[:-1],
        "The last region is missing. A `range` stops before its end.": means[1:-1],
        "These are sums. A large region should not get a larger value.": sums[1:],
        "Voxels outside a region count as zeros in your mean.": sums[1:] / labels.size,
    }
    expect(call(regional_means, uptake, labels), means[1:], mistakes)
    return f"A toy scan of {labels.size} voxels has become {labels.max()} features."


@check
def check_cohens_d(cohens_d: Callable) -> str:
    rng = np.random.default_rng(0)
    patients, controls = rng.normal(1.0, 0.15, 12), rng.normal(1.2, 0.1, 20)
    d, gap = _cohens_d(patients, controls), patients.mean() - controls.mean()
    mistakes = {
        "The sign is the wrong way round: lower in patients is negative.": -d,
        "You divide by the variance. The square root is missing.": d**2 / gap,
        "Your variances divide by n. Pass `ddof=1`.": (
            gap / np.sqrt((11 * patients.var() + 19 * controls.var()) / 30)
        ),
        "The groups differ in size, so their variances need weights.": (
            gap / np.sqrt((patients.var(ddof=1) + controls.var(ddof=1)) / 2)
        ),
        "The SD of everyone together includes the gap between the groups.": (
            gap / np.append(patients, controls).std()
        ),
    }
    expect(call(cohens_d, patients, controls), d, mistakes, "d")
    return (
        f"In a made-up region that loses {-gap / controls.mean():.0%} of its uptake, d is {d:.1f}."
    )


@check
def check_compare_scalings(answer: Callable) -> str:
    rng = np.random.default_rng(0)
    is_patient = np.arange(80) < 40
    dose = rng.lognormal(0, 0.15, 80)
    region = dose * rng.normal(1 - 0.15 * is_patient, 0.04)
    spared, diseased = (dose * rng.normal(1 - loss * is_patient, 0.03) for loss in (0, 0.15))
    reasons = {
        "raw": "The ratio has the larger effect here. Compare sizes, whatever their sign.",
        "ratio": "If the disease lowers the reference too, dividing by it removes the effect.",
    }

    def effect(values: np.ndarray) -> float:
        return _cohens_d(values[is_patient], values[~is_patient])

    for reference, conclusion in ((spared, "ratio"), (diseased, "raw")):
        right = np.array([effect(region), effect(region / reference)])
        mistakes = {
            "Patients come first in `effect_size`.": -right,
            "The two effects are swapped.": right[::-1],
            "Divide each subject by their own reference, not by everyone's mean.": right[[0, 0]],
        }
        found = call(answer, region, reference, is_patient, _cohens_d)
        numbers, word = split_conclusion(found, 2)
        expect(numbers, right, mistakes, "The pair of effects")
        expect_choice(word, conclusion, reasons)
    return (
        f"In a made-up study d is {effect(region):.1f} for raw uptake, "
        f"{effect(region / spared):.1f} over a region that the disease spares, and "
        f"{effect(region / diseased):z.1f} over one that it does not."
    )
