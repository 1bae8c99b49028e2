"""Pages that link to each other, and need no network and no script."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from alzlearn.compute.files import write_bytes
from alzlearn.report.executed import (
    OWN_COHORT,
    Notebook,
    declared,
    has_tag,
    notebook_paths,
    read_notebook,
    tagged,
)
from alzlearn.report.markup import CODE_STYLE, ENVIRONMENT, Body, math_font, slug
from alzlearn.report.slides import slides, with_quiz

MANUAL = "manual"
QUESTION = re.compile(r"^\*\*(.+\?)\*\*$", re.MULTILINE)
# The manual's pages, in the order in which a newcomer needs them. Any other is listed last.
PARTS = {
    "Run it": ("running", "reports"),
    "Analyse your own cohort": ("your-cohort", "predicting"),
    "Bring your own data": ("your-data", "tables", "scans", "adni-download"),
    "Learn and teach": ("glossary", "teaching", "final-project"),
    "The methods": ("methods", "protocols", "baselines", "ensemble", "conv-dictionaries"),
    "Reference": ("api", "data", "performance", "contributing"),
}


@dataclass
class Site:
    """The pages of a run, of the record, or of the course, which has slides and no results.

    `files` holds them, by their paths within the site.
    """

    root: Path  # the project, whose manual and lessons are listed
    label: str  # shown on every page
    done: Mapping[str, Notebook] = field(default_factory=dict)  # each gets a page
    exports: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    # The lessons that get slides, each with a sentence on where its figures come from.
    decks: Mapping[str, tuple[Notebook, str]] = field(default_factory=dict)
    verdict: Notebook = None  # on the front page, in place of the notebooks that read the record

    def __post_init__(self) -> None:
        sources = {name: read_notebook(path) for name, path in notebook_paths(self.root).items()}
        lessons = sorted({**sources, **self.done}.items())
        openings = {name: lesson.cells[0].source for name, lesson in lessons}
        self.titles = {name: _title(text, name) for name, text in openings.items()}
        self.questions = {name: "".join(QUESTION.findall(openings[name])[:1]) for name in openings}
        self.manual = {path.stem: path for path in sorted(self.root.glob("docs/*.md"))}
        if (credits := self.root / "data" / "README.md").is_file():
            self.manual["data"] = credits
        # Without a user's data that notebook gives no answer, and is a lesson like the others.
        answers = tagged(self.done[OWN_COHORT], "front-page") if OWN_COHORT in self.done else []
        self.own_cohort = OWN_COHORT if any(cell.get("outputs") for cell in answers) else ""

        self.files: dict[str, bytes] = {}
        if self.done:
            self._add_front_page()
        else:
            self._add("index", "course")
        for name in self.done:
            self._add_lesson(name)
        for name, (lesson, origin) in self.decks.items():
            self._add(f"slides/{name}", "slides", slides=slides(lesson), lesson=name, origin=origin)
        self._add_manual()

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            write_bytes(folder / name, content)

    def _add_front_page(self) -> None:
        judges = [each for each in self.done.values() if declared(each, "reads_record")]
        own = [self.done[self.own_cohort]] if self.own_cohort else []
        leading = own + ([self.verdict] if self.verdict else judges)
        others = [each for each in self.done.values() if each not in own + judges]
        answers = [cell for each in leading for cell in tagged(each, "front-page")]
        evidence = [cell for each in leading for cell in tagged(each, "front-page-evidence")]
        evidence += [cell for each in others for cell in tagged(each, "front-page")]
        self._add("index", "index", answers=answers, evidence=evidence)

    def _add_lesson(self, name: str) -> None:
        if name == self.own_cohort:  # a report, and no lesson
            cells = [cell for cell in self.done[name].cells if not has_tag(cell, "teaching")]
        else:
            cells = with_quiz(self.done[name])
        before, _, after = [None, *self.done, None][list(self.done).index(name) :][:3]
        style = CODE_STYLE.get_style_defs(".highlight")
        self._add(name, "notebook", cells=cells, before=before, after=after, style=style)

    def _add_manual(self) -> None:
        links = {}
        for name, path in self.manual.items():
            text = path.read_text(encoding="utf-8")
            title, home = _title(text, name), path.parent.name
            links[name] = f"- [{title}](../{home}/{path.name})"
            self._add(f"{MANUAL}/{name}", "page", home, title=title, text=text)
        if links:
            self._add(f"{MANUAL}/index", "page", title="The manual", text=_contents(links))

    def _add(self, page: str, template: str, home: str = "notebooks", /, **content: object) -> None:
        """Add a page whose links were written in the project's folder `home`."""
        up = "../" * page.count("/")
        body = Body(partial(self._locate, home=home, up=up))
        layout = ENVIRONMENT.get_template(f"{template}.html.j2")
        html = layout.render(content, site=self, here=page, up=up, body=body)
        self.files[f"{page}.html"] = html.encode()
        if "<math" in html:
            self.files["math.woff"] = math_font()

    def _locate(self, url: str, home: str, up: str) -> str | None:
        """Where a link leads on the site, if the site holds its target."""
        parts = urlsplit(url)
        anchor = f"#{slug(parts.fragment)}" if parts.fragment else ""
        if parts.scheme:
            return url
        if not parts.path:
            return anchor
        if parts.path.endswith((".png", "/index.html")) and not parts.path.startswith(".."):
            return f"{up}{parts.path}"
        path = self.root / os.path.normpath(Path(home, unquote(parts.path)))
        if path.suffix == ".ipynb" and path.stem in self.done:
            return f"{up}{path.stem}.html{anchor}"
        pages = {source: name for name, source in self.manual.items()}
        return f"{up}{MANUAL}/{pages[path]}.html{anchor}" if path in pages else None


def _title(markdown: str, otherwise: str) -> str:
    heading = re.search("^#+ *(.+)", markdown, re.MULTILINE)
    return heading[1] if heading else otherwise


def _contents(links: dict[str, str]) -> str:
    """The manual's first page, as Markdown."""
    listed = {name for names in PARTS.values() for name in names}
    parts = {**PARTS, "Reference": (*PARTS["Reference"], *sorted(links.keys() - listed))}
    lines = ["# The manual"]
    for part, names in parts.items():
        if found := [links[name] for name in names if name in links]:
            lines += [f"\n## {part}\n", *found]
    return "\n".join(lines)
