"""The HTML report, as headless Chromium lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import policyspace

HOSTILE = '<img src=x onerror="document.title=1"> & </td><script>alert(1)</script>'
MEASURE = """<script>addEventListener("load", () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const box = (row, shape) => row.querySelector(shape).getBoundingClientRect();
  const rows = all(".evidence tbody tr").map(row => ({
    name: row.cells[0].textContent, height: row.offsetHeight, used: row.className == "used",
    passes: box(row, "rect").right > box(row, "line").x,
  }));
  const facts = {rows, swaps: all(".swaps li").map(item => item.textContent), heat: all(".heat").length,
    headline: document.querySelector("h1").textContent, intervals: all(".effect rect").length,
    charts: all("figure").map(figure => [figure.firstChild.textContent, figure.offsetWidth]),
    table: document.querySelector(".evidence table").offsetWidth - document.querySelector(".evidence").offsetWidth,
    foreign: all("main img, main script").length, fetched: performance.getEntriesByType("resource").length,
    overflow: document.documentElement.scrollWidth - innerWidth, height: document.body.scrollHeight};
  document.body.innerHTML = "<output></output>";
  document.querySelector("output").textContent = JSON.stringify(facts);
})</script>"""


def measure(result, folder, width=1100):
    browser = shutil.which("chromium")
    if browser is None:
        assert "CI" not in os.environ, "CI must have Chromium"
        pytest.skip("Chromium is not installed")
    page = folder / "report.html"
    page.write_text(result.to_html() + MEASURE, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking".split()
    flags += f"--disable-component-update --disable-sync --window-size={width},900 --dump-dom".split()
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={folder / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom, re.DOTALL)[1]))


@pytest.mark.filterwarnings("ignore::policyspace.PolicyspaceWarning")
def test_names_stay_text_and_stand_ins_are_shown(tmp_path):
    x = np.random.default_rng(0).normal(size=(2000, 3))
    frame = pd.DataFrame({HOSTILE: x[:, 0], "metres": x[:, 1], "feet": x[:, 1] * 3.28})
    facts = measure(policyspace.identify(frame, x.sum(axis=1), rule="combinatorial"), tmp_path)
    assert [row["name"] for row in facts["rows"]] == [HOSTILE, "metres", "feet"]
    assert facts["swaps"] == ["feet can stand in for metres "]
    assert (facts["foreign"], facts["fetched"]) == (0, 0)


def test_500_features_stay_readable(tmp_path):
    random = np.random.default_rng(1)
    x = random.normal(size=(6000, 500))
    facts = measure(policyspace.identify(x, x[:, 123] + x[:, 400] + random.normal(size=6000)), tmp_path)
    assert len(facts["rows"]) == facts["heat"] == 500
    assert {row["name"] for row in facts["rows"][:2]} == {"x[123]", "x[400]"}
    assert all(row["passes"] == row["used"] and row["height"] >= 20 for row in facts["rows"])
    assert facts["overflow"] <= 0 and facts["height"] < 3000


@pytest.mark.parametrize("width", [500, 1100])
def test_100_used_features_get_curves_intervals_and_a_short_headline(tmp_path, width):
    random = np.random.default_rng(2)
    x = random.normal(size=(6000, 100))
    result = policyspace.identify(x, x @ np.linspace(1, 5, 100) + random.normal(size=6000))
    facts = measure(result, tmp_path, width)
    assert facts["headline"].endswith(" and 95 more.") and "x[99]" in facts["headline"]
    assert len(facts["charts"]) == facts["intervals"] == 100
    assert all(name in facts["headline"] and size > 150 for name, size in facts["charts"][:5])
    assert facts["overflow"] <= 0 and facts["table"] <= 0 and facts["height"] < 4000
