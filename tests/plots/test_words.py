import subprocess
import sys

from alzlearn.plots import words


def test_lists_and_counts_read_as_english():
    lists = [words.in_a_list("abc"[:n]) for n in range(4)]
    assert lists == ["", "a", "a and b", "a, b and c"]
    assert [words.counted(n, "site") for n in (0, 1, 1200)] == ["0 sites", "1 site", "1,200 sites"]


def test_words_tables_and_pictures_do_not_wait_for_libraries_that_they_do_not_use():
    script = """
import sys, pandas, alzlearn.plots.words
assert "matplotlib" not in sys.modules
from alzlearn.plots import display, style
style.use_style()
display.table_html(pandas.DataFrame([1]), "One")
style.as_png(style.panels(1, (1, 1))[0])
assert not {"IPython", "seaborn", "sklearn", "matplotlib.pyplot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
