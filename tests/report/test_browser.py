"""The committed pages in a browser, and proof that each of the browser's checks can fail."""

import socket

import pytest
from builders.browser import chromium, page_faults
from builders.project import ROOT
from PIL import Image

GOOD = """<h1 id="top">Title</h1> <a href="#top">up</a> <a href="my%20data.csv">data</a>
<img src="dot.png" alt="A dot"> <code>$HOME \\n</code> <math><mi>x</mi></math>
<div style="overflow-x: auto"><p style="width: 900px">In its box</p></div>"""
BAD = {
    "network": ('<link rel="stylesheet" href="http://{server}/a.css">', "request leaves"),
    "neighbour": ('<img src="../dot.png" alt="A dot">', "request leaves"),
    "original": ('<img src="{folder}/dot.png" alt="A dot">', "request leaves"),
    "logged": ("<script>console.error('no')</script>", "console error: no"),
    "thrown": ("<script>absent()</script>", "console error: absent"),
    "link": ('<a href="absent.html">a</a>', "broken link"),
    "link_outside": ('<a href="{folder}/index.html">a</a>', "broken link"),
    "anchor": ('<a href="#top">a</a>', "broken anchor"),
    "anchor_elsewhere": ('<a href="index.html#absent">a</a>', "broken anchor"),
    "dollars": ("<p>$x$</p>", "raw TeX"),
    "command": ("<math><mi>\\unknown</mi></math>", "raw TeX"),
    "alignment": ("<math><mi>&amp;</mi></math>", "raw TeX"),
    "no_alt": ('<img src="dot.png">', "image without alt"),
    "blank_alt": ('<img src="dot.png" alt=" ">', "image without alt"),
    "not_an_image": ('<img src="data:image/png;base64,AAAA" alt="A">', "image does not load"),
    "wide": ('<p style="width: 400px">a</p>', "sideways scroll"),
    "folded_wide": ('<details><p style="width: 400px">a</p></details>', "sideways scroll"),
    "warning": ("<pre>a.py:3: RuntimeWarning: overflow</pre>", "warning"),
    "progress": ("<pre>fits: 50%|#  | 1/2</pre>", "progress bar"),
    "home": ("<p>/home/someone/scans</p>", "local path"),
    "checkout": (f"<p>{ROOT}/data</p>", "local path"),
}


@pytest.fixture(scope="module")
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


@pytest.fixture(scope="module")
def faults(tmp_path_factory, server):
    folder = tmp_path_factory.mktemp("project") / "reports" / "bad"
    folder.mkdir(parents=True)
    Image.new("RGB", (1, 1)).save(folder / "dot.png")
    (folder / "my data.csv").write_text("")
    (folder / "run.ipynb").write_text(f'{{"data": "{folder.parents[1]}/data"}}')
    places = {"server": "{}:{}".format(*server.getsockname()), "folder": folder.as_uri()}
    for name, (html, _) in {"index": (GOOD, ""), **BAD}.items():
        (folder / f"{name}.html").write_text(f"<!doctype html>{html.format(**places)}")
    return page_faults(folder)


@pytest.mark.parametrize("name", BAD)
def test_a_bad_page_is_found_out(faults, name):
    assert any(fault.startswith(f"{name}.html: {BAD[name][1]}") for fault in faults), faults


def test_a_good_page_passes(faults):
    assert [fault for fault in faults if fault.startswith("index.html")] == []


def test_a_local_path_in_an_executed_notebook_is_found_out(faults):
    assert any(fault.startswith("run.ipynb: local path") for fault in faults)


def test_a_request_that_leaves_the_folder_never_arrives(faults, server):
    with pytest.raises(BlockingIOError):
        server.accept()


@pytest.mark.parametrize(("required", "stop"), [("", pytest.skip), ("1", pytest.fail)])
def test_no_browser_is_a_failure_where_one_is_required(monkeypatch, tmp_path, required, stop):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ALZLEARN_REQUIRE_BROWSER", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as stopped, chromium():
        pass
    assert stopped.type is stop.Exception


def test_the_recorded_pages_have_no_fault():
    assert page_faults(ROOT / "reports" / "recorded") == []
