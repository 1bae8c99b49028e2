"""One baseline FDG scan a subject, from a user's folder: by a table, by name, or as BIDS has it."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pandas as pd

from alzlearn.imaging.dicom import is_dicom_file
from alzlearn.imaging.frames import late_runs
from alzlearn.imaging.scans import declared, declared_fault, declares_fdg, entities
from alzlearn.userdata.tables.cells import Table
from alzlearn.userdata.tables.reading import read_cells

Matcher = Callable[[str], str | None]
Found = tuple[dict[str, Path], dict[str, str]]

ECAT_ENDING = ".v"  # listed so that it is refused by name, and not passed over in silence
IMAGE_ENDINGS = (".nii", ".nii.gz", ".hdr", ".hdr.gz", ECAT_ENDING)
_SCAN_COLUMNS = ("scan", "scan_path", "path", "file", "filename")
_PET_FILE = re.compile(r"sub-[^_]+(_[^_]+)*_pet\.nii(\.gz)?")
# Folders that hold something other than the raw scans.
_COPIES = re.compile(r"(?i)(.*[-_ .])?(back-?ups?|bak|code|derivatives|sourcedata)([-_ .\d].*)?")
# Scans that differ in these have been processed differently, and are not comparable.
_PROCESSING = ("rec", "space", "pvc", "suvr", "mask", "desc", "res", "fwhm")
_BASELINE = re.compile(r"bl|baseline|m0+|sc|screening|pre", re.IGNORECASE)
_LATER_MONTH = re.compile(r"m0*([4-9]|[1-9]\d+)", re.IGNORECASE)
# One count, such as 2, V03 or 12mo, or a date with the year first.
_NUMBERED = re.compile(r"(\D*)(\d{1,5}|(?:19|20)\d\d[01]\d[0-3]\d)(\D*)")


def find_scans(folder: Path, labels: Table | None, subjects: pd.Index, in_mni: bool) -> Found:
    """Each subject's scan, and the reason for each subject who has none.

    `subjects` names the rows of `labels`. A scan that belongs to no row keeps its own name,
    as all do if there are no labels.
    """
    files = list_files(folder)
    match = _matcher(subjects)
    images = [path for parent, names in files.items() for path in image_files(parent, names)]
    bids = [path for path in images if _PET_FILE.fullmatch(path.name)]
    if labels is not None and (column := labels.find(*_SCAN_COLUMNS)):
        scans, reasons = _listed_scans(folder, labels, column, subjects), dict[str, str]()
    elif bids:
        named = [] if labels is None else labels.text("session_id", "session")
        sessions = {s: cell.removeprefix("ses-") for s, cell in zip(subjects, named, strict=False)}
        scans, reasons = _bids_scans(folder, bids, lambda s: sessions.get(match(s), ""), in_mni)
        scans, reasons = _renamed(scans, match), _renamed(reasons, match)
    else:
        scans, reasons = _named_scans(folder, images + _dicom_folders(files), match)

    found = [*scans, *reasons]
    if not found:
        raise FileNotFoundError(f"{folder} holds no NIfTI, Analyze or DICOM scan. Check SCANS.")
    if labels is not None and not subjects.isin(found).any():
        raise ValueError(
            f"No scan in {folder} (such as '{found[0]}') is named after a subject of {labels.path} "
            f"(such as '{subjects[0]}'). Rename them, or add a column 'scan' with each one's path."
        )
    return scans, reasons | {name: "no scan found" for name in subjects if name not in found}


def list_files(root: Path) -> dict[Path, list[str]]:
    """The names of the files in each folder under `root`, less hidden ones, in a fixed order."""
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder. Check the path, and unzip any archive.")
    files, seen = {}, set()
    for name, folders, names in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:  # a link to somewhere already listed
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(filter(_is_visible, folders))
        files[folder] = sorted(filter(_is_visible, names))
    return files


def image_files(folder: Path, names: list[str]) -> list[Path]:
    """Those of a folder's files that are NIfTI, Analyze or ECAT images."""
    return [folder / name for name in names if name.lower().endswith(IMAGE_ENDINGS)]


def _is_visible(name: str) -> bool:
    # The last two are left behind by Excel and by zipping on a Mac.
    return not name.startswith((".", "~$", "__MACOSX"))


def _listed_scans(folder: Path, labels: Table, column: str, subjects: pd.Index) -> dict[str, Path]:
    cells = labels.text(column)
    paths = cells.map(lambda cell: folder / cell.replace("\\", "/"))
    listed = cells != ""
    labels.refuse(cells, listed & ~paths.map(Path.exists), f"is not in {folder}. Correct the path.")
    repeated = listed & paths.map(Path.resolve).duplicated()
    labels.refuse(cells, repeated, "is also another subject's scan. Give each subject their own.")
    return dict(zip(subjects[listed], paths[listed], strict=True))


def _dicom_folders(files: dict[Path, list[str]]) -> list[Path]:
    return [
        folder
        for folder, names in files.items()
        if not image_files(folder, names)
        and any(
            (folder / name).is_file() and is_dicom_file(folder / name)
            for name in names
            if name != "DICOMDIR"
        )
    ]


def _named_scans(folder: Path, paths: list[Path], match: Matcher) -> Found:
    """Scans whose file, or one of whose folders, is named after the subject."""
    parts = {path: _path_names(path, folder) for path in paths}
    paths = [path for path in paths if not any(map(_COPIES.fullmatch, parts[path]))] or paths

    def name_at(path: Path, depth: int) -> str:
        return parts[path][min(depth, len(parts[path]) - 1)]

    # The subjects' names lie at one depth: s1.nii, s1/pet.nii or AD/s1/series/.
    depths = range(max(map(len, parts.values()), default=1))

    def merit(depth: int) -> tuple[int, int]:
        names = {name_at(path, depth) for path in paths}
        matched = set(map(match, names)) - {None}
        return len(matched), 0 if matched else len(names)  # with no labels, names that differ

    depth = max(depths, key=merit)
    candidates = defaultdict(list)
    for path in paths:
        candidates[match(name_at(path, depth)) or name_at(path, depth)].append(path)

    scans, reasons = {}, {}
    for subject, several in candidates.items():
        if len(several) > 1:
            several = [p for p in several if not declared_fault(p)] or several
            several = [p for p in several if p.suffix.lower() != ECAT_ENDING] or several
        for hint in ("pet", "fdg"):
            several = [p for p in several if hint in "/".join(parts[p]).lower()] or several
        if len(several) > 1:
            several = [p for p in several if declared(p).get("Modality") == "PT"] or several
        if len(several) == 1:
            scans[subject] = several[0]
        else:
            reasons[subject] = f"{len(several)} scans; name one in a column 'scan' of the labels"
    return scans, reasons


def _path_names(path: Path, folder: Path) -> list[str]:
    *folders, last = path.relative_to(folder).parts or (folder.name,)
    return [*folders, re.sub(r"(?i)\.(nii|hdr|v)(\.gz)?$", "", last)]


def _matcher(subjects: pd.Index) -> Matcher:
    """A function from a scan's name to its subject: `sub-007` and `7_fdg` both belong to `007`."""
    alike = defaultdict(list)
    for subject in subjects:
        alike[_words(subject)].append(subject)

    def match(name: str) -> str | None:
        # The whole name, then shorter ones, cut before a separator that a letter follows.
        cuts = [len(name), *reversed([m.start() for m in re.finditer(r"[-_ .]+[^\W\d_]", name)])]
        for start in (name[:cut] for cut in cuts):
            if start in subjects:
                return start
            if len(alike.get(_words(start), ())) == 1:
                return alike[_words(start)][0]
        return None

    return match


def _words(name: str) -> tuple[str, ...]:
    name = re.sub(r"^sub-(adni)?", "", unicodedata.normalize("NFKC", name).casefold())
    return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", name))


def _renamed(by_name: dict, match: Matcher) -> dict:
    renamed = {}
    for name, value in by_name.items():
        subject = match(name) or name
        if subject in renamed:
            raise ValueError(f"Two subjects' scans fit '{subject}'. Give each its full name.")
        renamed[subject] = value
    return renamed


def _bids_scans(
    root: Path, files: list[Path], session_of: Callable[[str], str], in_mni: bool
) -> Found:
    """The scans of a BIDS data set or of Clinica's output, all processed alike.

    `session_of` gives the session that a subject's label belongs to, or "" for the first.
    """
    origins = _origins(root, files)
    reasons: dict[str, str] = {}
    by_subject = defaultdict(list)
    for path in files:
        if path not in origins:
            stray = f"only a copy, in {path.parent.relative_to(root).as_posix()}, and no raw scan"
            reasons.setdefault(_subject(path), stray)
        elif fault := declared_fault(path):
            reasons[_subject(path)] = fault
        else:
            by_subject[_subject(path)].append(path)

    candidates = {}
    for subject, paths in by_subject.items():
        # A label that is not known here may be another tracer, so a scan that says FDG outranks it.
        if any(map(declares_fdg, paths)):
            paths = [p for p in paths if declares_fdg(p) or "acq" not in entities(p)]
        session = session_of(subject) or _first_session(paths)
        if session is None:
            names = ", ".join(sorted({f"ses-{_session(path)}" for path in paths}))
            reasons[subject] = (
                f"the order of {names} is unknown; give each one's acq_time in "
                f"{subject}_sessions.tsv, or name one in a column 'session_id' of the labels"
            )
        elif not session_of(subject) and _LATER_MONTH.fullmatch(session):
            reasons[subject] = f"the first FDG scan, in ses-{session}, is long after baseline"
        elif paths := [path for path in paths if _session(path) == session]:
            candidates[subject] = {path: origins[path] + _processing(path) for path in paths}
        else:
            reasons[subject] = f"no FDG scan in ses-{session}"
    counts = Counter(kind for kinds in candidates.values() for kind in set(kinds.values()))

    def merit(kind: str) -> tuple[bool, bool, int, bool, int]:
        normalised, raw = re.search("space-(MNI|Ixi549)", kind) is not None, "/" not in kind
        # Clinica's rec-coregiso is ADNI's uniform resolution.
        return normalised == in_mni, raw, counts[kind], "rec-coregiso" in kind, -len(kind)

    scans, best = {}, max(sorted(counts), key=merit, default="")
    for subject, kinds in candidates.items():
        if not (paths := [path for path, kind in kinds.items() if kind == best]):
            only = ", ".join(sorted({kind or "raw" for kind in kinds.values()}))
            reasons[subject] = f"no scan processed like the rest ({best or 'raw'}); found: {only}"
            continue
        chosen = _best_run(paths)
        if twins := [path for path in paths if path.name == chosen.name and path != chosen]:
            both = " and ".join(path.relative_to(root).as_posix() for path in (chosen, twins[0]))
            reasons[subject] = f"{both} have one name; remove one, or point SCANS at the raw data"
        else:
            scans[subject] = chosen
    return scans, {subject: why for subject, why in reasons.items() if subject not in scans}


def _subject(path: Path) -> str:
    return path.name.partition("_")[0]


def _session(path: Path) -> str:
    return entities(path).get("ses", "")


def _origins(root: Path, files: list[Path]) -> dict[Path, str]:
    """Each file's pipeline, as "derivatives/name/", or "" if it is raw. Stray copies get none."""
    layout = re.compile(r"(sub|ses)-[^\W_]+|pet", re.IGNORECASE)
    places = {
        path: [part for part in path.parent.relative_to(root).parts if not layout.fullmatch(part)]
        for path in files
    }
    # Raw data lies in sub-* directly under the root. If none does, the root is further down.
    raw = [path for path in files if not places[path]]
    raw = raw or [path for path in files if not any(map(_COPIES.fullmatch, places[path]))]
    origins = dict.fromkeys(raw, "")
    for path, place in places.items():
        others = [part for part in place if part != "derivatives"]
        if "derivatives" in place and not any(map(_COPIES.fullmatch, others)):
            origins[path] = "/".join(place[: place.index("derivatives") + 2]) + "/"
    return origins or {path: "/".join(place) + "/" for path, place in places.items()}


def _first_session(paths: list[Path]) -> str | None:
    """The earliest session by its time or else by its label, or None if neither tells."""
    sessions = sorted(set(map(_session, paths)))
    if len(sessions) == 1:
        return sessions[0]
    times = pd.Series([_acq_time(path) for path in paths], map(_session, paths))
    times = pd.to_datetime(times, format="ISO8601", errors="coerce", utc=True)
    times = times.groupby(level=0).min()
    if times.notna().all():
        sessions = list(times.index[times == times.min()])
    sessions = list(filter(_BASELINE.fullmatch, sessions))[:1] or sessions
    if len(sessions) == 1:
        return sessions[0]
    numbered = [match for match in map(_NUMBERED.fullmatch, sessions) if match]
    if len(numbered) == len(sessions) and len({(m[1], m[3]) for m in numbered}) == 1:
        return min(numbered, key=lambda match: int(match[2]))[0]
    return None


def _acq_time(path: Path) -> str:
    """When a scan was taken, by the tables of scans and of sessions above it, or ""."""
    rows = path.name, f"ses-{_session(path)}", _session(path)
    for folder in path.parents[:3]:
        for file in sorted(folder.glob(f"{_subject(path)}_*s.tsv")):
            with suppress(ValueError):  # an unreadable table tells nothing
                table = read_cells(file)
                names = table.text("filename", "session_id").str.rpartition("/")[2]
                for time in table.text("acq_time")[names.isin(rows)]:
                    if time[:1].isdigit():
                        return time
    return ""


def _best_run(paths: list[Path]) -> Path:
    """A scan that says FDG, then a static one, then one that is surely late, then the first."""
    late = dict(zip(paths, late_runs([declared(path) for path in paths]), strict=True))

    def drawbacks(path: Path) -> tuple[bool, bool, bool, str]:
        dynamic = entities(path).get("rec", "").startswith("acdyn")
        by_number = re.sub(r"\d+", lambda number: number[0].zfill(12), str(path))  # 2 before 10
        return not declares_fdg(path), dynamic, not late[path], by_number

    return min(paths, key=drawbacks)


def _processing(path: Path) -> str:
    labels = entities(path)
    # A dynamic scan is averaged into a static one, so these two labels make no difference.
    labels["rec"] = re.sub(r"^ac(stat|dyn)", "", labels.get("rec", ""))
    return "_".join(f"{key}-{labels[key]}" for key in _PROCESSING if labels.get(key))
