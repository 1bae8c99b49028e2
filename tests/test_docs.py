import inspect
import pkgutil
import re
import tomllib
from importlib import import_module

import pytest
from builders.adni import write_download
from builders.project import ROOT, make

import alzlearn
from alzlearn.workflow.settings import SETTINGS

PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
API = re.split(r"^## ", (ROOT / "docs" / "api.md").read_text("utf-8"), flags=re.MULTILINE)[1:]
MAKEFILE = (ROOT / "Makefile").read_text("utf-8").replace("\\\n", "")
MAKE_SETTINGS = {*map(str.upper, SETTINGS), "PYTHON", "ROWS"}


def make_list(start):
    return next(line for line in MAKEFILE.splitlines() if line.startswith(start))[
        len(start) :
    ].split()


def examples(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def assert_prints_what_its_comments_say(code, capsys):
    exec(code, {})
    promised = re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert promised and capsys.readouterr().out.splitlines() == promised


def test_the_readmes_example_runs(capsys):
    (code,) = examples((ROOT / "README.md").read_text("utf-8"))
    assert_prints_what_its_comments_say(code, capsys)


def test_the_api_page_calls_each_public_name_in_an_example():
    called = re.findall(r"\b(\w+)\(", "".join(examples("".join(API))))
    assert set(alzlearn.__all__) <= set(called)


@pytest.mark.parametrize("section", API, ids=lambda section: section.splitlines()[0])
def test_an_api_example_prints_what_its_comments_say(section, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = examples(section)
    if "adni_cohort" in code:
        write_download(tmp_path / "adni", images=False)
    assert_prints_what_its_comments_say(code, capsys)


@pytest.mark.parametrize("name", alzlearn.__all__)
def test_help_on_a_public_name_has_its_parameters_and_an_example(name):
    public = getattr(alzlearn, name)
    described = re.findall(r"^([\w, ]+) : ", inspect.getdoc(public), re.MULTILINE)
    assert set(inspect.signature(public).parameters) <= set(", ".join(described).split(", "))
    assert ">>> " in public.__doc__


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor and target.suffix == ".md":
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor.lower() in [
                re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings
            ]


def test_the_readme_links_every_page_of_the_manual_and_every_notebook():
    readme = (ROOT / "README.md").read_text("utf-8")
    for path in (*ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")):
        assert f"]({path.relative_to(ROOT).as_posix()})" in readme


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_commands_and_modules_that_a_page_names_exist(page):
    text = page.read_text("utf-8")
    for target, words in re.findall(r"(?:`|^)make ([a-z]+)\b([^`#\n]*)", text, re.MULTILINE):
        assert target in make_list(".PHONY:")
        assert set(re.findall(r"\b([A-Z_]+)=", words)) <= MAKE_SETTINGS
    for name in re.findall(r"`(alzlearn(?:\.\w+)+)", text):
        pkgutil.resolve_name(name)
    for name in re.findall(r"python -m (benchmarks\.\w+)", text):
        assert (ROOT / f"{name.replace('.', '/')}.py").is_file()
    for name in re.findall(r"`(?:pytest -s )?((?:src|tests|benchmarks)/[\w/.]+)`", text):
        assert (ROOT / name).exists()


def test_make_help_lists_every_target_and_setting():
    shown = make(ROOT, "help").stdout
    targets = re.findall(r"^([a-z ]+):(?!=)", MAKEFILE.partition("endef")[2], re.MULTILINE)
    assert set(re.findall(r"^make (\w+)", shown, re.MULTILINE)) == set(" ".join(targets).split())
    assert set(re.findall(r"[A-Z_]+", shown)) >= MAKE_SETTINGS


def test_the_map_gives_each_folder_its_own_job_in_the_order_of_imports():
    text = (ROOT / "docs" / "contributing.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)/` \| (.*) \|$", text, re.MULTILINE)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    _command, *folders = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    assert rows == [(name, import_module(f"alzlearn.{name}").__doc__) for name in folders]
