"""What a reader would find wrong with a folder of pages, as headless Chromium shows them."""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from builders.project import ROOT
from playwright.sync_api import sync_playwright

PHONE = {"width": 390, "height": 844}
TEX = re.compile(r"\$|\\[A-Za-z(\[]\w*|[_^]\{")
NOISE = {
    "warning": re.compile("Warning: "),
    "progress bar": re.compile(r"\d%\||(it/s|s/it)\]"),
    "local path": re.compile(r"(?<![\w.])(/home/|/Users/|/root/|[A-Z]:\\+Users\\)"),
}
# Folded parts are opened, as they must fit too. Code may hold a "$" or a backslash; prose may not.
SURVEY = """() => {
    const all = (selector, top = document) => [...top.querySelectorAll(selector)];
    all("details").forEach(part => part.open = true);
    const prose = document.body.cloneNode(true);
    all("pre, code, script, style", prose).forEach(part => part.remove());
    return {
        text: document.body.textContent,
        prose: prose.textContent,
        alignments: all("math", prose).filter(math => math.textContent.includes("&")).length,
        ids: all("[id]").map(part => part.id),
        links: all("a[href]").map(link => [link.getAttribute("href"), link.href]),
        undescribed: all("img").filter(image => !image.alt.trim()).length,
        undrawn: all("img").filter(image => !image.naturalWidth).length,
        overhang: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    };
}"""


@contextmanager
def chromium():
    """The system's Chromium. Without one the test is skipped, unless a browser is required."""
    program = shutil.which("chromium")
    if program is None:
        stop = pytest.fail if os.environ.get("ALZLEARN_REQUIRE_BROWSER") else pytest.skip
        stop("needs `chromium` on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


def page_faults(folder: Path) -> list[str]:
    """Open every page of a copy of the folder, at a phone's width, and list what is wrong."""
    with TemporaryDirectory() as scratch, chromium() as browser:
        copy = shutil.copytree(folder, Path(scratch).resolve() / "a copy")
        page, heard = _listening_page(browser, copy)
        surveys, faults = {}, {}
        for path in sorted(copy.rglob("*.html")):
            page.goto(path.as_uri())
            surveys[path] = page.evaluate(SURVEY)
            faults[path] = [
                *heard,
                *_content_faults(surveys[path]),
                *_noise(surveys[path]["text"], folder),
            ]
            heard.clear()
        for path, survey in surveys.items():
            faults[path] += _link_faults(survey["links"], copy, surveys)
        for path in sorted([*copy.rglob("*.ipynb"), *copy.rglob("*.json")]):
            faults[path] = list(_noise(path.read_text(encoding="utf-8"), folder))
        found = [
            f"{path.relative_to(copy).as_posix()}: {fault}"
            for path in faults
            for fault in faults[path]
        ]
        return found if copy / "index.html" in surveys else ["index.html: missing", *found]


def _listening_page(browser, folder):
    """A tab that blocks each request for anything outside the folder, and what it has heard."""
    heard = []

    def guard(route):
        if _file(route.request.url, folder):
            route.continue_()
        else:
            heard.append(f"request leaves the folder: {route.request.url}")
            route.abort()

    def on_console(message):
        if message.type == "error":
            heard.append(f"console error: {message.text}")

    page = browser.new_page(viewport=PHONE, offline=True)
    page.route("**/*", guard)
    page.on("console", on_console)
    page.on("pageerror", lambda error: heard.append(f"console error: {error.message}"))
    return page, heard


def _file(url, folder):
    """The path in the folder that an address names, if it names one."""
    parts = urlsplit(url)
    path = Path(url2pathname(parts.path))
    return path if parts.scheme == "file" and path.is_relative_to(folder) else None


def _content_faults(survey):
    if tex := TEX.search(survey["prose"]):
        yield f"raw TeX: {survey['prose'][tex.start() :][:40]!r}"
    if survey["alignments"]:
        yield "raw TeX: & in a formula"
    if survey["undescribed"]:
        yield "image without alt text"
    if survey["undrawn"]:
        yield "image does not load"
    if survey["overhang"] > 0:
        yield f"sideways scroll: {survey['overhang']} px"


def _link_faults(links, folder, surveys):
    for written, url in links:
        if urlsplit(url).scheme in ("http", "https", "mailto"):
            continue
        target, anchor = _file(url, folder), unquote(urlsplit(url).fragment)
        if not (target and target.is_file()):
            yield f"broken link: {written}"
        elif anchor and anchor not in surveys.get(target, {}).get("ids", []):
            yield f"broken anchor: {written}"


def _noise(text, folder):
    for kind, pattern in NOISE.items():
        if found := pattern.search(text):
            yield f"{kind}: {text[found.start() :][:40]!r}"
    # This checkout, and the project that holds reports/<run>.
    for path in {ROOT, folder.resolve().parents[1]}:
        if re.search(rf"(?<![\w./]){re.escape(str(path))}\b", text):
            yield f"local path: {path}"
