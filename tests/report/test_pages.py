import re
from base64 import b64decode, b64encode
from html import escape
from io import BytesIO

import nbformat
import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from builders.browser import PHONE, chromium, page_faults
from builders.executed import QUIZ, code, executed, picture, printed, shown, write_page
from builders.project import ROOT
from matplotlib.figure import Figure
from nbformat.v4 import new_output
from PIL import Image

from alzlearn.compute.files import write_text
from alzlearn.plots.display import Link, table_html
from alzlearn.plots.style import as_png
from alzlearn.report.executed import WIDGET, read_notebook, tidy
from alzlearn.report.site import Site
from alzlearn.workflow.reproduce import SUMMARY_FILES

TITLES = {"01_a": "1. Alpha", "02_b": "2. Beta", "03_c": "3. Gamma"}
EXERCISE = """def double(x):
    ### BEGIN SOLUTION
    secret = 2 * x
    ### END SOLUTION
    return secret"""
LONG_SUM = " + ".join(f"x_{{{k}}}" for k in range(40))


def publish(root, notebooks, **overrides):
    folder = root / "reports" / "run"
    paths = {key: overrides.pop(key) for key in ("data", "scans") if key in overrides}
    for name, notebook in notebooks.items():
        tidy(notebook, overrides, paths, root)
        write_page(folder, name, notebook)
    for name, title in TITLES.items():
        write_text(root / "notebooks" / f"{name}.ipynb", nbformat.writes(executed(title)))
    for name in SUMMARY_FILES:
        (folder / name).touch()
    Site(root, "A run", notebooks).save(folder)
    return folder


def read(path):
    return BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")


def texts(page, selector):
    return [part.get_text().strip() for part in page.select(selector)]


def links(page, selector):
    return [link["href"] for link in page.select(selector)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A run that left out the second of three notebooks."""
    root = tmp_path_factory.mktemp("project")
    (root / "docs").mkdir()
    (root / "docs" / "one.md").write_text("# One\n\n## The rules\n\n[on](two.md) [code](../a.py)")
    (root / "docs" / "two.md").write_text("# Two\n\n[back](../notebooks/01_a.ipynb) [1](one.md)")
    (root / "docs" / "glossary.md").write_text("# Glossary")
    wide = table_html(pd.DataFrame([range(40)]), "Forty <columns>.")
    first = executed(
        "1. Alpha",
        "## Try it\n\n### Why, and $λ$?\n\n## Try it",
        "[a](03_c.ipynb#What's-next?) [b](02_b.ipynb) [c](../docs/one.md#the-rules) [d](#Try-it)",
        f"${LONG_SUM}$\n\n$$\n{LONG_SUM}\n$$\n\n- In a list:\n\n  $$\n  a < \\frac{{b}}{{c}}\n  $$",
        "|" + " heading |" * 20 + "\n|" + "---|" * 20 + "\n|" + " cell |" * 20,
        code("draw()  #" + " long" * 60, picture('One "<b>".'), shown(wide), picture("Two.")),
        code(EXERCISE, tags=["exercise"]),
        code("check(double)", printed("Right" + ", right" * 40), tags=["check"]),
        code("aside()", shown("<p>An aside</p>"), tags=["front-page"]),
        code("more()", shown(table_html(pd.DataFrame([range(40)]), "All <of> it.", folded=True))),
        "## References",
        quiz=QUIZ,
    )
    verdict = code("judge()", shown("<p>The verdict</p>"), tags=["front-page"])
    cells = [Link("<here>", "01_a.ipynb#Try-it"), Link("absent", "02_b.ipynb"), '<a href="x">y</a>']
    table = shown(table_html(pd.DataFrame([cells]), "The proof.", index=False))
    evidence = code("prove()", table, tags=["front-page-evidence"])
    last = executed("3. Gamma", "## What's next?", verdict, evidence, reads_record=True)
    return publish(root, {"01_a": first, "03_c": last})


def test_a_site_with_wide_formulas_tables_and_code_has_no_fault(site):
    assert page_faults(site) == []


def test_the_front_page_has_the_verdict_first_then_next_steps_evidence_and_lessons(site):
    page = read(site / "index.html")
    order = "The verdict.*can do next.*The proof.*An aside.*"
    order += "What is in 1. Alpha.*2. Beta.?Not run.*What is in 3. Gamma"
    assert re.search(order, page.main.get_text(), re.DOTALL)
    assert "judge" not in page.main.get_text() and "not complete" in page.main.get_text()


def test_navigation_passes_over_a_notebook_that_has_not_run(site):
    first, last = read(site / "01_a.html"), read(site / "03_c.html")
    assert links(first, ".pages a") == ["01_a.html", "03_c.html"]
    assert links(first, "[aria-current]") == ["01_a.html"]
    assert links(first, ".pager a") == ["index.html", "03_c.html"]
    assert links(last, ".pager a") == ["01_a.html"]
    assert links(last, "footer a") == ["03_c.ipynb", *SUMMARY_FILES[1:]]


def test_the_contents_lead_to_each_heading_even_if_two_are_alike(site):
    page = read(site / "01_a.html")
    anchors = [f"#{heading['id']}" for heading in page.select("main h2, main h3")]
    assert (
        links(page, ".beside a")
        == anchors
        == ["#try-it", "#why-and-λ", "#try-it-1", "#quiz", "#references"]
    )


def test_links_to_notebooks_and_to_the_manual_lead_to_their_pages(site):
    found = links(read(site / "01_a.html"), "main > p:not(.tools) a")
    assert found == ["03_c.html#whats-next", "manual/one.html#the-rules", "#try-it"]
    assert links(read(site / "manual" / "one.html"), "main > p a") == ["../manual/two.html"]
    assert links(read(site / "manual" / "two.html"), "main > p a")[0] == "../01_a.html"


def test_figures_and_tables_are_numbered_apart_and_their_captions_stay_text(site):
    page = read(site / "01_a.html")
    captions = ['Figure 1. One "<b>".', "Table 1. Forty <columns>.", "Figure 2. Two."]
    assert texts(page, "figcaption") == captions
    assert page.img["alt"] == 'One "<b>".'


def test_every_page_links_the_manual_and_the_glossary_and_the_manual_lists_every_page(site):
    for path in site.rglob("*.html"):
        found = [(path.parent / link).resolve() for link in links(read(path), ".help a")]
        assert found == [site / "manual" / "index.html", site / "manual" / "glossary.html"]
    assert texts(read(site / "manual" / "index.html"), "main li a") == ["Glossary", "One", "Two"]


def test_a_link_in_a_table_leads_to_its_page_and_other_cells_stay_text(site):
    page = read(site / "index.html")
    assert texts(page, "td") == ["<here>", "absent", '<a href="x">y</a>']
    assert links(page, "td a") == ["01_a.html#try-it"]
    assert [cell["data-column"] for cell in page.select(".stacked td")] == ["0", "1", "2"]


def test_a_folded_table_and_a_quiz_open_with_no_script(site):
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE, offline=True, java_script_enabled=False)
        page.goto((site / "01_a.html").as_uri())
        assert not page.locator(".folded table").is_visible()
        page.get_by_text("All <of> it.").click()
        assert page.locator(".folded table").is_visible()
        assert "Not quite" not in page.inner_text("main")
        page.get_by_text("Five", exact=True).click()
        seen = page.inner_text("main")
        assert "Not quite. That is one too many." in seen and "Count them" not in seen


def test_formulas_are_set_in_the_sites_own_font(site):
    with chromium() as browser:
        page = browser.new_page(offline=True)
        page.goto((site / "01_a.html").as_uri())
        page.evaluate("document.fonts.ready")
        tools = page.context.new_cdp_session(page)
        for domain in ("DOM", "CSS"):
            tools.send(f"{domain}.enable")
        top = tools.send("DOM.getDocument")["root"]["nodeId"]
        parts = tools.send("DOM.querySelectorAll", {"nodeId": top, "selector": "main :is(mi, mo)"})
        asked = [{"nodeId": part} for part in parts["nodeIds"][:3] + parts["nodeIds"][-3:]]
        fonts = [
            f for each in asked for f in tools.send("CSS.getPlatformFontsForNode", each)["fonts"]
        ]
    assert {(font["familyName"], font["isCustomFont"]) for font in fonts} == {
        ("STIX Two Math", True)
    }


@pytest.mark.parametrize("own_data", [True, False])
def test_a_users_cohort_leads_the_front_page_and_its_page_is_no_lesson(tmp_path, own_data):
    answer = code("answer()", *[shown("<p>Your groups differ</p>")] * own_data, tags=["front-page"])
    lesson = code("teach()", shown("<p>A toy</p>"), tags=["teaching"])
    verdict = code("judge()", shown("<p>The verdict</p>"), tags=["front-page"])
    notebooks = {
        "07_verdict": executed("7. Verdict", verdict, reads_record=True),
        "08_your_cohort": executed("8. Yours", answer, lesson, quiz=QUIZ),
    }
    folder = publish(tmp_path, notebooks)
    front, page = read(folder / "index.html"), read(folder / "08_your_cohort.html")
    assert texts(front, ".wide") == ["Your groups differ"] * own_data + ["The verdict"]
    assert (front.h1.text == "Your cohort") == ("not complete" not in front.text) == own_data
    assert ("A toy" in page.text) == bool(page.select(".question")) == (not own_data)
    assert page.input.has_attr("checked") == own_data


def test_a_figure_shrinks_with_no_change_that_the_eye_can_see(tmp_path):
    figure = Figure(figsize=(3, 2))
    figure.add_subplot().scatter(*np.random.default_rng(0).random((2, 200)), c=range(200))
    output = new_output("display_data", {"image/png": b64encode(png := as_png(figure)).decode()})
    tidy(executed("1. Alpha", code("", output)), {}, {}, tmp_path)
    small = b64decode(output.data["image/png"])
    before, after = (np.array(Image.open(BytesIO(b)).convert("RGB"), int) for b in (png, small))
    assert len(small) < len(png) / 2 and np.abs(before - after).max() <= 20
    assert after[0, 0].tolist() == [255] * 3


def test_a_figure_keeps_every_pixel(site):
    kept = read_notebook(site / "01_a.ipynb").cells[5].outputs[0].data["image/png"]
    on_page = read(site / "01_a.html").img["src"].partition(",")[2]
    first, second = (Image.open(BytesIO(b64decode(text))).tobytes() for text in (kept, on_page))
    assert first == second


def test_a_solution_is_hidden_until_asked_for_and_code_folds_away(site):
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE, offline=True)
        page.goto((site / "01_a.html").as_uri())
        seen = page.inner_text("main")
        assert "def double(x):\n    ...  # your code\n    return secret" in seen
        assert "2 * x" not in seen and "draw()" in seen
        page.get_by_text("Solution", exact=True).click()
        page.get_by_label("Hide the code").check()
        seen = page.inner_text("main")
        assert "def double(x):\n    secret = 2 * x\n    return secret" in seen
        assert "draw()" not in seen and "Figure 2" in seen


def test_on_a_phone_a_tap_shows_a_figure_at_its_full_size(site):
    with chromium() as browser:
        page = browser.new_page(viewport=PHONE, has_touch=True, offline=True)
        page.goto((site / "01_a.html").as_uri())
        figure = page.locator("img").first
        assert figure.bounding_box()["width"] < PHONE["width"]
        figure.tap()
        assert figure.bounding_box()["width"] == 900


def test_warnings_widgets_and_local_paths_reach_neither_page_nor_notebook(tmp_path):
    root, scans = tmp_path / "R&D project", tmp_path / "my scans"
    widget = {WIDGET: {"model_id": "1"}, "text/plain": "interactive(children=...)"}
    outputs = [
        printed(f"Read {scans}/a.nii, {root}/../public/mnist "),
        printed("UserWarning: careful", "stderr"),
        printed(f"and {root}/notebooks"),
        shown(escape(f"Wrote {root}/reports")),
        new_output("display_data", widget),
    ]
    injected = code(f"scans = {str(scans)!r}", tags=["injected-parameters"])
    notebook = executed("1. Alpha", injected, code("work()", *outputs))
    notebook.metadata.update(widgets={"state": "interactive"}, papermill={"path": str(root)})
    folder = publish(root, {"01_a": notebook}, scans=str(scans), data="../public", n=3)
    for name in ("01_a.html", "01_a.ipynb"):
        text = (folder / name).read_text(encoding="utf-8")
        assert "Read SCANS/a.nii, DATA/mnist and ./notebooks" in text and "Wrote ./reports" in text
        assert not re.search(f"careful|interactive|widget|{re.escape(str(tmp_path))}", text)
    assert read_notebook(folder / "01_a.ipynb").cells[1].source.splitlines()[1:] == ["n = 3"]


def test_two_runs_that_differ_only_in_timing_write_the_same_bytes(tmp_path):
    def run(seconds, *pieces):
        cell = code("work()", *map(printed, pieces))
        cell.metadata.update(papermill={"duration": seconds}, execution={"idle": str(seconds)})
        notebook = executed("1. Alpha", code("", tags=["injected-parameters"]), cell)
        notebook.cells[0].id, cell.id = "title", "work"
        return (publish(tmp_path, {"01_a": notebook}) / "01_a.ipynb").read_bytes()

    assert run(1, "ab\n") == run(2, "a", "b\n")


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebooks_links_name_real_files(path):
    """A page shows a link to what the site lacks as plain text, which would hide a misspelling."""
    cells = read_notebook(path).cells
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    names = re.findall(r"\]\((?!http)([^)#]+\.\w+)[#)]", prose)
    assert [name for name in names if not (path.parent / name).exists()] == []
