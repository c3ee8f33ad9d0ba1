import base64
import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from dynobs.report import style
from dynobs.report.page import Page


def cells(table):
    return re.findall(r"<td[^>]*>(.*?)</td>", Page("t", "v").table(table).html())


def test_text_stays_text_in_every_place():
    name = '<b>"{{ 7 * 7 }}'
    page = Page(name, name).section(name).text(name).warning(name).items([name]).methods(name)
    page.table(pd.DataFrame({name: [name]}), name).figure(style.subplots()[0], name)
    html = page.html()
    assert "<b>" not in html
    assert html.count("&lt;b&gt;&#34;{{ 7 * 7 }}") == 13


def test_the_verdict_comes_first_and_the_versions_last():
    other = Page("other", "unused", simulated=True).section("Second").text("b").methods("Seed 3.")
    page = Page("Title", "It holds.").section("First").text("a")
    assert "Simulated data" not in page.html()
    html = page.extend(other).html()
    parts = ["Simulated data", "It holds.", "First", "Second", "Seed 3.", f"numpy {np.__version__}"]
    assert sorted(parts, key=html.index) == parts


def test_figures_are_embedded():
    html = Page("t", "v").figure(style.subplots()[0]).html()
    (source,) = re.findall(r'src="(.*?)"', html)
    assert base64.b64decode(source.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"


def test_cells_keep_the_digits_that_matter():
    row = {"subject": 1.2345, "waic": 81931.24, "p": 1.234e-5, "sd": np.nan, "ok": True, "n": 1676}
    assert cells(pd.DataFrame([row])) == ["1.2345", "81931.2", "1.23e-05", "", "yes", "1676"]


def test_long_tables_fold_and_say_what_they_leave_out():
    short, long = (Page("t", "v").table(pd.DataFrame({"x": range(n)})).html() for n in (5, 600))
    assert "<details>" not in short
    assert "<details>" in long and "first 500 of 600 rows" in long


@pytest.mark.parametrize("name", [r"$\nonsense$", "_hidden", "a\x00b\n", "x" * 500, r"\$a$"])
def test_any_name_can_be_drawn_in_a_legend(name):
    ax = style.axes()
    ax.plot([0, 1], label=style.label(name))
    style.legend(ax)
    ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert len(ax.get_legend().get_texts()) == 1


def test_matplotlib_loads_only_when_a_figure_is_drawn():
    code = (
        "import sys, dynobs.report.figures, dynobs.studies.claims, dynobs.studies.results\n"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
