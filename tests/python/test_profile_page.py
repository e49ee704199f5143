"""The profile's page, as headless Chromium shows it."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tilery
from samples import HOSTILE_NAME, named, parse
from tilery.profiling import Report, profile

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
pytestmark = pytest.mark.skipif(BROWSER is None, reason="Chromium is not installed")

ESCAPING_NAME = "</script><img src=x onerror=errors.push(1)><!--"
BEFORE = """<script>
var errors = [];
addEventListener("error", event => errors.push(event.message));
addEventListener("securitypolicyviolation", event => errors.push(event.blockedURI));
</script>"""
AFTER = """<script>{
const all = selector => [...document.querySelectorAll(selector)];
const headings = all("#calls th button");
const heading = name => headings.find(button => button.textContent === name);
const names = () => all("#calls tbody tr").map(row => row.cells[0].textContent);
const sortedBy = name => (heading(name)?.click(), names());
const box = node => node.getBoundingClientRect();
const overhang = (a, b) => Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom);
const strays = all("svg > *").filter(node => overhang(box(node), box(node.parentNode)) > 1);
const seen = {
  errors, images: document.images.length, text: document.body.innerText,
  first: names(), ascending: sortedBy("Name"), descending: sortedBy("Name"),
  byCount: sortedBy("Estimated FLOPs"),
  points: all("#roofline circle").map(
    n => ({title: n.textContent, x: +n.getAttribute("cx"), y: +n.getAttribute("cy")})),
  bars: all("#kernels rect").map(node => box(node).width),
  areas: all("#memory .area").map(node => box(node).height),
  strays: strays.map(node => node.outerHTML),
};
document.body.textContent = JSON.stringify(seen);
}</script>"""


def show(report: Report, folder: Path) -> dict:
    """What a script added to the page sees."""
    page = folder / "page.html"
    page.write_text(
        report.html().replace("<body>", "<body>" + BEFORE).replace("</body>", AFTER + "</body>"), "utf-8"
    )
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--window-size=1400,1000",
    ]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={folder}/browser", "--dump-dom"]
    dom = subprocess.run(
        [BROWSER, *flags, page.as_uri()], capture_output=True, encoding="utf-8", check=True, timeout=300
    ).stdout
    seen = json.JSONDecoder().raw_decode(html.unescape(dom.split("<body>", 1)[1]))[0]
    assert seen["errors"] == [] and seen["images"] == 0 and seen["strays"] == []
    assert not re.search("NaN|undefined|Infinity", seen["text"])
    return seen


@pytest.fixture(scope="module")
def report() -> Report:
    model = parse("""g (float[96, 96] a, float[900] b, float[50] c)
        => (float[96, 96] p, float[900] q, float[50] r) {
        p = MatMul(a, a) q = Add(b, b) r = Exp(c) }""")
    loaded = tilery.compile(named(model, p="product", q=HOSTILE_NAME, r=ESCAPING_NAME)).load(threads=1)
    return profile(
        loaded, {name: np.ones(shape, dtype) for name, dtype, shape in loaded.inputs}, roofline=True
    )


def test_the_page_draws_and_sorts_the_report(report: Report, tmp_path: Path) -> None:
    def names_by(column: str) -> list[str]:
        return [call["Name"] for call in sorted(report.calls, key=lambda call: call[column], reverse=True)]

    seen = show(report, tmp_path)
    assert seen["ascending"] == seen["descending"][::-1] == sorted(["product", HOSTILE_NAME, ESCAPING_NAME])
    assert (seen["first"], seen["byCount"]) == (names_by("Duration (us)"), names_by("Estimated FLOPs"))
    for axis, sign, column in ("x", -1, "Arithmetic Intensity"), ("y", 1, "FLOP/s"):
        points = sorted(seen["points"], key=lambda point: sign * point[axis])
        assert [point["title"].splitlines()[0] for point in points] == [
            f"Name: {n}" for n in names_by(column)
        ]
    times = sorted((call["Duration (us)"] for call in report.calls), reverse=True)
    assert [width / seen["bars"][0] for width in seen["bars"]] == pytest.approx(
        [t / times[0] for t in times], abs=0.01
    )
    assert seen["areas"][0] > 50


def test_the_page_needs_no_other_file(report: Report) -> None:
    markup = re.sub(r"<script.*?</script>", "", report.html(), flags=re.S)
    assert "default-src 'none'" in markup and not re.search(r"src=|href=|url\(|@import", markup)


def test_the_page_says_what_a_report_lacks(tmp_path: Path) -> None:
    empty = {"version": 1, "calls": [], "device_metrics": {}, "configuration": {}, "kinds": {}}
    text = show(Report.from_json(json.dumps(empty)), tmp_path)["text"]
    assert "without the roofline" in text and "calls no kernel" in text and "no timeline" in text
