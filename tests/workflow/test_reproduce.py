"""The runner, on two small notebooks."""

import errno
import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest
from builders.project import copy_project, make, write_notebook

from alzlearn.__main__ import main
from alzlearn.compute.cache import cache_file, cached
from alzlearn.compute.files import write_text
from alzlearn.workflow.reproduce import _end_kernels
from alzlearn.workflow.run import Run
from alzlearn.workflow.store import Stored

EXPORT = "run.exports.mkdir()\n(run.exports / 'seed.txt').write_text(str(seed))"


@pytest.fixture
def project(tmp_path):
    folder = copy_project(tmp_path / "my project", notebooks=False)
    write_notebook(folder, "01_first", "run.hand_over('given', features)", EXPORT)
    shown = "from alzlearn.plots.display import say\nsay(run.take_over('01_first', 'given')[-30:])"
    write_notebook(folder, "02_second", shown, needs=["01_first"])
    return folder


def ran(project):
    log = project / "ran.log"
    names = log.read_text().split() if log.exists() else []
    log.unlink(missing_ok=True)
    return names


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def contents(project):
    """What the run has published."""
    paths = (*project.glob("reports/*/**/[!.]*"), *project.glob("data/derived/course/0*/*"))
    return {p: p.read_bytes() for p in paths if p.is_file() and "failed" not in p.name}


def test_a_run_redoes_only_what_is_out_of_date_and_clean_removes_only_what_it_wrote(project):
    reports, derived = project / "reports" / "course", project / "data" / "derived" / "course"
    assert make(project, "reproduce").returncode == 0
    assert ran(project) == ["01_first", "02_second"]
    assert "<math" in (reports / "01_first.html").read_text()
    assert list(project.rglob("seed.txt")) == [reports / "01_first" / "seed.txt"]

    mine = {reports / name for name in ("my notes.txt", "01_first/a.csv", "manual/b.html")}
    mine |= {derived / name for name in ("mine.csv", "01_first/c.joblib", "cache/d.joblib")}
    mine.add(reports / "01_first" / "seed.txt")  # as if restored from a backup
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    cached(cache_file(derived / "cache", "a fit"), list)
    before = files(project)
    assert "up to date" in make(project, "reproduce").stdout
    assert files(project) == before

    assert "Kept reports/course, which holds other files" in make(project, "clean").stdout
    left = {path for path in (*reports.rglob("*"), *derived.rglob("*")) if path.is_file()}
    assert left == {*mine, reports / ".gitignore", derived / ".gitignore"}


def test_a_rerun_that_fails_is_killed_or_fills_the_disk_leaves_the_earlier_run_whole(
    project, monkeypatch
):
    mishap = "if seed:\n    exec(open('mishap').read())"
    write_notebook(project, "02_second", mishap, needs=["01_first"])
    assert make(project, "reproduce").returncode == 0
    before, _ = contents(project), ran(project)

    (project / "mishap").write_text("1 / 0")
    said = make(project, "reproduce", "SEED=1").stderr
    assert "02_second failed in cell In [5]:\n    if seed:" in said and "ZeroDivisionError" in said
    assert "reports/course still shows the run before this one" in said
    assert (project / "reports" / "course" / "02_second.failed.ipynb").exists()
    assert contents(project) == before and ran(project) == ["01_first", "02_second"]

    # The kernel kills the runner that started it.
    (project / "mishap").write_text("import os\nos.kill(os.getppid(), 9)\nos._exit(1)")
    assert make(project, "reproduce", "SEED=1").returncode != 0
    assert contents(project) == before and ran(project) == ["02_second"]

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (project / "mishap").write_text("")
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="No space left"):
        patch.chdir(project)
        patch.setattr(Stored, "write", full)  # the last files of all
        main(["reproduce", "--seed", "1"])
    assert contents(project) == before and ran(project) == ["02_second"]

    assert make(project, "reproduce", "SEED=1").returncode == 0 and ran(project) == []
    assert contents(project).keys() == before.keys()
    assert (project / "reports" / "course" / "01_first" / "seed.txt").read_text() == "1"
    assert not list(project.rglob("*.failed.ipynb"))


def test_notebooks_that_need_nothing_of_each_other_share_the_cores(project):
    meet = "import os, time\nopen(run.notebook, 'w').write(str(jobs))\nfor _ in range(1200):\n"
    meet += "    if os.path.exists({!r}):\n        break\n    time.sleep(0.1)\nelse:\n    1 / 0"
    write_notebook(project, "01_first", meet.format("02_second"))
    write_notebook(project, "02_second", meet.format("01_first"))
    assert make(project, "reproduce", "JOBS=4").returncode == 0
    assert [(project / name).read_text() for name in ("01_first", "02_second")] == ["2", "2"]


def test_a_later_page_never_looks_current_after_an_earlier_notebook_has_changed(project):
    write_notebook(project, "01_first", "run.hand_over('given', open('untracked').read())")
    (project / "untracked").write_text("first")
    reports, finished = project / "reports" / "course", project / "data/derived/course/01_first"
    assert make(project, "reproduce").returncode == 0

    before = files(finished)
    by_hand = Run("01_first", {"run_name": "course", "seed": 1}, project)  # as in JupyterLab
    write_text(by_hand.exports / "model.json", "{}")
    assert files(finished) == before
    by_hand.finish()
    assert (reports / "01_first" / "model.json").exists() and not (finished / "exports").exists()
    for page in ("01_first.html", "index.html"):
        assert "out of date" in (reports / page).read_text()

    (project / "untracked").write_text("second")
    ran(project)
    assert make(project, "reproduce", "NOTEBOOKS=01").returncode == 0
    assert "out of date" in (reports / "02_second.html").read_text()
    assert "02_second.html" not in (reports / "index.html").read_text()
    assert make(project, "reproduce").returncode == 0
    assert ran(project) == ["01_first", "02_second"]
    page = (reports / "02_second.html").read_text()
    assert '"finding">second' in page and "out of date" not in page

    assert make(project, "clean").returncode == 0
    assert not reports.exists() and not finished.parent.exists()


def test_a_second_run_of_one_name_is_refused_and_ctrl_c_ends_the_first_in_one_line(project):
    write_notebook(project, "01_first", "import time\ntime.sleep(600)")
    command = [sys.executable, "-m", "alzlearn", "reproduce"]
    # Tests that were started in the background would hand down a deafness to Ctrl-C.
    hearing = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, cwd=project, stderr=subprocess.PIPE, text=True, preexec_fn=hearing
    ) as first:
        try:
            deadline = time.monotonic() + 120
            while not (project / "ran.log").exists():
                assert first.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            for target in ("reproduce", "clean"):
                assert "Another run called 'course' is under way" in make(project, target).stderr
        finally:
            first.send_signal(signal.SIGINT)
        said = first.communicate(timeout=60)[1]
    assert said.splitlines() == ["Interrupted. The same command resumes from the finished fits."]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os\nos._exit(9)", "Error: The kernel of 01_first died"),
        ("run.finish = print", "Error: 01_first kept no results"),
    ],
)
def test_a_notebook_that_ends_badly_gets_one_line(project, code, message):
    write_notebook(project, "01_first", code)
    said, _from_make = make(project, "reproduce").stderr.splitlines()
    assert said.startswith(message)


def test_a_users_path_stays_text_and_their_run_stays_out_of_git_and_the_record(project):
    name = "`id` a b'\"$(id);<i>.csv"
    (project.parent / name).write_text("")
    settings = [f"FEATURES={project.parent / name}", "PROFILE=paper", "RUN=mine"]
    (project / "notebooks" / "profiles" / "paper.yml").write_text("")
    assert make(project, "reproduce", *settings).returncode == 0
    page = (project / "reports" / "mine" / "02_second.html").read_text()
    assert "<code>id</code> a b&#x27;&quot;$(id);&lt;i&gt;.csv" in page
    assert str(project.parent) not in page
    provenance = json.loads((project / "reports" / "mine" / "provenance.json").read_text())
    assert provenance["notebooks"]["01_first"]["parameters"] == {"rate": 0.5}

    assert "never recorded" in make(project, "record", *settings).stderr
    (project / ".gitignore").unlink()
    subprocess.run(["git", "init", "--quiet"], cwd=project, check=True)
    status = subprocess.check_output(
        ["git", "status", "--porcelain", "data", "reports"], cwd=project
    )
    assert status == b""


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("SEEED=1", "no setting SEEED"),
        ("PROFILE=cuorse", "PROFILE=cuorse is not one of course, paper, smoke"),
        ("PROFILE=bad.yml", "02_second: 'rate' is '1e-3'"),
        ("FEATURES=absent.csv", "absent.csv does not exist"),
    ],
)
def test_a_bad_setting_stops_make_before_any_work(project, setting, message):
    (project / "bad.yml").write_text("02_second:\n  rate: 1e-3")
    failed = make(project, "reproduce", setting)
    assert failed.returncode != 0 and message in failed.stderr
    assert ran(project) == [] and not (project / "reports").exists()


@pytest.mark.parametrize(
    ("notebook", "words", "message"),
    [
        ("01_first", ["-p", "rte", "1"], "no parameter 'rte'"),
        ("02_second", [], "Run notebooks/01_first.ipynb to its end first"),
    ],
)
def test_papermill_alone_gets_the_same_checks(project, notebook, words, message):
    command = [
        sys.executable,
        "-m",
        "papermill",
        f"notebooks/{notebook}.ipynb",
        "out.ipynb",
        *("--kernel", "python3"),
        *words,
    ]
    failed = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert failed.returncode != 0 and message in failed.stderr


def test_a_failed_run_ends_its_kernels_and_no_process_that_it_did_not_start():
    sleeping = [sys.executable, "-c", "import time; time.sleep(60)"]
    with subprocess.Popen(sleeping) as bystander, ThreadPoolExecutor() as threads:
        others = set(psutil.Process().children())
        kernel = threads.submit(subprocess.call, sleeping)
        _end_kernels([kernel], others)
        survived = bystander.poll() is None
        bystander.kill()
    assert survived and kernel.result() != 0
