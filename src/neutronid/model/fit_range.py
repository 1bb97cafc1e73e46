"""Which of a spectrum's bins are fitted, and how they are merged."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from neutronid.core.arrays import Bools, Floats, Ints
from neutronid.core.bank import Template
from neutronid.core.errors import InputError
from neutronid.core.spectra import Spectrum
from neutronid.reduction.spectrum.artefacts import Peak
from neutronid.reduction.spectrum.trimming import (
    FEWEST_BINS,
    edges_inside,
    is_clear_of,
    merged_edges,
)

Limits: TypeAlias = tuple[float, float]

_RELATIVE_BIN_WIDTH = 0.045
"""About a detector's resolution; narrower bins would only cost time."""
_MOST_COUNTS = 1e11
"""A tenth of the prior's upper end."""


@dataclass(frozen=True)
class RangeRules:
    """How the fit range of one kind of spectrum is chosen."""

    option: str
    """The option that states it."""
    unit: str
    widest: Limits
    paper: Limits
    bin_width: float
    """These two are those of arXiv:2512.10044."""
    trim: Callable[[Spectrum, Limits], tuple[Spectrum, list[Peak], Limits, list[str]]] | None = None
    """Takes out what the electronics put in."""


@dataclass(frozen=True, eq=False)
class FitRange:
    """The bins of a spectrum that are fitted."""

    spectrum: Spectrum
    cuts: Ints
    """The indices of those edges that bound the fitted bins."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    may_saturate: bool = False
    """Whether it stops short of an abrupt end, where the detector may well saturate."""
    peaks: tuple[Peak, ...] = ()
    """Those that were taken out. `spectrum` has no counts and no acceptance there."""

    @property
    def edges(self) -> Floats:
        """The edges of the fitted bins."""
        return self.spectrum.edges[self.cuts]

    @property
    def blind_spots(self) -> tuple[str, ...]:
        """Why neutrons could have been missed, as `Spectrum.blind_spots` says it."""
        # Recoils fill every bin up to their end, so any open bin below a peak would show them.
        if self.is_open(self.spectrum.edges)[self.cuts[0]]:
            return self.spectrum.blind_spots
        return (*self.spectrum.blind_spots, "a narrow peak covers the faintest pulses")

    def is_open(self, edges: Floats) -> Bools:
        """Return whether each bin is clear of the peaks that were taken out.

        Parameters
        ----------
        edges
            Of any bins, in the spectrum's unit.
        """
        return is_clear_of(self.peaks, edges)

    def merged(self, values: Floats) -> Floats:
        """Add up values into the fitted bins.

        Parameters
        ----------
        values
            A row for each of the spectrum's own bins.
        """
        return np.add.reduceat(values[: self.cuts[-1]], self.cuts[:-1]).astype(float)


def choose_range(
    spectrum: Spectrum,
    templates: Sequence[Template],
    asked: Limits | None,
    rules: RangeRules,
    is_exact: bool,
) -> FitRange:
    """Return the range that was asked for, or else the widest that data and templates allow.

    Parameters
    ----------
    spectrum, templates
        The spectrum, and the sources' templates of its kind.
    asked
        The user's limits, if there are any.
    rules
        Those of this kind of spectrum.
    is_exact
        Whether to keep to the paper's limits and bins.
    """
    unit = rules.unit
    _check_counts(spectrum, unit)
    covered = _coverage(templates)
    # A table in the spectrum's own bins was made for them, and the paper's model takes it as it is.
    own_bins = is_exact and bool(templates) and all(_same_bins(t, spectrum) for t in templates)
    notes: list[str] = []
    warnings, may_saturate = [], False
    peaks: list[Peak] = []
    if asked is not None:
        limits = _overlap(asked, covered)
        if spectrum.usable_band and _overlap(limits, spectrum.usable_band) != limits:
            warnings.append(
                f"The band reaches outside the run's usable {_text(spectrum.usable_band, unit)}."
            )
        if limits != asked and not np.allclose(limits, asked):
            warnings.append(f"The band was cut to the templates' {_text(covered, unit)}.")
    else:
        limits = _overlap(covered, spectrum.usable_band or (0.0, np.inf))
        if not own_bins:
            limits = _overlap(limits, rules.widest)
        if not own_bins and rules.trim:
            spectrum, peaks, trimmed, notes = rules.trim(spectrum, limits)
            limits, may_saturate = trimmed, trimmed[1] < limits[1]
        paper = _overlap(limits, rules.paper)
        if is_exact and not own_bins and len(edges_inside(spectrum.edges, paper)) > FEWEST_BINS:
            limits = paper
    cuts = edges_inside(spectrum.edges, limits)
    if len(cuts) < 2:
        raise _empty_range(spectrum, asked, covered, rules)
    if not own_bins:
        cuts = merged_edges(
            spectrum.edges, cuts, rules.bin_width, 0 if is_exact else _RELATIVE_BIN_WIDTH
        )
    if peaks:
        # Bins that were emptied join their neighbours.
        is_open = (
            FitRange(spectrum, cuts).merged(is_clear_of(peaks, spectrum.edges).astype(float)) > 0
        )
        cuts = np.concatenate([cuts[:1], cuts[:-1][is_open][1:], cuts[-1:]])
        warnings += [_left_out(peak, spectrum.edges[cuts[0]], unit) for peak in peaks]
    counts = FitRange(spectrum, cuts).merged(spectrum.counts)
    if len(cuts) <= FEWEST_BINS:
        warnings.append(f"The band has only {len(cuts) - 1} bin(s): too few to show a poor fit.")
    if np.any(np.abs(counts - np.rint(counts)) > 1e-6):
        warnings.append(
            "The counts are not whole numbers. They are taken as counts of events: "
            "if they were scaled, the probabilities are wrong."
        )
    return FitRange(spectrum, cuts, tuple(notes), tuple(warnings), may_saturate, tuple(peaks))


def _left_out(peak: Peak, lowest: float, unit: str) -> str:
    place = _text((peak.low_mevee, peak.high_mevee), unit)
    said = f"A narrow peak at {place}, as from a pulser or an LED, was left out of the fit"
    if peak.low_mevee > lowest:
        return f"{said}: no spectrum of recoils has one."
    return (
        f"{said}. It lies at the threshold, so it could also be the edge of D-D or of other slow "
        "neutrons, which the limits here do not cover. A lower threshold would tell."
    )


def _check_counts(spectrum: Spectrum, unit: str) -> None:
    counts = spectrum.counts
    bad = np.flatnonzero(~np.isfinite(counts) | (counts < 0))
    if len(bad):
        place = _text(spectrum.edges[bad[0] : bad[0] + 2], unit)
        raise InputError(
            f"counts must be finite and not negative, but the bin at {place} holds "
            f"{counts[bad[0]]:g}; give a background with --background, do not subtract it"
        )
    if counts.sum() > _MOST_COUNTS:
        raise InputError(f"{counts.sum():.3g} counts are past the limit of {_MOST_COUNTS:g}")


def _coverage(templates: Sequence[Template]) -> Limits:
    return (
        max((float(t.edges[0]) for t in templates), default=0.0),
        min((float(t.edges[-1]) for t in templates if t.origin != "physics"), default=np.inf),
    )


def _same_bins(template: Template, spectrum: Spectrum) -> bool:
    return (
        template.origin == "table"
        and len(template.edges) == len(spectrum.edges)
        and np.allclose(template.edges, spectrum.edges)
    )


def _overlap(one: Limits, other: Limits) -> Limits:
    return max(one[0], other[0]), min(one[1], other[1])


def _empty_range(
    spectrum: Spectrum, asked: Limits | None, covered: Limits, rules: RangeRules
) -> InputError:
    unit = rules.unit
    facts = [f"the spectrum covers {_text(spectrum.edges[[0, -1]], unit)}"]
    if asked:
        facts.insert(0, f"{_text(asked, unit)} was asked for")
    elif spectrum.usable_band:
        facts.append(f"{_text(spectrum.usable_band, unit)} of it is usable")
    else:
        facts.append(f"{_text(rules.widest, unit)} is fitted by default")
    if covered != (0.0, np.inf):
        facts.append(f"the templates share {_text(covered, unit)}")
    return InputError(
        f"the band is empty: {', '.join(facts)}; check the energy scale, "
        f"or give --{rules.option.replace('_', '-')} LOW HIGH"
    )


def _text(limits: Sequence[float] | Floats, unit: str) -> str:
    return f"{limits[0]:.4g} to {limits[1]:.4g} {unit}"
