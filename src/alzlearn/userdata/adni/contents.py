"""What an ADNI download says before any scan is opened, and its MRI, PET and CSF as one table."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from alzlearn.datasets.cohort import Cohort, left_out_table
from alzlearn.userdata.adni import baseline
from alzlearn.userdata.adni.diagnoses import assign_groups, entry_groups, read_visits
from alzlearn.userdata.adni.download import SEE, Download

# A modality that fewer of the subjects have is dropped, rather than most of the subjects.
MIN_SHARE = 0.25
_STAND_IN = "stand in for the paper's 93 regions, whose atlas is not public."
_NOTES = {
    "PET": "PET: {n} region means of {source} " + _STAND_IN,
    "MRI": "MRI: {n} FreeSurfer volumes over intracranial volume, from {source}, " + _STAND_IN,
    "CSF": "CSF: {n} markers from {source}. Censored values are set to their limit.",
}


@dataclass(frozen=True)
class Contents:
    """A download's subjects, named by PTID: everyone who has a visit, an image or a biomarker."""

    subjects: pd.DataFrame  # as in a Cohort, with the outcomes of `adni_cohort`
    scans: dict[str, Path]  # each subject's baseline FDG scan
    no_scan: dict[str, str]  # the reason for everyone else
    mri: dict[str, pd.DataFrame]  # the features to choose from, under a phrase for their source
    csf: dict[str, pd.DataFrame]
    notes: list[str]  # sentences on how the download was read
    missing: list[str]  # and on what it lacks
    tables: list[Path]  # the files that were read


def read_contents(folder: Path, pool_freesurfer: bool) -> Contents:
    """Read and check every table of a download, and choose its scans."""
    download = Download(folder)
    notes, missing = download.notes, []
    visits = read_visits(download)
    if visits is not None:
        cohort = assign_groups(visits, folder)
    elif download.collections:
        cohort = entry_groups(download.collections)
        notes.append("Groups come from the list of images, not from a dated diagnosis.")
        missing.append(
            "There is no table of diagnoses, so converters cannot be told from non-converters. "
            f"Add DXSUM or ADNIMERGE {SEE}."
        )
    else:
        raise FileNotFoundError(
            f"{folder} has no diagnoses, so there is nothing to learn from. Add DXSUM, ADNIMERGE "
            f"or the collection's CSV, and unzip any archive {SEE}."
        )

    if cohort.empty:
        raise ValueError(
            f"No table in {folder} has a diagnosis at screening or baseline. Add DXSUM or "
            f"ADNIMERGE with all their rows {SEE}."
        )

    dates = cohort["baseline_date"]
    images = baseline.list_images(download)
    chosen, reasons = baseline.choose_scans(images, dates)
    mri = baseline.freesurfer_sources(download, dates, pool_freesurfer)
    csf = baseline.csf_sources(download, dates)
    if len(chosen):
        notes.append(
            f"FDG scans are smoothed to {chosen['smoothing_mm'].iloc[0]} mm, and a labelled "
            f"subject's scan is within {baseline.MAX_GAP_DAYS} days of baseline."
        )
    else:
        counts = images.groupby("level")["rid"].nunique()
        commonest_first = counts.sort_values(ascending=False, kind="stable")
        levels = "; ".join(f"{level} ({count})" for level, count in commonest_first.items())
        found = f" The download holds, with the number of subjects: {levels}." if levels else ""
        advice = f"Add '{baseline.WANTED}' images, unzipped {SEE}."
        missing.append(f"There is no baseline FDG scan. {advice}{found}")
    if not mri:
        missing.append(f"There are no MRI volumes. Add a FreeSurfer table, UCSFFSX7 {SEE}.")
    if not csf:
        missing.append(f"There are no CSF markers. Add UPENNBIOMK_ROCHE_ELECSYS {SEE}.")

    demographics = baseline.read_demographics(download, dates)
    by_rid = [cohort, *mri.values(), *csf.values()]
    keys = [table.filter(["ptid"]).reset_index(names="rid") for table in by_rid]
    sightings = pd.concat([images, *keys, visits])
    ptids = sightings.groupby("rid")["ptid"].first().astype(object)
    ptids = ptids.fillna(demographics["ptid"].astype(object))
    names = pd.Series({rid: p if pd.notna(p) else f"RID {rid}" for rid, p in ptids.items()})
    subjects = demographics.reindex(names.index).assign(
        group=cohort["group"], label=cohort["group"], site=names.str[:3].where(ptids.notna())
    )[["group", "label", "age", "sex", "site", "mmse", "adas", "education"]]
    if subjects[["age", "sex"]].isna().all().any():
        missing.append(f"Age and sex are unknown. Add PTDEMOG {SEE}.")

    def by_name(table: pd.DataFrame) -> pd.DataFrame:
        return table.set_axis(pd.Index(names[table.index], name="subject"))

    without = names.drop(chosen.index)
    return Contents(
        subjects=by_name(subjects.join(cohort.reindex(columns=["converted", "months_followed"]))),
        scans=by_name(chosen)["path"].to_dict(),
        no_scan={name: reasons.get(rid, "no scan found") for rid, name in without.items()},
        mri={source: by_name(table) for source, table in mri.items()},
        csf={source: by_name(table) for source, table in csf.items()},
        notes=notes,
        missing=missing,
        tables=list(download.read),
    )


def multimodal_cohort(
    contents: Contents, pet: Cohort | None, atlas_name: str
) -> tuple[Cohort | None, list[str]]:
    """Join the modalities, and say which had to be dropped.

    A subject needs a group and every modality that is used. Single missing values stay NaN, but a
    whole modality is never imputed: who lacks one depends on phase, site and even diagnosis.
    Of several sources for a modality, the one that keeps the most subjects is used.
    """
    labelled = contents.subjects["group"].notna()
    reasons = dict.fromkeys(contents.subjects.index[~labelled], "no baseline diagnosis")
    features = pd.DataFrame(index=contents.subjects.index[labelled])
    notes, missing = list(pet.notes if pet else contents.notes), []

    pet_sources, why_no_pet = {}, {}
    if pet is not None:
        means = pet.features.filter(regex="^mean_")
        pet_sources[atlas_name] = means.rename(columns=lambda name: f"pet_{name[len('mean_') :]}")
        why_no_pet = pet.left_out.set_index("subject")["reason"].to_dict()

    for modality, sources in {"PET": pet_sources, "MRI": contents.mri, "CSF": contents.csf}.items():
        if not sources:
            continue
        source = max(sources, key=lambda name: features.index.isin(sources[name].index).sum())
        kept = features.index.isin(sources[source].index)
        if not kept.any() or (features.shape[1] > 0 and kept.mean() < MIN_SHARE):
            missing.append(
                f"{modality} is not used: only {kept.sum()} of the {len(kept)} subjects have it at "
                f"baseline in {source}. Add the data of their phase {SEE}."
            )
            continue
        for subject in features.index[~kept]:
            why = why_no_pet.get(subject) if modality == "PET" else None
            reasons[subject] = why or f"no usable baseline {modality} from {source}"
        values = sources[source].loc[features.index[kept]].dropna(axis="columns", how="all")
        features = features[kept].join(values)
        notes.append(_NOTES[modality].format(n=values.shape[1], source=source))

    if features.empty:
        return None, missing
    in_papers_order = [
        c for kind in ("mri_", "pet_", "csf_") for c in features if c.startswith(kind)
    ]
    cohort = Cohort(
        name="adni",
        simulated=False,
        features=features[in_papers_order],
        subjects=contents.subjects.loc[features.index],
        left_out=left_out_table(reasons, contents.subjects),
        notes=tuple(notes),
        recipe=pet.recipe if pet and features.columns.str.startswith("pet_").any() else "",
    )
    return cohort, missing
