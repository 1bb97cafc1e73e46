import io

import pytest
from matplotlib.figure import Figure

from neutronid import NeutronidError
from neutronid.reduction.result import CalibratedDetector


@pytest.fixture
def results(make_verdict, run, bank):
    calibrated = CalibratedDetector(detector=run.detector, edge_fits=run.edge_fits)
    return make_verdict(r"$\x$"), run, calibrated, bank, run.measurement.spectra[0]


def test_results_draw_on_the_axes_that_they_are_given(results):
    figure = Figure(figsize=(15, 3), dpi=30)
    for result, ax in zip(results, figure.subplots(1, len(results)), strict=True):
        assert result.plot(ax) is ax
        assert ax.lines
        assert " per " in ax.get_ylabel()
    figure.savefig(io.BytesIO(), format="png")


def test_results_are_short_in_a_shell_and_drawn_in_a_notebook(results):
    for result in results:
        assert repr(result).startswith(f"<{type(result).__name__} ")
        assert len(repr(result)) < 100
        html = result._repr_html_()
        assert "<img" in html
        assert "body" not in html.partition("</style>")[0]


def test_nothing_to_plot_is_said(run):
    with pytest.raises(NeutronidError, match="nothing to plot"):
        CalibratedDetector(detector=run.detector).plot(Figure().add_subplot())
