"""The report in a real browser, and users' text in everything that we write."""

import os
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.report import figures

NAMES = {1: "../x", 2: "<script>document.title='ran'</script><b>", 3: "=1+1"}

# Appended to a copy of the page: what the browser made of it.
PROBE = """<script>addEventListener("load", () => { document.body.dataset.found = [
    [...document.images].filter(image => image.naturalWidth > 0).length, document.images.length,
    document.documentElement.scrollWidth <= innerWidth,
    performance.getEntriesByType("resource").length
].join(" ") })</script>"""


class Dom(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.words = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words.append(data.strip())


@pytest.fixture
def awkward(run, choices):
    choices.assign(subject=choices["subject"].map(NAMES)).to_csv("choices.csv", index=False)
    run("fit choices.csv --model sdt --model sdt:lapse=0 --figures svg --out out")


def test_names_stay_text_in_files_and_spreadsheets(awkward):
    assert set(pd.read_csv("out/scores.csv")["subject"]) == {"../x", NAMES[2], "'=1+1"}
    assert dynobs.load("out/fits/sdt.nc").subjects == list(NAMES.values())
    assert {path.name for path in Path().iterdir()} == {"choices.csv", "out"}
    assert Path("out/figures/agreement_psychometric.svg").stat().st_size


def test_the_report_in_chromium(awkward, tmp_path):
    browser = shutil.which("chromium")
    if not browser and not os.environ.get("CI"):
        pytest.skip("chromium is not on the PATH")
    page = Path("out/report.html").read_text("utf-8")
    # The page forbids scripts, which would stop the probe too.
    Path("probed.html").write_text(page.replace("Content-Security-Policy", "off") + PROBE, "utf-8")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = [
        "--headless",
        "--no-first-run",
        "--window-size=1280,800",
        *(f"--disable-{each}" for each in quiet),
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "probed.html").as_uri(),
    ]
    dom = Dom(
        subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    )
    drawn, images, fits_the_window, fetched = dict(dom.tags)["body"]["data-found"].split()
    assert (drawn, fits_the_window, fetched) == (images, "true", "0")
    assert int(images) >= 2
    assert set(NAMES.values()) <= set(dom.words)
    assert [tag for tag, _ in dom.tags].count("script") == 1
    verdict = next(n for n, words in enumerate(dom.words) if "protected exceedance" in words)
    headings = [
        dom.words.index(each) for each in ("Summary", "Data against model", "Parameters", "Methods")
    ]
    assert [verdict, *headings] == sorted([verdict, *headings])


def test_figures_draw_the_fits_own_numbers(choices):
    fit = dynobs.fit("sdt", choices, seed=1)
    traces = figures.plot_trace(fit, "sigma", 2).lines
    np.testing.assert_array_equal(
        np.concatenate([line.get_ydata() for line in traces]), fit.draws(2)["sigma"]
    )
    assert figures.plot_posterior(fit, "sigma", 2).lines[0].get_xdata()[0] == fit.params(2)["sigma"]
    beliefs = pd.DataFrame({"$x$": [0.1, np.nan, 0.3]})
    np.testing.assert_array_equal(
        figures.plot_beliefs(beliefs).lines[0].get_xydata(), [[1, 0.1], [3, 0.3]]
    )
