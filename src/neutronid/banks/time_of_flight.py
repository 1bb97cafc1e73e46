"""Time-of-flight templates for the spectrometer that made a spectrum.

They depend on its threshold, timing and working cells, which only its run can tell. So those from
physics are made after the run is reduced, and measured ones are checked against it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neutronid.banks.simulated.cache import cached, model_key
from neutronid.banks.simulated.scatters import stored_scatters
from neutronid.banks.simulated.templates import fold, templates_of
from neutronid.core.arrays import Floats
from neutronid.core.bank import Bank, Template, Tolerances
from neutronid.core.detector.cells import Cell
from neutronid.core.detector.placement import are_placed
from neutronid.core.detector.spectrometer import Spectrometer
from neutronid.core.errors import InputError
from neutronid.core.options.run import RunOptions
from neutronid.core.progress import Progress
from neutronid.core.spectra import Measurement, Spectrum
from neutronid.physics.kinematics import least_proton_mev, with_scintillators
from neutronid.physics.shields import ROOM
from neutronid.physics.sources import NEUTRON_SOURCES
from neutronid.physics.tagging import tagged

_TOLERANCES = {
    kind: Tolerances(
        gain=gain, resolution=0.3, light_curve=0.0, shape=(0.06, 0.18), source_energy=0.04
    )
    for kind, gain in (("double_scatter", 0.05), ("start_stop", 0.03))
}
"""Judgements of how far such a template may be off. A double scatter's energy rests partly on the
light scale, and so has the wider gain."""
_SAME_THRESHOLD, _SAME_FLIGHT_PATH = 0.1, 0.1
"""Relative differences within which two spectra may share templates; judgements."""
_LEAST_BAND_MEV = 1.0
"""A narrower range of energies has no shape to fit. This is a judgement."""
_NOTICEABLE_LOSS = 0.01
"""The share of the counts that may go unfitted without a warning. This is a judgement."""
_TRACE_CM2 = 1e-12
"""An effective area that can be normalised, and is far too small to give a count."""
_TAGGED_NOTE = (
    "A gamma start tags only those neutrons of a beryllium source that leave C-12 excited, which "
    "end near 6.5 MeV. Its time-of-flight templates hold those alone."
)


def at_banks_threshold(options: RunOptions, bank: Bank) -> RunOptions:
    """Return the options with the measured templates' threshold, unless they state another.

    Parameters
    ----------
    options
        How the run is to be reduced.
    bank
        The templates. The highest of their time-of-flight thresholds is taken.
    """
    known = [each[0] for template in bank.templates if (each := _thresholds(template.data))]
    if options.tof_threshold_mevee or not known:
        return options
    return replace(options, tof_threshold_mevee=max(known))


def with_time_of_flight(
    measurements: Sequence[Measurement], bank: Bank, progress: Progress
) -> tuple[list[Measurement], Bank]:
    """Add time-of-flight templates to a bank, and drop the spectra that it cannot fit.

    Parameters
    ----------
    measurements
        The runs that are to be fitted.
    bank
        The candidates. Each one from physics gains a time-of-flight template if it has none.
    progress
        Is told how far the work has come.

    Returns
    -------
    measurements
        The runs. One that loses its time-of-flight spectrum, or the fast end of it, gains a
        warning with the cause.
    bank
        The bank with the new templates.
    """
    spectra = [each for m in measurements for each in m.spectra if each.kind == "tof"]
    if not spectra:
        return list(measurements), bank
    have = {each.name for each in bank.templates if each.kind == "tof"}
    wanted = [each for each in bank.templates if each.origin == "physics" and each.name not in have]
    rivals = [each.data for each in bank.templates if each.kind == "tof"] + spectra[:1]
    rivals += [each for m in measurements for each in m.background if each.kind == "tof"]
    mismatches = (_mismatch(one, other) for one in spectra for other in rivals)
    obstacle = next(filter(None, mismatches), None)
    spectrometer = spectra[0].spectrometer
    if wanted and not all(_same_layout(spectrometer, each.spectrometer) for each in spectra):
        obstacle = obstacle or "the runs have different spectrometers, so identify each alone"
    if wanted and not obstacle:
        if spectrometer and spectrometer.thresholds_mevee:
            bank = _with_physics(bank, wanted, spectrometer, progress)
        elif not all(each.is_background for each in wanted):
            obstacle = (
                "templates from physics need the spectrometer and its threshold, which come with "
                "a run that neutronid reduced on a known energy scale"
            )
    if obstacle:
        return [_without_tof(each, obstacle) for each in measurements], bank
    return [_below_ceilings(each, rivals) for each in measurements], bank


def _with_physics(
    bank: Bank, wanted: Sequence[Template], spectrometer: Spectrometer, progress: Progress
) -> Bank:
    model = wanted[0]
    cells = tuple(_filled_in(cell, model) for cell in spectrometer.cells)
    spectrometer = spectrometer.model_copy(update={"cells": cells})
    key = model_key(cells, NEUTRON_SOURCES, spectrometer.model_dump_json())
    made = templates_of(
        cached(key, lambda: _folded(spectrometer, progress)),
        NEUTRON_SOURCES,
        None,
        _TOLERANCES[spectrometer.kind],
        {"spectrometer": spectrometer.model_dump(mode="json", exclude={"cells"})},
    )
    recoils = {each.name: each for each in wanted}
    is_in_beam = spectrometer.kind == "double_scatter" and not are_placed(cells)
    depth_cm = made[0].depth_cm if is_in_beam else model.depth_cm
    templates = [
        replace(each, kind="tof", family=recoils[each.name].family, depth_cm=depth_cm)
        for each in map(_never_empty, made)
        if each.name in recoils
    ]
    if spectrometer.kind == "double_scatter":
        return replace(bank, templates=(*bank.templates, *templates))
    # The start's efficiency is unknown, and what the room or the sky sends is out of time with it.
    tagged_templates = (
        replace(
            each,
            normalisation="shape",
            variants={n: v for n, v in each.variants.items() if n != ROOM},
        )
        for each in templates
        if not each.is_background
    )
    return Bank(templates=(*bank.templates, *tagged_templates), notes=(*bank.notes, _TAGGED_NOTE))


def _folded(spectrometer: Spectrometer, progress: Progress) -> dict[str, Floats]:
    from neutronid.banks.simulated import flight_response as tof

    if spectrometer.kind == "start_stop":
        spectra = [source.neutrons for source in NEUTRON_SOURCES if source.neutrons]
        response = tof.start_stop_response(spectrometer, spectra, progress)
        return fold(response, [tagged(source) for source in NEUTRON_SOURCES])
    hits = stored_scatters(spectrometer.cells, progress)
    return fold(tof.double_scatter_response(hits, spectrometer), NEUTRON_SOURCES)


def _never_empty(template: Template) -> Template:
    """A source too slow for any flight stays a candidate, with a trace below every band."""
    if template.values.any():
        return template
    trace = _TRACE_CM2 * (np.arange(len(template.values)) == 0)
    return replace(template, values=trace, variants=dict.fromkeys(template.variants, trace))


def _filled_in(cell: Cell, template: Template) -> Cell:
    """With the material and size that the options gave, where the detector file did not."""
    stated: dict[str, Any] = next(iter(template.provenance.get("cells", ())), {})
    missing = {
        name: stated.get(name) for name in ("scintillator", "size_mm") if not getattr(cell, name)
    }
    return Cell.model_validate(cell.model_dump() | missing)


def _thresholds(spectrum: Spectrum | None) -> tuple[float, float] | None:
    return spectrum.spectrometer.thresholds_mevee if spectrum and spectrum.spectrometer else None


def _mismatch(spectrum: Spectrum, other: Spectrum | None) -> str | None:
    if not (other and spectrum.spectrometer and other.spectrometer):
        return None
    if spectrum.spectrometer.kind != other.spectrometer.kind:
        return "a tagged spectrum and one of double scatters cannot be compared"
    ours, theirs = _thresholds(spectrum), _thresholds(other)
    if ours and theirs and not np.allclose(ours, theirs, rtol=_SAME_THRESHOLD):
        return (
            f"it has a threshold of {ours[0]:g} MeVee, and what it is compared with has "
            f"{theirs[0]:g}; reduce both with --tof-threshold-mevee {max(ours[0], theirs[0]):g}"
        )
    return None


def _same_layout(one: Spectrometer | None, other: Spectrometer | None) -> bool:
    """Whether one set of templates from physics serves both."""
    if not (one and other):
        return True
    return (one.kind, one.cells) == (other.kind, other.cells) and np.allclose(
        one.flight_paths_cm, other.flight_paths_cm, rtol=_SAME_FLIGHT_PATH
    )


def _below_ceilings(measurement: Measurement, others: Sequence[Spectrum | None]) -> Measurement:
    """End the spectrum where neutrons start to give hits that not all of the runs have kept."""
    tof = next((each for each in measurement.spectra if each.kind == "tof"), None)
    if not (tof and tof.spectrometer):
        return measurement
    ceilings = [
        each.spectrometer.ceiling_mevee for each in (tof, *others) if each and each.spectrometer
    ]
    low_mev, high_mev = tof.usable_band or tof.edges[[0, -1]].tolist()
    top_mev = least_proton_mev(with_scintillators(tof.spectrometer.cells), min(ceilings))
    if top_mev >= high_mev or np.allclose(ceilings, ceilings[0], rtol=_SAME_THRESHOLD):
        return measurement
    cause = (
        f"it or a run that it is compared with has whole pulses only up to {min(ceilings):.2g} "
        "MeVee, and the other has brighter ones"
    )
    if top_mev < low_mev + _LEAST_BAND_MEV:
        return _without_tof(measurement, cause)
    warning = f"The time-of-flight spectrum is fitted only up to {top_mev:.1f} MeV: {cause}."
    is_felt = tof.counts[tof.edges[1:] > top_mev].sum() > _NOTICEABLE_LOSS * tof.counts.sum()
    warnings = (*tof.warnings, warning) if is_felt else tof.warnings
    cut = replace(tof, usable_band=(low_mev, top_mev), warnings=warnings)
    spectra = tuple(cut if each is tof else each for each in measurement.spectra)
    return replace(measurement, spectra=spectra)


def _without_tof(measurement: Measurement, cause: str) -> Measurement:
    others = [each for each in measurement.spectra if each.kind != "tof"]
    if not others:
        raise InputError(f"the time-of-flight spectrum cannot be fitted: {cause}")
    warning = f"The time-of-flight spectrum is left out: {cause}."
    spectra = tuple(replace(each, warnings=(*each.warnings, warning)) for each in others)
    return replace(measurement, spectra=spectra)
