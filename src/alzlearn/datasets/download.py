"""The public data of sources.yml: `make data`, the only use of the network, and its two cohorts."""

import gzip
import hashlib
import shutil
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile

import pandas as pd
import yaml
from scipy.io.matlab import MatReadError

from alzlearn.compute.files import atomic_path
from alzlearn.datasets.cohort import Cohort

_FORMAT_ERRORS = (zlib.error, MatReadError, BadZipFile)


@dataclass(frozen=True)
class Source:
    """One published file."""

    name: str
    mirrors: tuple[str, ...]  # addresses to which the name is added, to be tried in this order
    sha256: str
    files: dict[str, str]  # the paths that it becomes in DATA, and their unpacked content's SHA-256


def _read_sources() -> dict[str, list[Source]]:
    listed = yaml.safe_load(Path(__file__).with_name("sources.yml").read_bytes())
    sources: dict[str, list[Source]] = {folder: [] for folder in listed}
    for folder, places in listed.items():
        for place in places:
            for name, sha256 in place["files"].items():
                unpacked = place.get("unpacked", place["files"])
                paths = unpacked if name.endswith(".tar.gz") else [name]
                files = {f"{folder}/{path}": unpacked[path] for path in paths}
                sources[folder].append(Source(name, tuple(place["mirrors"]), sha256, files))
    return sources


SOURCES = _read_sources()


def download_all(data: Path, names: Iterable[str] | None = None) -> None:
    """Fetch the named data sets, or all, into `data`. Valid files that are there stay untouched.

    A set that cannot be had is reported once all the others have been tried.
    """
    wanted = list(names or SOURCES)
    for name in wanted:
        if name not in SOURCES:
            raise ValueError(f"Unknown data set {name!r}: choose from {', '.join(SOURCES)}.")
    failures = []
    for name in [name for name in SOURCES if name in wanted]:
        try:
            for source in SOURCES[name]:
                _provide(source, Path(data))
        except OSError as why:
            failures.append(f"{name}: {why}")
        else:
            print(f"{name}: ready in {Path(data) / name}", flush=True)
    if failures:
        remedy = "Run `make data` again to fetch only what is missing, or put the files in"
        raise FileNotFoundError("\n".join(["Could not get", *failures, f"{remedy} {data}."]))


def _provide(source: Source, data: Path) -> None:
    needed = [file for file, digest in source.files.items() if not _is_valid(data / file, digest)]
    if not needed:
        return
    data.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=data, prefix=".partial-") as scratch:
        fetched = _fetch(source, Path(scratch))
        for file in needed:
            with atomic_path(data / file) as target:
                if source.name.endswith(".tar.gz"):
                    _unpack(fetched, file.partition("/")[2], target)
                else:
                    shutil.copyfile(fetched, target)


def _is_valid(path: Path, digest: str) -> bool:
    if path.suffix == ".nii" and not path.exists():
        path = path.with_suffix(".nii.gz")  # every NIfTI reader takes either
    try:
        # The same content can be gzipped in many ways, so the content is what counts.
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == digest
    except (FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error):
        return False


def _fetch(source: Source, folder: Path) -> Path:
    """Return the file from the first mirror that gives it with the right checksum."""
    import pooch  # slow to load, and the readers of data need only the table above

    problems = []
    for mirror in source.mirrors:
        url = mirror + source.name
        try:
            return Path(pooch.retrieve(url, source.sha256, source.name, folder, progressbar=True))
        except ValueError:
            problems.append(f"{url} has the wrong checksum (cut off, or not the published file)")
        except OSError as why:  # every error of `requests` is one
            problems.append(f"{url} failed: {why}")
    raise ConnectionError("\n  ".join([f"no mirror gave {source.name}", *problems]))


def _unpack(archive: Path, member: str, target: Path) -> None:
    # Only bytes are taken, from a member that we name, so no path or link in the archive is used.
    with tarfile.open(archive) as tar, target.open("wb") as output:
        content = tar.extractfile(member) if member in tar.getnames() else None
        if content is None:
            raise FileNotFoundError(f"{archive.name} holds no file {member}")
        shutil.copyfileobj(content, output)


def downloaded_files(name: str, data: Path) -> list[Path]:
    """The files of a data set, in the order of sources.yml. All must be in the DATA folder."""
    files = [Path(data) / file for source in SOURCES[name] for file in source.files]
    for path in files:
        if not path.is_file():
            absent = FileNotFoundError(
                f"{name} needs {path.name}, which is not in the DATA folder. "
                f"Run `make data SETS={name}`."
            )
            # As a note, because reports quote the message and should hold no local path.
            absent.add_note(f"It belongs at {path}.")
            raise absent
    return files


@contextmanager
def reading(name: str, path: Path) -> Iterator[None]:
    """Turn whatever a reader makes of a data set's broken file into one message that names it."""
    try:
        yield
    except PermissionError:
        raise
    except (ValueError, OSError, EOFError, LookupError, TypeError, *_FORMAT_ERRORS) as why:
        raise ValueError(
            f"{path} is damaged, cut off or not the published file ({why}). "
            f"Run `make data SETS={name}` to fetch it again."
        ) from why


def load_mci_fdg(data: Path) -> Cohort:
    """Load the regional FDG-PET of 53 people with MCI and 32 controls (Lucas, Vadali et al.).

    The published values are on each scan's own scale, so each is divided by its subject's mean
    over all 79 regions. The atlas has neither cerebellum nor pons to divide by.
    """
    workbook, *lists = downloaded_files("mci_fdg", data)
    groups: dict[str, str] = {}
    for path, group in zip(lists, ("MCI", "HC"), strict=True):
        with reading("mci_fdg", path):
            groups |= dict.fromkeys(path.read_text(encoding="utf-8").split(), group)
    with reading("mci_fdg", workbook):
        # The workbook's other PET columns are a network's output, not measurements.
        values = pd.read_excel(workbook, "MCI_DKT", engine="openpyxl")
        uptake = values.pivot(index="subject", columns="atlas_region", values="value_pet_original")
        uptake = uptake.dropna(axis="columns", how="all").astype(float)
        if set(uptake.index) != set(groups):
            raise ValueError("its subjects are not those of the two lists beside it")
    features = uptake.div(uptake.mean(axis="columns"), axis="index").rename_axis(columns=None)
    subjects = pd.DataFrame({"group": features.index.map(groups)}, index=features.index)
    return Cohort("mci_fdg", False, features.add_prefix("pet_"), subjects)


def load_darwin(data: Path) -> Cohort:
    """Load 450 handwriting measures of 89 people with AD and 85 controls (Cilia et al. 2022).

    The file is sorted by class and its `ID` follows that order, so the ID is never a feature.
    """
    (path,) = downloaded_files("darwin", data)
    with reading("darwin", path):
        table = pd.read_csv(path).set_index("ID").rename_axis("subject")
        group = table.pop("class").map({"P": "AD", "H": "HC"})
        if group.isna().any() or group.nunique() < 2:
            raise ValueError("its classes are not P and H")
        return Cohort("darwin", False, table.astype(float), group.to_frame("group"))


OPEN_COHORTS = {"mci_fdg": load_mci_fdg, "darwin": load_darwin}
