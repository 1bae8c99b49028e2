import subprocess
import sys

import pytest

from alzlearn.compute import cache
from alzlearn.compute.cache import code_fingerprint, trace_code
from alzlearn.compute.files import write_text

SOURCES = {
    "__init__.py": "",
    "a.py": "from alzlearn.b import (\n  x,\n)",
    "b.py": "def f():\n  from alzlearn.folder import offered",
    "folder/__init__.py": "",
    "folder/__init__.pyi": "from .c import offered as offered\nfrom .other import y as y",
    "folder/c.py": "import numpy\nfrom . import d\ndef offered():\n  return 1",
    "folder/d.py": "",
    "folder/other.py": "",
}


@pytest.fixture
def digest(tmp_path, monkeypatch):
    """The fingerprint of a module of a small package, after writing some of its files."""
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)

    def after(sources):
        for name, source in sources.items():
            write_text(tmp_path / name, source)
        cache._our_module.cache_clear()
        return code_fingerprint(["alzlearn.a"])

    yield after
    cache._our_module.cache_clear()


@pytest.mark.parametrize("name", [name for name in SOURCES if name.endswith(".py")])
def test_an_edit_counts_if_the_module_would_load_that_file(digest, name):
    same = digest(SOURCES) == digest({name: f"{SOURCES[name]}\nedited = True"})
    assert same == (name == "folder/other.py")


def test_prose_does_not_count(digest):
    explained = SOURCES["folder/c.py"].replace("  return", '  """Why."""\n  # how\n  return')
    assert digest(SOURCES) == digest({"folder/c.py": explained})


def test_a_librarys_version_counts(tmp_path, monkeypatch):
    site = tmp_path / "site-packages"
    write_text(site / "shelf.py", "")
    write_text(site / "other_name-1.dist-info" / "top_level.txt", "shelf")
    monkeypatch.syspath_prepend(site)
    digests = set()
    for version in ("1.0", "1.1"):
        metadata = f"Name: other-name\nVersion: {version}"
        write_text(site / "other_name-1.dist-info" / "METADATA", metadata)
        cache._library_version.cache_clear()
        cache._distributions.cache_clear()
        digest, own_files = trace_code(["shelf"])
        digests.add(digest)
    assert len(digests) == 2 and not own_files


ESTIMATOR = """
import numpy as np
from sklearn.dummy import DummyClassifier
from .rule import answer

class Mine(DummyClassifier):
    def predict(self, X):
        open("predictions.log", "a").write("x")
        return np.full(len(X), answer())
"""
SESSION = """
import importlib, pathlib, sys
from sklearn.pipeline import make_pipeline
from alzlearn.datasets.packaged import load_csf
from alzlearn.evaluation.procedure import Method, evaluate
from alzlearn.evaluation.protocols import hold_out
from alzlearn.evaluation.tasks import cohort_task
import mine

def report():
    split = hold_out(cohort_task(load_csf(), "impaired vs HC"), "test", 100)
    method = Method("Mine", "", make_pipeline(mine.Mine()))
    (outcome,) = evaluate([split], [method], cache=pathlib.Path("cache"))
    print(outcome.predictions["predicted"].max(), len(open("predictions.log").read()))

report()
report()
if sys.argv[1:]:
    pathlib.Path("mine/rule.py").write_text("def answer(): return 0 * 5")
    importlib.reload(mine.rule), importlib.reload(mine)
    report()
"""


def test_a_users_estimator_is_cached_until_they_edit_anything_that_it_imports(tmp_path):
    def session(*words):
        command = [sys.executable, "-B", "-c", SESSION, *words]
        return subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()

    write_text(tmp_path / "mine" / "__init__.py", ESTIMATOR)
    write_text(tmp_path / "mine" / "rule.py", "def answer(): return 0")
    assert session() == ["0 1", "0 1"]
    write_text(tmp_path / "mine" / "rule.py", "def answer(): return 1")
    assert session("edit and reload") == ["1 2", "1 2", "0 3"]
