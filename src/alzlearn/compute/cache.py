"""Results kept on disk, under a digest of their inputs and of all the code behind them."""

import ast
import hashlib
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.metadata import PackageNotFoundError, distribution, packages_distributions
from importlib.util import find_spec, resolve_name
from io import BytesIO
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar

import cloudpickle
import joblib

from alzlearn.compute.files import write_bytes

Result = TypeVar("Result")
_PACKAGE = Path(__file__).parents[1]
_STARTED_NS = time.time_ns()
_DEFINITIONS = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def cache_file(folder: Path | None, key: object) -> Path | None:
    """Where the result for `key` is kept.

    Ask before arrays travel to a worker: the digest includes their layout, which travel changes.
    """
    return None if folder is None else folder / f"{joblib.hash(key, hash_name='sha1')}.joblib"


def cached(path: Path | None, compute: Callable[[], Result]) -> Result:
    """Return the result stored at `path`. If it is absent or damaged, compute and store it."""
    if path is None:
        return compute()
    # Unpickling a damaged file can raise nearly anything.
    with suppress(Exception):
        return pickle.loads(path.read_bytes())
    result = compute()
    write_bytes(path, pickle.dumps(result))
    return result


class Code(NamedTuple):
    """The digest, and the source files in it that are neither ours nor a library's."""

    digest: str
    own_files: tuple[Path, ...]


def code_fingerprint(modules: Iterable[str], folders: Sequence[Path] = ()) -> str:
    """Digest of these modules and all that they import. Comments and docstrings do not count."""
    return trace_code(modules, folders).digest


def trace_code(modules: Iterable[str], folders: Sequence[Path] = ()) -> Code:
    """Follow the imports of these modules, which may lie in `folders`, without running any."""
    found: dict[str, str] = {}
    own_files, waiting = [], list(modules)
    while waiting:
        name = waiting.pop()
        if name in found:
            continue
        package = name.partition(".")[0]
        imports: Sequence[str] = ()
        if package == "alzlearn":
            found[name], imports = _our_module(name)
        elif (home := _own_package(package, folders)) is None:
            found[package] = _library_version(package)
        elif path := _source_file(home, name):
            found[name], imports = _read_module(path, name)
            own_files.append(path)
        waiting.extend(imports)
    content = sorted(pair for pair in found.items() if pair[1])
    return Code(hashlib.sha256(repr(content).encode()).hexdigest(), tuple(own_files))


def edited_since_start(files: Iterable[Path]) -> list[Path]:
    """The files whose text may differ from the code that this process has loaded from them."""
    times = {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in files}
    return [path for path, changed in times.items() if max(changed) > _STARTED_NS]


def pickle_with_modules(value: object) -> tuple[bytes, set[str]]:
    """The pickle of a value, and the modules of every class and function in it."""
    modules: set[str] = set()

    class Recorder(cloudpickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, ModuleType):
                modules.add(part.__name__)
            elif isinstance(part, type | FunctionType) and part.__module__:
                modules.add(part.__module__)
            return super().reducer_override(part)

    buffer = BytesIO()
    Recorder(buffer).dump(value)
    return buffer.getvalue(), modules


def imported_modules(tree: ast.AST, package: str = "") -> Iterator[str]:
    """What some code imports. `from a import b` gives "a.b" too, since b may be a module."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield origin
            yield from (f"{origin}.{alias.name}" for alias in node.names)


# Remembered, so that a process keeps the key of the code that it has loaded.
@cache
def _our_module(name: str) -> tuple[str, Sequence[str]]:
    if path := _source_file(_PACKAGE, name):
        return _read_module(path, name)
    # A name that a folder offers depends on its own module, and not on the folder's other ones.
    folder, _, offered = name.rpartition(".")
    stub = _PACKAGE.joinpath(*folder.split(".")[1:], "__init__.pyi")
    lines = ast.parse(stub.read_bytes()).body if stub.exists() else []
    return "", [
        f"{folder}.{line.module or offered}"
        for line in lines
        if isinstance(line, ast.ImportFrom) and offered in {alias.name for alias in line.names}
    ]


def _read_module(path: Path, name: str) -> tuple[str, Sequence[str]]:
    """A module's code without its prose, and what loading it loads, its package included."""
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise ValueError(f"{path}, line {error.lineno}: {error.msg}. Correct it.") from error
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS) and ast.get_docstring(node, clean=False) is not None:
            del node.body[0]
    parent = name.rpartition(".")[0]
    imports = imported_modules(tree, name if path.stem == "__init__" else parent)
    return ast.dump(tree), [*imports, parent or name]


def _source_file(home: Path, name: str) -> Path | None:
    """The file of a dotted name, where `home` is its first part without a suffix."""
    place = home.joinpath(*name.split(".")[1:])
    return next(filter(Path.is_file, (place / "__init__.py", place.with_suffix(".py"))), None)


def _own_package(package: str, folders: Sequence[Path]) -> Path | None:
    """Where a top-level module lies, unless it is Python's, an installed library's, or absent."""
    # A notebook's or script's own definitions are inside their pickle.
    if package in sys.stdlib_module_names or package == "__main__":
        return None
    spec = PathFinder.find_spec(package, [str(folder) for folder in folders])
    if spec is None or spec.origin is None:  # a bare folder of that name hides no library
        loaded = sys.modules.get(package)
        spec = (loaded.__spec__ if loaded else find_spec(package)) or spec
    places = [*(spec.submodule_search_locations or ()), spec.origin] if spec else [None]
    if places[0] is None or {"site-packages", "dist-packages"} & set(Path(places[0]).parts):
        return None
    return Path(places[0]).with_name(package)


@cache
def _library_version(package: str) -> str:
    if package in sys.stdlib_module_names:
        return ""
    try:
        found = [distribution("scikit-learn" if package == "sklearn" else package)]
    except PackageNotFoundError:
        found = [distribution(name) for name in _distributions().get(package, [])]
    # What was installed from a folder or from git can change and keep its version.
    return " ".join(
        each.version + ((each.read_text("direct_url.json") and each.read_text("RECORD")) or "")
        for each in found
    )


_distributions = cache(packages_distributions)
