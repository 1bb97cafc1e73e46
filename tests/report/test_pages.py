import base64
import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neutronid.reduction.drift.result import Drift, Trend
from neutronid.reduction.result import CalibratedDetector
from neutronid.report import numbers
from neutronid.report.blocks import Plot, Section, Table, Text
from neutronid.report.page import render_page
from neutronid.report.pages import calibration_page, identification_page, reduction_page
from neutronid.report.sections.detector import smoothed_counts
from neutronid.report.sections.drift import drift_blocks


class Page(HTMLParser):
    """The words of a page, and apart from them those in its figures."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.words, self.figures = set(), [], []
        self.feed(html.partition("<body>")[2])
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(dict(attributes)["src"].split(",")[1]))
            self.figures.append([text.text for text in svg.iterfind(".//{*}text")])

    def handle_data(self, data):
        self.words += data.split()


def test_the_verdict_comes_first_and_every_part_follows(make_verdict):
    page = Page(identification_page(make_verdict()))
    parts = [
        "Identified: fission + Be(α,n)",
        "Mind fission.",
        "fission > 99.9 % 50.0 % 1.70e6 1.60e6 to 1.80e6",
        "D-T < 0.1 % < 3.2 %",
        "channel 0: pulse shape",
        "pile-up 972 2.4 %",
        "0 0.4770 10.0 %",
        "M1 -300.0 9.0 [4.6] 18.0",
        "M2 10.4 -309.0",
        "All 42 models",
        "0.22-5 MeVee same",
        "0.2-4.5 MeVee no fit",
        "gain (%) 2.10 ± 0.80 7.0",
        "Nothing is known of a shield.",
        "/runs/fission",
    ]
    places = [page.text.index(part) for part in parts]
    assert places == sorted(places)
    assert {"Light (MeVee)", "Counts per 0.05 MeVee", "99 % band"} <= set(page.figures[0])
    assert not re.search(r"100(\.0)? %|\bnan\b|\bNone\b", page.text)


@pytest.mark.parametrize("name", ["<script>x</script>", r"$\x^$ & {{ 7 }}", "_中性子"])
def test_names_stay_text_in_tables_and_figures(make_verdict, name):
    page = Page(identification_page(replace(make_verdict(name), reductions=())))
    assert f"Identified: {name}" in page.text
    assert name in page.figures[0]
    assert "script" not in page.tags


def test_parts_that_do_not_apply_are_left_out(make_verdict):
    result = make_verdict()
    nothing = np.zeros_like(result.fits[0].counts)
    arrays = dict.fromkeys(["counts", "expected", "lower", "upper"], nothing)
    empty = replace(
        result,
        verdict="no_neutrons",
        present=(),
        signal_counts_upper=3.0,
        fits=(replace(result.fits[0], components={}, **arrays),),
        posterior={"fixed": np.ones(9)},
        **dict.fromkeys(["reductions", "band_checks", "nuisances", "warnings", "comparisons"], ()),
    )
    page = Page(identification_page(empty))
    assert "under 3 counts" in page.text
    assert len(page.figures) == 1
    assert not re.search("Share|Checks|Calibration|Warnings|Model against", page.text)


def test_a_rejected_fit_shows_no_probability_unasked(make_verdict):
    result = make_verdict()
    checks = tuple(replace(check, verdict="no_fit", present=()) for check in result.band_checks)
    rejected = replace(result, verdict="no_fit", present=(), band_checks=checks, reductions=())
    html = identification_page(rejected)
    assert "names no source" in html
    assert "99.9 %" not in re.sub("<details.*</details>", "", html, flags=re.DOTALL)


def test_commands_are_set_as_code_and_still_escaped():
    html = render_page("Title", [], lead=[Text("Run `a <b>` with --cell-mm.")])
    assert 'Run <code>a &lt;b&gt;</code> with <code class="option">--cell-mm</code>.' in html


def test_each_of_many_channels_has_its_figures(make_verdict):
    (run,) = make_verdict(channels=5).reductions
    assert len(Page(reduction_page(run)).figures) == 1 + 5 + 5


def test_a_map_of_whole_charges_is_drawn_without_combs(run):
    (even,) = run.psd_maps
    comb = np.zeros_like(even.counts)
    comb[:12:3, ::2], comb[12:] = 6, 1
    edges, counts = smoothed_counts(replace(even, counts=comb))
    assert np.allclose(counts[1:3, 30:50], 1, atol=0.02)
    assert np.isclose(counts.sum(axis=1) @ np.diff(even.size_edges.searchsorted(edges)), comb.sum())


def test_many_channels_share_each_plot_of_drift():
    time, counts = np.arange(8.0), np.full(8, 100.0)
    drifts = [
        Drift(
            label=f"Bar {n}",
            is_timed=True,
            edges=np.arange(9.0),
            gammas=counts * (n > 0),
            neutrons=0 * counts,
            gain=Trend(time=time, value=1e-3 * time, error=1e-5 * counts, change=0.05 * (n == 3)),
        )
        for n in range(6)
    ]
    rates, gain = Page(render_page("", [], lead=drift_blocks(drifts))).figures
    assert {"Events per second", "Time (s)"} <= set(rates)
    assert "Least steady: Bar 3" in gain
    assert [plot.title for plot in drift_blocks(drifts[:1])] == ["Gain"]


def test_the_calibration_page_marks_the_edges(run):
    page = Page(
        calibration_page(CalibratedDetector(detector=run.detector, edge_fits=run.edge_fits))
    )
    assert "1 channel calibrated" in page.text
    assert "0.477 MeVee" in page.figures[0]


def test_a_page_does_not_depend_on_the_users_style_or_the_time():
    plot = Plot("line", lambda ax: ax.loglog([1, 1e7], [1, 30]), "A line")
    sections = [Section("Drawn", [plot]), Section("Hollow", [Table(["a"], [])])]
    html = render_page("Title", sections, refresh_s=5)
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        assert render_page("Title", sections, refresh_s=5) == html
    assert '<meta http-equiv="refresh" content="5">' in html
    assert "Hollow" not in html
    assert {"10⁶", "20"} <= set(Page(html).figures[0])


@settings(derandomize=True)
@given(st.floats(0, 1))
def test_rounding_never_overstates(fraction):
    shown, limit = numbers.percent(fraction), numbers.upper_limit(fraction)
    if shown[0] not in "<>":
        assert 0 < float(shown[:-2]) <= 100 * fraction + 1e-6 < 100
    assert limit == "up to all" or float(limit[2:-2]) >= 100 * fraction - 1e-6


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.01234, "0.0123"), (999.6, "1,000"), (-12345, "-12,300"), (1.7e6, "1.70e6")],
)
def test_quantities_have_three_figures(value, text):
    assert numbers.quantity(value) == text
