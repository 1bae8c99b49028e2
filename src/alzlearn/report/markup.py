"""Markdown and notebook cells as HTML. Formulas become MathML, which needs no script."""

import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from html import unescape
from io import BytesIO
from itertools import chain, count, cycle
from typing import Any
from urllib.parse import unquote

import mistune
from jinja2 import Environment, PackageLoader
from latex2mathml.converter import convert
from markupsafe import Markup
from mistune.plugins.math import math_in_list, math_in_quote
from PIL import Image
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from alzlearn.compute.files import package_file

SOLUTION = re.compile(r"^( *)### BEGIN SOLUTION *\n(.*?)^ *### END SOLUTION *(\n|\Z)", re.M | re.S)
CAPTION = re.compile("<caption>(.*?)</caption>", re.DOTALL)
COLUMNS_ON_A_PHONE = 4
ANCHOR = re.compile('<a href="([^"]*)">(.*?)</a>', re.DOTALL)
FOLDED = re.compile('(<details class="folded">.*?</summary>)(.*)</details>', re.DOTALL)
# Unicode's blocks for Latin; accents and Greek; punctuation, arrows and operators; more brackets,
# arrows and large operators; and the italic, bold, script and double-struck alphabets.
MATH = ((0x20, 0x180), (0x2B0, 0x400), (0x2000, 0x2330), (0x27C0, 0x2800), (0x2A00, 0x2A0C),
        (0x1D400, 0x1D800))  # fmt: skip


def slug(heading: str) -> str:
    """GitHub's anchor for a heading. Jupyter's anchor for it gives the same."""
    return re.sub(r"[^\w-]", "", unquote(heading).lower().replace(" ", "-"))


def _mathml(tex: str, display: str) -> str:
    # The converter leaves no space around ±, and a browser too much around a slash.
    mathml = convert(tex, display=display).replace("<mi>&#x000B1;</mi>", "<mo>±</mo>")
    return mathml.replace("<mo>&#x0002F;</mo>", '<mo lspace="0" rspace="0">/</mo>')


@cache
def math_font() -> bytes:
    """The part of STIX Two Math that formulas need, as WOFF: many computers have no such font.

    It keeps all of the font's names, which hold its copyright and its licence, the SIL OFL 1.1.
    """
    from fontTools.subset import Options, Subsetter
    from fontTools.ttLib import TTFont

    font = TTFont(package_file("ziamath", "fonts/STIXTwoMath-Regular.ttf"), recalcTimestamp=False)
    subsetter = Subsetter(Options(layout_features=["ssty"], hinting=False, name_IDs=["*"]))
    subsetter.populate(unicodes=[point for block in MATH for point in range(*block)])
    subsetter.subset(font)
    font.flavor, woff = "woff", BytesIO()
    font.save(woff)
    return woff.getvalue()


def _stacked(table: str) -> str:
    """A table whose rows a phone shows as cards, so that nothing lies beyond the screen's edge."""
    head, _, body = table.partition("</thead>")
    if "<th" in body or head.count("<tr") != 1 or "<th>" not in head:
        return table
    columns = cycle(name.replace('"', "&quot;") for name in re.findall("<th>(.*?)</th>", head))
    body = re.sub("<td>", lambda _: f'<td data-column="{next(columns)}">', body)
    return head.replace('class="dataframe', 'class="stacked dataframe') + "</thead>" + body


@lru_cache(maxsize=256)
def _as_webp(png: str) -> str:
    """The same pixels in fewer bytes, since the record holds each figure three times. In base64."""
    webp = BytesIO()
    Image.open(BytesIO(b64decode(png))).save(webp, "webp", lossless=True, method=1, quality=25)
    return b64encode(webp.getvalue()).decode()


CODE_STYLE = HtmlFormatter(style="xcode")
ENVIRONMENT = Environment(
    loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
ENVIRONMENT.filters.update(
    as_webp=_as_webp,
    plain=lambda text: re.sub(r"\x1b\[[\d;]*m", "", text),  # without a terminal's colours
    highlighted=lambda source: Markup(highlight(source, get_lexer_by_name("python"), CODE_STYLE)),
    unsolved=lambda source: SOLUTION.sub(r"\1...  # your code\3", source),
    solved=lambda source: SOLUTION.sub(r"\2", source),
)


class Body(mistune.HTMLRenderer):
    """Renders one page's content, and collects its `headings`: a level and HTML for each anchor.

    `locate` gives a link's address on the site, or None if the site does not hold its target.
    """

    def __init__(self, locate: Callable[[str], str | None]) -> None:
        super().__init__(escape=False)
        self.locate = locate
        self.headings: dict[str, tuple[int, Markup]] = {}
        self._numbers = {"Figure": count(1), "Table": count(1)}
        plugins: list[Any] = ["math", math_in_list, math_in_quote, "table"]
        self._markdown = mistune.create_markdown(renderer=self, plugins=plugins)

    def prose(self, markdown: str) -> Markup:
        return Markup(self._markdown(str(markdown)))

    def phrase(self, markdown: str) -> Markup:
        return Markup(re.sub("</?p>", "", self.prose(markdown)))

    def cells(self, cells: Sequence, show_code: bool = False) -> Markup:
        template = ENVIRONMENT.get_template("cells.html.j2")
        return Markup(template.render(body=self, cells=cells, show_code=show_code))

    def numbered(self, caption: str, kind: str) -> str:
        label = f"<strong>{kind} {next(self._numbers[kind])}.</strong>"
        return f"<figcaption>{label} {caption}</figcaption>"

    def boxed(self, html: str) -> str:
        """An output in a box that scrolls, while a table's caption stays put above it."""
        if ANCHOR.search(html) or html.count("</th>") > COLUMNS_ON_A_PHONE:
            html = _stacked(html)
        html = ANCHOR.sub(lambda found: self.link(found[2], unescape(found[1])), html)
        if folded := FOLDED.fullmatch(html):
            return f'{folded[1]}<div class="wide">{folded[2]}</div></details>'
        box = f'<div class="wide">{CAPTION.sub("", html, count=1)}</div>'
        caption = CAPTION.search(html)
        return f"<figure>{self.numbered(caption[1], 'Table')}{box}</figure>" if caption else box

    # Mistune calls the methods below, each for the kind of Markdown that it is named after.

    def heading(self, text: str, level: int, **attrs: Any) -> str:
        first = slug(Markup(text).striptags())
        spares = chain([first], (f"{first}-{number}" for number in count(1)))
        anchor = next(spare for spare in spares if spare not in self.headings)
        self.headings[anchor] = level, Markup(re.sub(r"</?a\b.*?>", "", text))
        return super().heading(text, level, id=anchor)

    def link(self, text: str, url: str, title: str | None = None) -> str:
        address = self.locate(url)
        return text if address is None else super().link(text, address, title)

    def table(self, text: str) -> str:
        return f'<div class="wide"><table>{text}</table></div>'

    def inline_math(self, tex: str) -> str:
        return _mathml(tex, "inline")

    def block_math(self, tex: str) -> str:
        return f'<span class="wide">{_mathml(tex, "block")}</span>'
