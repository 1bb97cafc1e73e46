"""The banner, tables and figures of an unfolded spectrum."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from neutronid.inference.unfolding.result import Unfolding
from neutronid.report.blocks import (
    Block,
    Bullets,
    Folded,
    Plot,
    Stack,
    Table,
    Text,
    banner_and_warnings,
)
from neutronid.report.figures.spectrum import FIT_ASPECT, draw_fit
from neutronid.report.figures.style import BLUE, GREY, legend
from neutronid.report.numbers import quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN_SHARE = 0.998
"""The figure and the table end where this share of the fluence lies below; judged by eye."""


def unfolding_lead(result: Unfolding) -> list[Block]:
    """Return the banner of an unfolding, followed by its warnings.

    Parameters
    ----------
    result
        The result of `unfold`.
    """
    found = "Neutron spectrum" if result.has_neutrons else "No neutrons found"
    headline = f"{found} above {result.threshold_mev:g} MeV"
    return banner_and_warnings(headline, [result.sentence], result.warnings)


def unfolding_summary(result: Unfolding) -> list[Block]:
    """Return what the terminal shows.

    Parameters
    ----------
    result
        The result of `unfold`.
    """
    low = result.threshold_mev
    coarse = [
        edge for edge in (1, 2, 3, 4, 6, 8, 10, 12, 16) if low + 0.2 < edge < _end_mev(result)
    ]
    groups = _group_table(result, [low, *coarse, result.edges_mev[-1]])
    return [
        *unfolding_lead(result),
        _totals(result),
        groups,
        Bullets(result.notes, title="Assumed"),
    ]


def spectrum_blocks(result: Unfolding) -> list[Block]:
    """Return the figure of the spectrum, its totals, and its table.

    Parameters
    ----------
    result
        The result of `unfold`.
    """
    if not result.has_neutrons:
        return [_totals(result)]
    caption = "Neutrons at the detector. The intervals include the errors of the detector's "
    caption += "response, which move neighbouring groups together."
    plot = Plot("fluence", partial(_draw_spectrum, result=result), caption, title=result.name)
    edges_mev = result.edges_mev[result.edges_mev <= _end_mev(result)].tolist()
    groups = _group_table(result, sorted({*edges_mev, result.edges_mev[-1]}))
    return [plot, _totals(result), Folded("Each group of energy", [groups])]


def beside_verdict(result: Unfolding | None) -> list[Block]:
    """Return the spectrum as a verdict's page shows it.

    Parameters
    ----------
    result
        The verdict's unfolding, if it has one.
    """
    if result is None or not result.has_neutrons:
        return []
    plot, totals, *_ = spectrum_blocks(result)
    words = Text(f"This spectrum assumes no source. {result.sentence}")
    return [plot, Stack([totals, words]), Bullets(result.doubts, title="Warnings", tone="caution")]


def refolded_plots(result: Unfolding) -> list[Block]:
    """Return the figure of each measured spectrum, with the unfolded one folded again.

    Parameters
    ----------
    result
        The result of `unfold`.
    """
    caption = "The counts that the unfolded spectrum would give, with the band where 99 % of "
    caption += "measurements would fall. Bars and residuals are in counting errors."
    return [
        Plot("fit", partial(draw_fit, fit=fit), caption, title=fit.label, aspect=FIT_ASPECT)
        for fit in result.fits
    ]


def _totals(result: Unfolding) -> Table:
    totals = (
        ("Mean energy (MeV)", result.mean_energy_mev, result.mean_energy_interval_mev),
        (
            "Fluence rate (n/cm²/s)",
            result.fluence_rate_per_cm2_s,
            result.fluence_rate_interval_per_cm2_s,
        ),
        (
            "Dose rate H*(10) (µSv/h)",
            result.dose_rate_usv_per_h,
            result.dose_rate_interval_usv_per_h,
        ),
    )
    rows = [
        (name, quantity(value), "{} to {}".format(*map(quantity, interval)))
        if value
        else (name, f"< {quantity(interval[1])}", "")
        for name, value, interval in totals
        if interval
    ]
    header = "Quantity", "Value" if result.has_neutrons else "95 % limit", "90 % interval"
    return Table(header, rows, title=f"Above {result.threshold_mev:g} MeV")


def _group_table(result: Unfolding, edges_mev: list[float]) -> Table:
    shares, rates = result.shares(edges_mev), result.fluence_rates(edges_mev)
    rows = [
        (
            f"{edges_mev[k]:g} to {edges_mev[k + 1]:g}",
            f"{100 * shares.value[k]:.1f}",
            f"{100 * shares.lower[k]:.1f} to {100 * shares.upper[k]:.1f}",
            quantity(rates.value[k]) if rates and shares.value[k] >= 5e-4 else "",
        )
        for k in range(len(edges_mev) - 1)
    ]
    header = "Energy (MeV)", "Share (%)", "90 % interval", "n/cm²/s"
    return Table(header, rows * result.has_neutrons, title="Fluence by energy")


def _end_mev(result: Unfolding) -> float:
    last = np.argmax(np.cumsum(result.shares().value) >= _SHOWN_SHARE)
    return float(min(1.2 * result.edges_mev[last + 1], result.edges_mev[-1]))


def _draw_spectrum(ax: "Axes", result: Unfolding) -> None:
    edges_mev, rates, end_mev = result.edges_mev, result.fluence_rates(), _end_mev(result)
    value, lower, upper = (each / np.diff(edges_mev) for each in rates or result.shares())
    ax.stairs(value, edges_mev, baseline=None, color=BLUE, linewidth=1.4, label="Unfolded")
    band: dict[str, Any] = {"fill": True, "color": BLUE, "alpha": 0.22, "linewidth": 0}
    ax.stairs(upper, edges_mev, baseline=lower, label="90 % interval", **band)
    ax.axvspan(0, edges_mev[0], color=GREY, alpha=0.25, linewidth=0, label="Not included")
    if result.resolved_mev < end_mev:
        hatched: dict[str, Any] = band | {"fill": False, "hatch": "//", "color": GREY, "alpha": 0.4}
        ax.axvspan(result.resolved_mev, end_mev, label="Beyond the fit range", **hatched)
    label = "Neutrons per cm², s and MeV" if rates else "Share of the fluence per MeV"
    ax.set(xlim=(0, end_mev), ylim=(0, 1.05 * upper.max()))
    ax.set(xlabel="Neutron energy (MeV)", ylabel=label)
    legend(ax)
