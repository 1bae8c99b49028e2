"""A notebook's link to its run: checked parameters, hand-over files and results."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import pandas as pd
from IPython import get_ipython

from alzlearn.compute.cluster import ADDRESS, cluster_map
from alzlearn.compute.parallel import use_workers
from alzlearn.evaluation.procedure import Methods, Outcome, evaluate
from alzlearn.evaluation.protocols import Experiment
from alzlearn.evaluation.results import NAMES, differences, names, scores
from alzlearn.plots.display import someone_is_there
from alzlearn.plots.style import use_style
from alzlearn.workflow.folders import EXPORTS, PENDING, RunFolders, find_root
from alzlearn.workflow.plan import check_parameters, read_source
from alzlearn.workflow.settings import PATHS
from alzlearn.workflow.store import Stored, describe_inputs, describe_notebook, joined


def start(notebook: str, namespace: Mapping[str, Any]) -> "Run":
    """Begin a notebook, in the cell after its parameters. `namespace` is its `globals()`."""
    root = find_root()
    _, declared = read_source(root, notebook)
    if absent := [name for name in declared if name not in namespace]:
        raise ValueError(f"{absent[0]} has no value yet. Run the cell of parameters first.")
    given = {name: namespace[name] for name in (*declared, *_injected())}
    run = Run(notebook, check_parameters(declared, given, notebook), root)
    address = os.environ.get(ADDRESS)
    use_workers(given["jobs"], cluster_map(address, run.folders.derived) if address else None)
    use_style()
    if someone_is_there():
        sys.stderr = sys.stdout  # JupyterLab leaves a red strip where a progress bar was
    return run


def _injected() -> list[str]:
    """The variables that papermill may have set, among which a misspelt name would be."""
    shell = get_ipython()
    # At a keyboard they are the reader's own.
    if shell is None or someone_is_there():
        return []
    return shell.run_line_magic("who_ls", "bool int float str list dict NoneType")


class RunEarlierNotebookError(FileNotFoundError):
    """A notebook's input is missing. IPython shows the message alone, without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Run:
    """Collects one notebook's outcomes, and writes them under data/derived/<run>/<notebook>/.

    What it puts in `exports` goes to reports/<run>/<notebook>/. Until they are published its files
    lie in a `folder` of their own, and earlier ones stay as they are.
    """

    def __init__(self, notebook: str, parameters: Mapping[str, Any], root: Path) -> None:
        self.notebook, self.parameters = notebook, parameters
        self.folders = RunFolders(root, parameters["run_name"])
        for setting in PATHS:
            if path := self.path(setting):
                self.folders.check_input(setting, path)
        self.folders.create()
        self._in_reproduce = os.environ.get(PENDING) == str(self.folders.pending)
        if self._in_reproduce:
            self.folder = self.folders.pending / notebook
        else:
            self.folders.scratch.mkdir(exist_ok=True)
            self._scratch = TemporaryDirectory(dir=self.folders.scratch, ignore_cleanup_errors=True)
            self.folder = Path(self._scratch.name)
        self.exports, self.cache = self.folder / EXPORTS, self.folders.cache
        self._provenance = describe_notebook(root, parameters)
        self._outcomes: dict[tuple[str, ...], Outcome] = {}
        self._results: list[pd.DataFrame] = []
        self._differences = [differences([], [])]

    def path(self, setting: str) -> Path | None:
        """A path parameter, taken from the project's folder; None if it is empty."""
        value = self.parameters.get(setting)
        return self.folders.root / Path(value).expanduser() if value else None

    def note_inputs(self, paths: Iterable[Path]) -> None:
        self._provenance["inputs"] += describe_inputs(paths)

    def hand_over(self, name: str, value: object) -> None:
        joblib.dump(value, self.folder / f"{name}.joblib")

    def take_over(self, notebook: str, name: str) -> Any:
        return joblib.load(self.finished(notebook) / f"{name}.joblib")

    def finished(self, notebook: str) -> Path:
        """The folder of an earlier notebook of this run, which must have run to its end."""
        folder = self.folders.derived / notebook
        if self._in_reproduce:
            folder = self.folders.results(notebook)
        if not (folder / "provenance.json").exists():
            raise RunEarlierNotebookError(
                f"Run notebooks/{notebook}.ipynb to its end first, "
                f"with run_name = {self.folders.name!r}: {self.notebook} reads what it writes."
            )
        return folder

    def evaluate(self, experiments: Sequence[Experiment], methods: Methods) -> list[Outcome]:
        """Score the methods, resuming from this run's finished fits, and keep the outcomes."""
        return self.keep(evaluate(experiments, methods, self.parameters["seed"], self.cache))

    def keep(self, outcomes: list[Outcome]) -> list[Outcome]:
        self._outcomes |= {names(outcome): outcome for outcome in outcomes}
        return outcomes

    def keep_rows(self, results: pd.DataFrame, differences: pd.DataFrame) -> None:
        """Keep ready rows of results.csv and differences.csv, without the column `notebook`."""
        self._results.append(results)
        self._differences.append(differences)

    def compare(self, outcomes: Sequence[Outcome], *pairs: tuple[str, str]) -> pd.DataFrame:
        """Keep and return the paired differences between methods, named as in "MLAR tuned"."""
        self._differences.append(differences(outcomes, pairs))
        return self._differences[-1]

    def finish(self) -> None:
        """Write every prediction, score and difference. Only now does the notebook count as run."""
        if self._outcomes:
            tables = {key: outcome.predictions for key, outcome in self._outcomes.items()}
            predictions = pd.concat(tables, names=[*NAMES, None]).droplevel(-1)
            path, fast = self.folder / "predictions.csv.gz", {"method": "gzip", "compresslevel": 1}
            predictions.to_csv(path, float_format="%.6g", compression=fast)
        paired = joined(self._differences)
        paired = paired.drop_duplicates(list(paired.columns[:-3]), keep="last")
        results = joined([scores(self._outcomes.values()), *self._results])
        results = results.drop_duplicates([*NAMES, "metric"], keep="last")
        for table in (results, paired):
            table.insert(0, "notebook", self.notebook)
        Stored(results, paired, {self.notebook: self._provenance}).write(self.folder)
        if self._in_reproduce:
            return
        with self.folders.locked(), self.folders.publishing({self.notebook: self.folder}) as draft:
            # A notebook that is run by hand makes no page.
            if (self.folders.reports / f"{self.notebook}.html").exists():
                self.folders.mark_out_of_date(draft, f"{self.notebook}.html", "index.html")
