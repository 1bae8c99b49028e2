"""Slices of the brain: registered scans under its outline, and a value for each region."""

import hashlib
import re
import textwrap
from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from alzlearn.compute.files import atomic_path
from alzlearn.imaging.atlas import load_atlas
from alzlearn.imaging.grid import mni_image
from alzlearn.imaging.quality import brain_outline
from alzlearn.imaging.templates import stand_in_template

MAX_ON_A_SHEET = 24
_LEVELS_MM = (-30, -12, 8, 30, 48)


def plot_outlines(
    outlines: Mapping[str, tuple[np.ndarray, ...]], quality: pd.DataFrame, title: str
) -> Figure:
    """Draw registered scans under the outline of the MNI brain; blue is what was not measured.

    Failed scans come first, then the worst fits, and no more than 24 are drawn.

    Parameters
    ----------
    outlines : mapping of str to three planes
    quality : DataFrame
        The attributes of these names of what `process_scans` returns.
    title : str

    Returns
    -------
    Figure

    Examples
    --------
    >>> checks = {"fit": 0.9, "coverage": 1.0, "passed": True, "reason": ""}
    >>> figure = plot_outlines({"s1": brain_outline()}, pd.DataFrame([checks], ["s1"]), "Scans")
    >>> figure.axes[0].get_title()
    's1: fit 0.90, coverage 100%, passed'
    """
    shown = quality.loc[list(outlines)].sort_values(["passed", "fit"]).head(MAX_ON_A_SHEET)
    if len(shown) < len(outlines):
        title = f"{title} (the worst {len(shown)} of {len(outlines)})"
    columns = 1 if len(shown) < 2 else 2
    rows = max(-(-len(shown) // columns), 1)
    figure = Figure(figsize=(5.5 * columns, 2.5 * rows + 0.4), layout="constrained")
    figure.suptitle(title, parse_math=False)
    colours = mpl.colormaps["gray"].with_extremes(bad="#0b3c6b")
    edges = _side_by_side(brain_outline(), fill=0)
    for place, (subject, checks) in enumerate(shown.iterrows(), start=1):
        axes = figure.add_subplot(rows, columns, place, xticks=[], yticks=[])
        picture = _side_by_side(outlines[str(subject)], fill=np.nan)
        axes.imshow(picture, cmap=colours, vmin=0, vmax=1.7, origin="lower")
        axes.contour(edges, levels=[0.5], colors="#E69F00", linewidths=0.8)
        for left_edge in np.cumsum([plane.shape[1] for plane in brain_outline()[:2]]):
            axes.text(left_edge + 2, len(picture) - 10, "L", color="white", size=9)
        verdict = "passed" if checks["passed"] else "LEFT OUT"
        scores = f"fit {checks['fit']:.2f}, coverage {checks['coverage']:.0%}, {verdict}"
        axes.set_title(f"{str(subject)[:40]}: {scores}", size=10, parse_math=False)
        axes.set_xlabel(
            textwrap.fill(checks["reason"].split(". ")[0], 65), size=9, parse_math=False
        )
    if shown.empty:
        figure.text(0.5, 0.5, "No scan could be drawn.", ha="center")
    return figure


def write_outlines(
    folder: Path, outlines: Mapping[str, tuple[np.ndarray, ...]], quality: pd.DataFrame
) -> dict[str, Path]:
    """Save each scan's outline picture as a PNG file.

    Parameters
    ----------
    folder : Path
        Where to write them. It is made if need be.
    outlines, quality
        As in `plot_outlines`.

    Returns
    -------
    dict of str to Path
        Each subject's file.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> quality = pd.DataFrame({"fit": 0.9, "coverage": 1.0, "passed": True, "reason": ""}, ["s1"])
    >>> with TemporaryDirectory() as folder:
    ...     write_outlines(Path(folder), {"s1": brain_outline()}, quality)["s1"].suffix
    '.png'
    """
    paths = {}
    for subject, planes in outlines.items():
        # The digest keeps apart names that differ only in case or in unsafe characters.
        digest = hashlib.sha256(subject.encode()).hexdigest()[:8]
        paths[subject] = folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', subject)[:60]}-{digest}.png"
        with atomic_path(paths[subject]) as scratch:
            plot_outlines({subject: planes}, quality, "Scan in MNI space").savefig(scratch, dpi=110)
    return paths


def _side_by_side(planes: tuple[np.ndarray, ...], fill: float) -> np.ndarray:
    height = max(len(plane) for plane in planes)
    padded = [np.pad(p, [(0, height - len(p)), (0, 0)], constant_values=fill) for p in planes]
    return np.hstack(padded).astype(float)


def plot_regions(
    values: pd.Series,
    title: str,
    label: str,
    *,
    atlas: Path | None = None,
    limit: float | None = None,
) -> Figure:
    """Colour each region by its value: blue below zero, red above, grey where there is none.

    `values` is indexed by region name, such as "Precuneus_L". The colour scale ends at `limit`,
    by default the largest value.
    """
    from nilearn import plotting  # slow to load

    regions = load_atlas(atlas)
    values = values.rename(index=str)
    if unknown := [name for name in values.index if name not in regions.names]:
        raise ValueError(f"{unknown[0]!r} is not a region's name, such as {regions.names[0]!r}.")
    by_region = values.reindex(regions.names).to_numpy(dtype=float)
    limit = limit or float(np.abs(by_region[np.isfinite(by_region)]).max(initial=0)) or 1.0
    # nilearn leaves zeros transparent, so a true zero is nudged and a missing value becomes one.
    by_region = np.nan_to_num(np.where(by_region == 0, 1e-4 * limit, by_region))
    figure = Figure(figsize=(11, 3.1), facecolor="white")
    display = plotting.plot_img(
        mni_image(regions.paint(by_region / limit)),
        display_mode="z",
        cut_coords=_LEVELS_MM,
        bg_img=mni_image(regions.paint(np.ones(len(by_region)))),
        bg_vmin=-1,
        bg_vmax=2,
        axes=figure.add_axes((0, 0, 0.9, 0.88)),
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        threshold=1e-6,
        resampling_interpolation="nearest",
        black_bg=False,
        colorbar=False,
    )
    display.add_contours(stand_in_template(), levels=[1.0], colors="0.3", linewidths=0.5)
    scale = ScalarMappable(Normalize(-limit, limit), "RdBu_r")
    figure.colorbar(scale, cax=figure.add_axes((0.91, 0.1, 0.015, 0.75)), label=label)
    figure.suptitle(title, parse_math=False)
    return figure
