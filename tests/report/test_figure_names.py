import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from rich.console import Console

import neutronid
from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.formats.stored.detector import read_detector
from neutronid.reduction.result import CalibratedDetector
from neutronid.report import pages
from neutronid.report.sections.plan import plan_page
from neutronid.report.sections.psd.evaluation import evaluation_page
from neutronid.report.sections.psd.training import training_page
from neutronid.report.sections.watch import watch_page
from neutronid.report.terminal import show_identification
from neutronid.watching.result import Watch, WatchOptions

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    detector, folder = read_detector(EXAMPLES / "start-stop.toml"), tmp_path_factory.mktemp("run")
    return neutronid.simulate("Am-Be", output=folder, detector=detector, duration_s=250)


@pytest.fixture
def check(monkeypatch):
    """Checks that a result names as many figures as its page has, and that each one draws."""
    monkeypatch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")

    def draws_each(result, page=lambda result: result._repr_html_()):
        names = result.figure_names
        assert len(set(names)) == page(result).count("<img")
        for name in names:
            ax = Figure().add_subplot()
            assert result.plot(ax, figure=name) is ax
            assert ax.has_data(), name
        return names

    return draws_each


def drawn(result, figure):
    return result.plot(Figure().add_subplot(), figure=figure)


def test_a_verdict_and_its_run_name_the_figures_of_their_pages(check, make_verdict, run):
    of_run = ("psd_map", "spectrum", "edge_fit")
    assert check(run, pages.reduction_page) == of_run
    assert check(make_verdict(), pages.identification_page) == ("fit", *of_run, "posterior")
    assert drawn(make_verdict(), "psd_map").get_ylabel() == "PSD (tail / total)"
    assert drawn(make_verdict(), "edge_fit").get_xlabel() == "Charge (ADC units)"


def test_a_thumbnail_drawn_alone_is_its_own_channel_and_has_a_legend(check, make_verdict):
    (run,) = make_verdict(channels=5).reductions
    assert {"psd_map", "psd_map_5", "edge_fit_5"} <= set(check(run, pages.reduction_page))
    ax = drawn(run, "edge_fit_3")
    assert np.array_equal(ax.lines[0].get_ydata(), run.edge_fits[2].counts)
    assert ax.get_legend()


def test_banks_calibrations_spectra_and_plans_name_their_figures(check, run, bank):
    assert check(bank, pages.bank_page) == ("shapes", "template_cf_252", "template_am_be")
    calibrated = CalibratedDetector(detector=run.detector, edge_fits=run.edge_fits)
    assert check(calibrated, pages.calibration_page) == ("edge_fit",)
    assert check(run.measurement.spectra[0]) == ("spectrum",)
    assert check(Outcomes((Outcome(Path("run"), run),))) == ("runs",)
    plan = neutronid.plan(bank=bank, model="paper", points=6, replicates=10)
    assert check(plan, plan_page)[:3] == ("success", "probability", "information")


@pytest.mark.parametrize("ending", [None, "finished"])
def test_a_watch_names_the_figures_that_its_page_has_so_far(check, make_verdict, run, ending):
    state = Watch(name="run", options=WatchOptions(), ending=ending)
    assert state.figure_names == ()
    state = replace(state, reduction=run, identification=make_verdict())
    names = check(state, lambda state: watch_page(state, 5))
    assert ("posterior" in names) == bool(ending)


def test_the_results_of_a_run_of_waveforms_name_their_figures(check, simulated):
    assert check(simulated) == ("origins",)
    assert check(neutronid.inspect(simulated.path)) == ()
    reduced = neutronid.reduce(simulated.path, detector=read_detector(EXAMPLES / "start-stop.toml"))
    assert {"flight_times", "drift_rates"} <= set(check(reduced, pages.reduction_page))
    trained = neutronid.psd_train(simulated.path, channel=[1], method="svm")
    assert {"roc", "svm_response", "svm_split_2", "variable_3"} <= set(
        check(trained, training_page)
    )
    evaluated = neutronid.psd_evaluate(simulated.path, channel=[1])
    assert {"errors", "roc", "mean_pulses"} <= set(check(evaluated, evaluation_page))


def test_an_unknown_name_is_refused_with_the_known_ones(run):
    with pytest.raises(neutronid.NeutronidError, match=r"no figure 'fit'.*psd_map, spectrum"):
        drawn(run, "fit")


def with_one_bin(result, **changes):
    one = {"counts": 30.0, "expected": 400.0, "lower": 350.0, "upper": 450.0}
    fit = replace(
        result.fits[0],
        label="pairs",
        kind="pairs",
        axis_label="Neutron pairs",
        unit="",
        edges=np.array([0.0, 1.0]),
        components={"fission": np.array([300.0])},
        **{name: np.array([value]) for name, value in one.items()},
        **changes,
    )
    return replace(result, fits=(*result.fits, fit))


def test_an_observable_of_one_bin_shows_in_the_figure_and_the_terminal(make_verdict):
    result = with_one_bin(make_verdict())
    ax = drawn(result, "fit_2")
    (fit,) = (line for line in ax.lines if line.get_label() == "Fit")
    assert fit.get_xydata().tolist() == [[0, 400], [1, 400]]
    assert ax.get_ylim()[0] < 30 < 450 < ax.get_ylim()[1]
    assert ax.figure.axes[-1].get_xlabel() == "Neutron pairs"
    console = Console(file=io.StringIO())
    show_identification(console, result)
    assert "; 30 counts of pairs." in console.file.getvalue()


def test_an_observable_may_draw_itself(make_verdict):
    result = with_one_bin(make_verdict(), draw=lambda ax, fit: ax.bar(fit.label, fit.counts))
    assert [bar.get_height() for bar in drawn(result, "fit_2").patches] == [30]
