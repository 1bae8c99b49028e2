"""A page in the making that needs no notebook, and the folder into which its files are written."""

import textwrap
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from alzlearn.compute.files import read_ledger, replacing, write_csv
from alzlearn.plots.display import finding_html, table_html
from alzlearn.report.markup import ENVIRONMENT, slug

PAGE, PLAN = "index.html", "plan.yml"
MOST_ROWS_SHOWN = 30


@dataclass
class Page:
    """Whatever it is given stays text. It links the files in `folder` by that `way`."""

    title: str
    simulated: bool
    folder: Path = Path()
    way: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)  # what some columns are shown as
    html: list[str] = field(default_factory=list)
    headings: dict[str, str] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    n_figures: int = 0

    def section(self, heading: str) -> None:
        self.headings[slug(heading)] = heading
        self.html.append(f'<h2 id="{slug(heading)}">{heading}</h2>')

    def text(self, *sentences: str, look: str = "") -> None:
        if any(sentences):
            self.html.append(f'<p class="{look}">{escape(" ".join(sentences))}</p>')

    def warn(self, *sentences: str) -> None:
        self.text(*sentences, look="not-run")

    def find(self, sentence: str) -> None:
        """Show a sentence that also belongs in a paragraph of results."""
        self.findings.append(sentence)
        self.html.append(finding_html(sentence))

    def show(
        self, table: pd.DataFrame, caption: str, links: str = "", most: int = MOST_ROWS_SHOWN
    ) -> None:
        if len(table) > most:
            caption += f" The first {most:,} of {len(table):,} rows are shown."
        if self.simulated:
            caption += " Simulated data."
        if len(table):
            html = table_html(table.head(most).rename(columns=self.headers), "", index=False)
            self.html.append(
                f'<figure><figcaption>{escape(caption)} {links}</figcaption><div class="wide" '
                f'tabindex="0">{html.replace("<caption></caption>", "")}</div></figure>'
            )

    def picture(self, content: bytes, kind: str, caption: str, links: str = "") -> None:
        self.n_figures += 1
        self.html.append(
            f'<figure class="picture"><div class="wide" tabindex="0"><img alt="{escape(caption)}" '
            f'src="data:image/{kind};base64,{b64encode(content).decode()}"></div><figcaption>'
            f"<strong>Figure {self.n_figures}.</strong> {escape(caption)} {links}</figcaption>"
            "</figure>"
        )

    def save(self, name: str, table: pd.DataFrame) -> None:
        if len(table):
            marked = table.assign(data_kind="simulated") if self.simulated else table
            write_csv(self.folder / f"{name}.csv", marked.round(6))

    def table(
        self, name: str, table: pd.DataFrame, caption: str, shown: pd.DataFrame | None = None
    ) -> None:
        """Save a table, and show it or else what is to be `shown`."""
        self.save(name, table)
        self.show(table if shown is None else shown, caption, self.links([name]))

    def figure(
        self, name: str, figure: Figure, caption: str, numbers: pd.DataFrame | None = None
    ) -> None:
        """Save a figure with its `numbers`, and show it. The page's title lets it stand alone."""
        if numbers is not None:
            self.save(name, numbers)
        titled(figure, self.title)
        figure.savefig(svg := self.folder / f"{name}.svg", metadata={"Date": None}, dpi=150)
        figure.set_layout_engine("none")  # laying it out again would take as long as drawing
        figure.savefig(self.folder / f"{name}.pdf", metadata={"CreationDate": None}, dpi=150)
        self.picture(svg.read_bytes(), "svg+xml", caption, self.links([name]))

    def links(self, stems: list[str]) -> str:
        names = [path.name for stem in stems for path in sorted(self.folder.glob(f"{stem}.*"))]
        return " · ".join(f'<a href="{self.way}{name}">{name}</a>' for name in names)

    def render(self, label: str) -> str:
        template = ENVIRONMENT.get_template("study.html.j2")
        body = Markup("\n".join(self.html))
        return template.render(title=self.title, label=label, headings=self.headings, body=body)


def titled(figure: Figure, title: str) -> Figure:
    lines = textwrap.fill(title, round(11 * figure.get_figwidth()))
    figure.suptitle(lines, size="medium", parse_math=False)
    return figure


@contextmanager
def sparing(folder: Path, inputs: Iterable[Path], outdated: tuple[str, ...]) -> Iterator[Path]:
    """As `replacing`, but no input is replaced or removed, even one that a report wrote."""
    top, paths = folder.resolve(), [path.resolve() for path in inputs]
    spared = {path.relative_to(top).as_posix() for path in paths if path.is_relative_to(top)}
    earlier = (name for name in read_ledger(folder) if name.startswith(outdated))
    with replacing(folder, tuple(name for name in earlier if name not in spared)) as draft:
        yield draft
        for name in spared:
            if not (new := draft / name).exists():
                continue
            if new.read_bytes() == (folder / name).read_bytes():
                new.unlink()
            elif new.name == PLAN:
                new.rename(new.with_stem("plan.as-used"))
            else:
                raise ValueError(
                    f"{folder / name} is an input, and the report has a file of that name. "
                    "Rename it, or save the report in another folder."
                )
