"""`dynobs explore`, as a user starts it, in a real browser."""

import os
import re
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

import dynobs

SCRIPT = "<img src=x onerror=document.title='ran'>"


@pytest.fixture
def browser(tmp_path):
    driver = shutil.which("chromedriver")
    if not driver and not os.environ.get("CI"):
        pytest.skip("chromedriver is not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = [
        "headless",
        "no-first-run",
        "window-size=1400,900",
        f"user-data-dir={tmp_path}/profile",
    ]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*flags, *(f"disable-{each}" for each in quiet)]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def address(run, choices):
    named = choices.assign(subject=choices["subject"].map({1: "a", 2: SCRIPT, 3: "c"}))
    named.assign(drug=named["trial"].mod(2).map({0: SCRIPT, 1: "off"})).to_csv("t.csv", index=False)
    run("fit t.csv --model sdt --vary sigma=drug --fix lapse=0.02 --method ml --jobs 1 --out out")
    command = [sys.executable, "-m", "dynobs", "explore", "out", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield re.search(r"http\S+", server.stdout.readline())[0]
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0


def test_sliders_move_the_figure_and_the_likelihood(address, browser):
    def shows(log_likelihood):
        read = "return document.querySelector('#score')?.textContent || ''"
        wanted = f"Log-likelihood {log_likelihood:.1f} "
        WebDriverWait(browser, 60).until(lambda _: wanted in browser.execute_script(read))
        return browser.execute_script("return document.querySelector('#frame img').src")

    fit = dynobs.load("out/fits/sdt.nc")
    peaks = fit.scores().set_index("subject")["log_likelihood"]
    browser.get(address)
    shows(peaks["a"])
    Select(browser.find_element("id", "subject")).select_by_visible_text(SCRIPT)
    before = shows(peaks[SCRIPT])
    bias = browser.execute_script(
        """const slider = document.querySelector("#sliders input");
        slider.value = 400;
        slider.dispatchEvent(new Event("input", {bubbles: true}));
        return JSON.parse(slider.dataset.steps)[400]"""
    )
    trials = fit.trials[fit.trials["subject"] == SCRIPT]
    moved = fit.model.log_likelihood(trials, fit.params(SCRIPT) | {"bias": bias}).sum()
    assert shows(moved) != before
    browser.find_element("css selector", "#sliders button").click()
    assert shows(peaks[SCRIPT]) == before
    assert f"sigma[{SCRIPT}]" in browser.find_element("id", "sliders").text
    assert len(browser.find_elements("tag name", "img")) == 1
    assert browser.title != "ran"

    # The page is on loopback, and only at its secret address.
    server = urlsplit(address)
    assert server.hostname == "127.0.0.1"
    connection = HTTPConnection(server.hostname, server.port)
    connection.request("GET", "/")
    assert connection.getresponse().status == 404


def test_bad_requests_are_refused(run, choices):
    assert "--model" in run("explore choices.csv --no-browser", status=2)
    assert "auditory" in run("explore choices.csv --model causal-inference --no-browser", status=2)
