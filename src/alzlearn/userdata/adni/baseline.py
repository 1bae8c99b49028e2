"""What an ADNI download holds of each subject at baseline: a scan, volumes, CSF, demographics."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from alzlearn.datasets.cohort import SEX_OF
from alzlearn.imaging.dicom import is_dicom_file
from alzlearn.userdata.adni.download import (
    FIRST_VISITS,
    PTID,
    TELLING_COLUMNS,
    Download,
    read_keys,
    without_codes,
)
from alzlearn.userdata.scan_folders import image_files
from alzlearn.userdata.tables.cells import Table, plain

MAX_GAP_DAYS = 90
WANTED = "Coreg, Avg, Std Img and Vox Siz, Uniform Resolution"
# Other tracers put their name first, so the whole description must match.
_SMOOTHING_MM = {plain(WANTED): 8, plain("Coreg, Avg, Std Img and Vox Siz, Uniform 6mm Res"): 6}
_IMAGE_FOLDER = re.compile(rf"/({PTID.pattern})/([^/]+)/(\d{{4}}-\d\d-\d\d)[^/]*/[IS](\d+)$")
_IMAGE_ID = re.compile(r"_I(\d+)\.")

INTRACRANIAL = "ST10CV"
_UNUSABLE = ("fail", "hippocampusonly")
# The ST numbers that each regional rating covers, from ADNI's dictionary of the tables.
_RATED = {
    "TEMPQC": (60, 119, 26, 85, 58, 117, 32, 91, 40, 99),
    "FRONTQC": (25, 84, 51, 110, 56, 115, 15, 74, 55, 114, 39, 98),
    "PARQC": (49, 108, 57, 116, 59, 118, 43, 102, 31, 90),
    "OCCQC": (38, 97, 35, 94, 48, 107, 23, 82),
    "INSULAQC": (129, 130),
    "BGQC": (53, 112, 16, 75, 42, 101),
    "CWMQC": (20, 79, 150, 151, 152, 28, 87),
    "VENTQC": (37, 96, 30, 89, 127, 9, 8, 21, 80),
    "HIPPOQC": (26, 85, 24, 83, 44, 103, 12, 71),
    "LHIPQC": (29,),
    "RHIPQC": (88,),
}

# Each marker's columns, its name in a comment, and the range that Elecsys measures, in pg/mL.
# Some tables censor there and some extrapolate.
_MARKERS = {
    "csf_abeta42": (("ABETA42", "ABETA"), r"a-?beta ?(?:42)?", 200, 1700),
    "csf_tau": (("TAU",), r"(?:t-?)?tau", 80, 1300),
    "csf_ptau": (("PTAU",), r"p-?tau(?:181)?", 8, 120),
}
_SEX = SEX_OF | {"1": "M", "2": "F"}


def list_images(download: Download) -> pd.DataFrame:
    """Every image's `ptid`, `rid`, `date`, `image` ID, `path` and `level` of processing.

    `smoothing_mm` is 6 or 8 at the wanted level, and otherwise 0, as it is for a folder that
    holds only metadata.
    """
    rows = []
    for folder, names in download.files.items():
        if match := _IMAGE_FOLDER.search(folder.absolute().as_posix()):
            ptid, rid, description, date, number = match.groups()
            level = " ".join(description.replace("_", " ").split())
            smoothing = _SMOOTHING_MM.get(plain(description), 0)
            if not (found := _images_in(folder, names, int(number))):
                found, level, smoothing = [(int(number), folder)], "metadata with no image", 0
            rows += [(ptid, int(rid), date, *image, level, smoothing) for image in found]
    columns = ["ptid", "rid", "date", "image", "path", "level", "smoothing_mm"]
    images = pd.DataFrame(rows, columns=columns)
    return images.assign(date=pd.to_datetime(images["date"], format="%Y-%m-%d", errors="coerce"))


def _images_in(folder: Path, names: list[str], number: int) -> list[tuple[int, Path]]:
    """The ID and path of each image in a folder. Files that name no ID take the folder's."""

    def image_id(name: str) -> int:
        return int(match[1]) if (match := _IMAGE_ID.search(name)) else number

    if not names:  # reported when it is read
        return [(number, folder)]
    files = [(image_id(path.name), path) for path in image_files(folder, names)]
    slices = {image_id(name) for name in names if is_dicom_file(folder / name)}
    series = [(id_, folder if len(slices) == 1 else folder / f"*_I{id_}.*") for id_ in slices]
    return files + [image for image in sorted(series) if image[0] not in dict(files)]


def choose_scans(
    images: pd.DataFrame, baseline_dates: pd.Series
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Each subject's level-4 scan nearest to baseline, and the reason of anyone who has none.

    All are at the commoner smoothing. A subject with no baseline date gets the earliest. Of two on
    one day, the later image ID wins.
    """
    reasons = {
        rid: f"no FDG scan described as '{WANTED}'; found: {'; '.join(sorted(set(levels)))}"
        for rid, levels in images.groupby("rid")["level"]
    }
    wanted = images[images["smoothing_mm"] > 0].assign(visit="bl")  # so that the undated count
    wanted = wanted.sort_values(["date", "image"], ascending=[True, False])
    near = {mm: _at_baseline(wanted[wanted["smoothing_mm"] == mm], baseline_dates) for mm in (8, 6)}
    commoner, rarer = (6, 8) if len(near[6]) > len(near[8]) else (8, 6)
    late = f"no FDG scan within {MAX_GAP_DAYS} days of the baseline diagnosis"
    mixed = f"the scan is smoothed differently from the others, which are at {commoner} mm"
    reasons |= dict.fromkeys(wanted["rid"], late) | dict.fromkeys(near[rarer].index, mixed)
    return near[commoner], reasons


def freesurfer_sources(
    download: Download, baseline_dates: pd.Series, pool: bool
) -> dict[str, pd.DataFrame]:
    """Volumes over intracranial volume by RID, under a phrase that names their source.

    Each table, which is one version of FreeSurfer, and each field strength is a source of its
    own: they differ systematically. With `pool` they become one, on the regions that all share.
    """
    sources = {}
    for table in download.tables("UCSFFSX.*").values():
        rows = _volumes(table)
        for scanner, scans in rows.groupby(_scanners(table)):
            volumes = _at_baseline(scans, baseline_dates).filter(like="mri_")
            if len(volumes):
                sources[f"{table.path.name}{scanner}"] = volumes.dropna(axis="columns", how="all")
    if not pool or len(sources) < 2:
        return sources
    largest_first = sorted(sources.values(), key=len, reverse=True)
    pooled = pd.concat(largest_first, join="inner")
    return {f"{' and '.join(sources)}, pooled": pooled[~pooled.index.duplicated()].sort_index()}


def _volumes(table: Table) -> pd.DataFrame:
    """The usable scans, with the better of two for one visit first."""
    intracranial = _measurements(table, table.require(INTRACRANIAL))
    regions = {plain(name).upper() for name in table.columns} - {INTRACRANIAL}
    volumes = pd.DataFrame(
        {
            f"mri_{region}": _measurements(table, region) / intracranial
            for region in sorted(regions)
            if re.fullmatch(r"ST\d+[CS]V", region)
        },
        index=table.rows,
    )
    for rating, numbers in _RATED.items():
        covered = volumes.columns.isin([f"mri_ST{n}{kind}V" for n in numbers for kind in "CS"])
        volumes.loc[table.text(rating).map(plain) == "fail", covered] = np.nan
    # Most scans of the newest table were never rated, so a pass is preferred but not required.
    quality = table.text("OVERALLQC").map(plain)
    usable = ~quality.isin(_UNUSABLE) & (intracranial > 0) & volumes.notna().any(axis="columns")
    if not table.find(*_RATED):
        usable &= quality != "partial"  # nothing says which regions failed
    accelerated = table.text("IMAGETYPE").map(plain).str.startswith("accelerated")
    rank = 2 * (quality != "pass") + 2 * (quality == "partial") + accelerated
    rows = pd.concat([read_keys(table), volumes], axis="columns")
    return rows.loc[rank[usable].sort_values(kind="stable").index]


def _scanners(table: Table) -> pd.Series:
    """A phrase for each row's field strength."""
    tesla = table.text("FIELD_STRENGTH", "FLDSTRENG").str.extract(r"^(\d)", expand=False)
    stated = tesla.map({"1": " at 1.5 T", "2": " at 3 T", "3": " at 3 T"})  # some report 2.89 T
    # Failing that, the phase is the best sign: ADNI1 was mostly at 1.5 T, and the rest at 3 T.
    phase = table.text("PHASE", "COLPROT").map(plain)
    return stated.fillna(phase.map({"adni1": " for ADNI1", "": ""})).fillna(" after ADNI1")


def csf_sources(download: Download, baseline_dates: pd.Series) -> dict[str, pd.DataFrame]:
    """Each table's markers by RID, under a phrase that names its assay, whose scale is its own."""
    tables = download.tables("UPENNBIOMK.*")
    tables |= {name: t for name, t in download.tables("ADNIMERGE").items() if t.find("ABETA")}
    sources = {}
    for name, table in tables.items():
        elecsys = "MASTER" not in name or table.find("ABETA42") is not None
        markers = _at_baseline(_samples(table, elecsys), baseline_dates)[list(_MARKERS)]
        sources[f"the {'Elecsys' if elecsys else 'AlzBio3'} assay in {table.path.name}"] = markers
    return sources


def _samples(table: Table, elecsys: bool) -> pd.DataFrame:
    rows = read_keys(table)
    for marker, (names, word, low, high) in _MARKERS.items():
        values = _measurements(table, table.require(*names))
        if elecsys:
            # Beyond the range the cell is blank, and the comment says "Tau>1300, PTau>120".
            flag = rf"(?i)(?<![a-z-]){word}\s*([<>])"
            side = table.text("COMMENT", "COMMENTS").str.extract(flag, expand=False)
            values = values.fillna(side.map({"<": low, ">": high}).astype(float)).clip(low, high)
        rows[marker] = values
    # A sample measured in several batches gets ADNI's MEDIAN row or, failing that, our median.
    rows["official"] = table.text("BATCH").str.upper() == "MEDIAN"
    rows = rows.dropna(subset=list(_MARKERS), how="all")
    rows["date"] = rows["date"].fillna(rows.groupby(["rid", "visit"])["date"].transform("first"))
    sample = ["rid", "visit", "date"]
    has_official = rows.groupby(sample, dropna=False)["official"].transform("any")
    rows = rows[rows["official"] == has_official]
    return rows.groupby(sample, dropna=False)[list(_MARKERS)].median().reset_index()


def read_demographics(download: Download, baseline_dates: pd.Series) -> pd.DataFrame:
    """`ptid`, `age`, `sex`, `education`, `mmse` and `adas` by RID, from the first table with it."""
    parts = []
    for table in download.tables("ADNIMERGE|PTDEMOG").values():
        rows = read_keys(table)
        start = baseline_dates.reindex(rows["rid"]).set_axis(rows.index).fillna(rows["date"])
        # Only the year of birth is sure to be there, so the birthday is taken as mid-year.
        born = table.text("PTDOBYY", "PTDOB").str.replace(
            r"^(\d)[ ,.](?=\d{3}$)", r"\1", regex=True
        )
        year = born.str.extract(r"(\d{4})", expand=False).astype(float)
        since_birth = (start.dt.year + start.dt.day_of_year / 365.25 - year - 0.5).round(1)
        sex = table.text("PTGENDER").str.removesuffix(".0").map(plain).map(_SEX)
        age = _measurements(table, "AGE").fillna(since_birth)
        parts.append(rows.assign(age=age, sex=sex, education=_measurements(table, "PTEDUCAT")))
    for score in ("MMSE", "ADAS"):  # of ADAS-Cog, the 11-item total
        for table in download.tables(f"ADNIMERGE|{score}.*").values():
            scores = _measurements(table, *TELLING_COLUMNS[score]).dropna().rename(score.lower())
            rows = read_keys(table).join(scores, how="inner")
            parts.append(_at_baseline(rows, baseline_dates).reset_index())
    for table in download.collections:
        rids = table.text("Subject").str.extract(PTID, expand=False).astype(float)
        sex = table.text("Sex").map(plain).map(SEX_OF)
        rows = pd.DataFrame({"rid": rids, "age": _measurements(table, "Age"), "sex": sex})
        parts.append(rows.dropna(subset="rid").astype({"rid": int}).sort_values("age"))
    known = pd.concat(parts).groupby("rid").first() if parts else pd.DataFrame()
    return known.reindex(columns=["ptid", "age", "sex", "education", "mmse", "adas"])


def _measurements(table: Table, *names: str) -> pd.Series:
    """The first of these columns as numbers. A censored value, such as >1700, is at its limit."""
    values = table.plain_numbers.get(table.find(*names) or "")
    if values is not None:
        return pd.Series(values, table.rows).mask(np.isin(values, [-1, -4]))
    return table.numbers(without_codes(table.text(*names)).str.lstrip("<>= "))


def _at_baseline(rows: pd.DataFrame, baseline_dates: pd.Series) -> pd.DataFrame:
    """Each subject's row nearest to baseline, indexed by RID. Of equals, the first is kept.

    A row must be within MAX_GAP_DAYS of baseline or, if undated, from a first visit.
    """
    gap = (rows["date"] - baseline_dates.reindex(rows["rid"]).to_numpy()).dt.days.abs()
    near = (gap <= MAX_GAP_DAYS) | (gap.isna() & rows["visit"].isin(FIRST_VISITS))
    nearest = rows.assign(gap=gap)[near].sort_values("gap", kind="stable")
    return nearest.drop_duplicates("rid").set_index("rid").sort_index()
