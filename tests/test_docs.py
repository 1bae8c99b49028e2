import re

import pytest
from builders.adni import write_download
from builders.project import ROOT

import alzlearn

PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
API = re.split(r"^## ", (ROOT / "docs" / "api.md").read_text("utf-8"), flags=re.MULTILINE)[1:]


@pytest.mark.parametrize("page", ["README.md", "docs/contributing.md"])
def test_the_examples_that_need_no_files_run(page, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    exec(code, {})
    assert re.search(r"0\.[89]\d", capsys.readouterr().out)


def test_the_api_page_has_a_section_for_each_public_name():
    headings = " ".join(section.splitlines()[0] for section in API)
    assert sorted(re.findall(r"`(\w+)`", headings)) == sorted(alzlearn.__all__)


@pytest.mark.parametrize("section", API, ids=lambda section: section.splitlines()[0])
def test_an_api_example_prints_what_its_comments_say(section, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    if "adni_cohort" in code:
        write_download(tmp_path / "adni", images=False)
    exec(code, {})
    promised = re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert promised and capsys.readouterr().out.splitlines() == promised


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()
