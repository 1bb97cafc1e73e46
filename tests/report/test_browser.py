import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import neutronid
from neutronid.core.coincidences import CellHealth, Coincidences
from neutronid.core.options.fit import WatchOptions
from neutronid.formats.stored.detector import read_detector
from neutronid.reduction.result import CalibratedDetector
from neutronid.report import pages
from neutronid.report.sections.plan import plan_page
from neutronid.report.sections.psd.evaluation import evaluation_page
from neutronid.report.sections.psd.training import training_page
from neutronid.report.sections.watch import watch_page
from neutronid.watching.result import Watch

EXAMPLES = Path(__file__).parents[2] / "examples"
A4_TEXT_WIDTH_PX = round((210 - 2 * 14) * 96 / 25.4)
FIGURE_FONT_PX = 9.5 * 96 / 72
FIGURE_SCALES = """[...document.images].filter(image => image.checkVisibility())
    .map(image => image.width / image.naturalWidth)"""
# A table of many columns may scroll by itself, as may one that holds a name too long for a phone.
CUT_TABLES = """[...document.querySelectorAll('.scroll')]
    .filter(box => box.scrollWidth > box.clientWidth && box.querySelectorAll('th').length < 6)
    .map(box => box.textContent).filter(text => !text.includes('long_'))"""
NOTEBOOK = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        if os.environ.get("CI"):
            pytest.fail("CI needs chromium on the PATH")
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Yields a page at the width of a desktop and of a phone, once it is found to be readable."""

    def at_each_width(html):
        report = tmp_path / "report.html"
        report.write_text(html, encoding="utf-8")
        for width in 1280, 360:
            page = browser.new_page(viewport={"width": width, "height": 740}, offline=True)
            requests, complaints = [], []
            page.on("request", lambda request, seen=requests: seen.append(request.url))
            page.on("console", lambda message, seen=complaints: seen.append(message.text))
            page.goto(report.as_uri())
            assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
            assert not complaints
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.evaluate(CUT_TABLES) == []
            scales = page.evaluate(FIGURE_SCALES)
            assert scales
            assert all(7.5 < scale * FIGURE_FONT_PX < 18 for scale in scales)
            yield page
            page.close()

    return at_each_width


@pytest.fixture(scope="module")
def timed(tmp_path_factory):
    """A start-stop run of waveforms, with its detector."""
    detector = read_detector(EXAMPLES / "start-stop.toml")
    folder = tmp_path_factory.mktemp("timed")
    run = neutronid.simulate("Am-Be", output=folder, detector=detector, duration_s=250)
    return {"path": run.path, "detector": detector}


def array_page(verdict):
    detector, (run,) = read_detector(EXAMPLES / "twelve-bars.toml"), verdict.reductions
    health = [CellHealth(name=cell.name, events=(9000, 9100), hits=8500) for cell in detector.cells]
    found = Coincidences(kind="double_scatter", health=tuple(health))
    detector = run.detector.model_copy(update={"cells": detector.cells})
    return pages.reduction_page(replace(run, detector=detector, coincidences=found))


def test_the_verdict_is_at_the_top_and_the_working_unfolds(opened, make_verdict):
    for page in opened(pages.identification_page(make_verdict("<b>" + "long_" * 14))):
        headline = page.locator(".headline")
        assert headline.inner_text().startswith("Identified: <b>long_")
        assert headline.bounding_box()["y"] < 200
        last_model = page.get_by_role("cell", name="M42")
        assert not last_model.is_visible()
        page.get_by_text("All 42 models").click()
        assert last_model.is_visible()


def test_on_a4_nothing_is_cut_off_and_folded_tables_are_printed(browser, make_verdict):
    page = browser.new_page(viewport={"width": A4_TEXT_WIDTH_PX, "height": 1000}, offline=True)
    page.set_content(pages.identification_page(make_verdict(channels=5)))
    folded = page.get_by_text("Compton edges", exact=True)
    assert not folded.is_visible()
    page.emulate_media(media="print")
    assert folded.is_visible() and not page.get_by_text("All 42 models").is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == A4_TEXT_WIDTH_PX
    assert page.evaluate(CUT_TABLES) == []
    page.close()


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("array", "Health of the cells"),
        ("start-stop", "Flight times"),
        ("calibration", "1 channel calibrated"),
        ("bank", "2 candidate sources"),
        ("plan", "Runs that succeed"),
        ("watch", "Watching."),
        ("psd train", "ROC curves"),
        ("psd evaluate", "By energy"),
        ("few tags", "too few gammas to tell"),
        ("notebook", "Identified: fission"),
    ],
)
def test_every_kind_of_page_reads(kind, words, opened, make_verdict, run, bank, timed):
    live = Watch(name="run", options=WatchOptions(), reduction=run, identification=make_verdict())
    stops = timed | {"channel": [1], "detector": None}
    html = {
        "array": lambda: array_page(make_verdict(channels=5)),
        "start-stop": lambda: pages.reduction_page(neutronid.reduce(**timed)),
        "calibration": lambda: pages.calibration_page(
            CalibratedDetector(detector=run.detector, edge_fits=run.edge_fits)
        ),
        "bank": lambda: pages.bank_page(bank),
        "plan": lambda: plan_page(
            neutronid.plan(bank=bank, model="paper", count_rate_per_s=3, points=6, replicates=10)
        ),
        "watch": lambda: watch_page(live, refresh_s=600),
        "psd train": lambda: training_page(neutronid.psd_train(**stops, method="svm")),
        "psd evaluate": lambda: evaluation_page(neutronid.psd_evaluate(**stops)),
        "few tags": lambda: evaluation_page(neutronid.psd_evaluate(**timed, labels="tof")),
        "notebook": lambda: NOTEBOOK + make_verdict()._repr_html_(),
    }[kind]()
    for page in opened(html):
        assert words in " ".join(page.inner_text("body").split())
