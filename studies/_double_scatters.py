"""Simulated tables of double scatters from point sources, without pulses or single hits."""

from dataclasses import replace

import numpy as np

from neutronid.banks.simulated.flight_response import _as_measured, _of_several
from neutronid.coincidences.direction.cones import centre_and_radius_cm
from neutronid.coincidences.direction.locate import locate
from neutronid.coincidences.direction.result import unit_vector
from neutronid.coincidences.double_scatter.array import array_spectrometer
from neutronid.core.coincidences import ACCEPTED
from neutronid.core.detector.bars import BarFit
from neutronid.core.detector.spectrometer import TimeOfFlight
from neutronid.core.spectra import TOF_EDGES_MEV, Spectrum
from neutronid.physics.kinematics import double_scatter
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from neutronid.physics.transport import Target

_HISTORIES = 50_000


def spectrometer_of(cells, jitter_ns=0.25):
    """Bars place a hit to a twentieth of their length at 1 MeVee; the threshold is 0.15 MeVee."""
    cells = [
        cell.model_copy(update={"bar": BarFit(position_error_cm=max(cell.extent_cm) / 20)})
        if cell.shape == "bar"
        else cell
        for cell in cells
    ]
    settings = TimeOfFlight(jitter_ns=jitter_ns)
    return array_spectrometer(cells, settings, [0] * len(cells), (0.15, 0.15), 20.0)


def located(spectrometer, *sets, distance_cm=None):
    """What `locate` makes of the pairs that pass the cuts."""
    pairs = sets[0].followed_by(*sets[1:])
    pairs = pairs.select(double_scatter(pairs, spectrometer).cut == ACCEPTED)
    blank = np.zeros(len(TOF_EDGES_MEV) - 1)
    whole = Spectrum(kind="tof", edges=TOF_EDGES_MEV, counts=blank, spectrometer=spectrometer)
    return locate(pairs, whole, distance_cm)


def scatters(spectrometer, source, angles_deg, distance_cm, wanted, rng):
    """About so many pairs as measured, before cuts. With no angles, they come from all sides."""
    target, parts, ceiling = Target(spectrometer.cells), [], None
    neutrons = source_named(source, NEUTRON_SOURCES).neutrons
    while sum(len(each.dt_ns) for each in parts) < wanted:
        energy_mev = neutrons.quantiles(rng.random(_HISTORIES))
        if angles_deg is None:
            particles = target.from_all_sides("neutron", energy_mev, rng)
        else:
            at_cm = centre_and_radius_cm(spectrometer)[0] + distance_cm * unit_vector(*angles_deg)
            particles = target.from_point("neutron", energy_mev, at_cm, rng)
        hits = target.follow(particles, rng, forced=2)
        rows = _of_several(hits.history, hits.light_mevee > 0.03)
        names = ("cell", "light_mevee", "time_ns", "place_cm", "history", "weight")
        kept = {name: getattr(hits, name)[rows] for name in names}
        pairs = _as_measured(kept | {"group": rows}, spectrometer, rng)[0]
        # Rejection turns the weights of forced collisions into whole pairs.
        ceiling = ceiling or np.quantile(pairs.weight, 0.995)
        pairs = pairs.select(ceiling * rng.random(len(pairs.weight)) < pairs.weight)
        parts.append(replace(pairs, weight=np.ones(len(pairs.weight))))
    return parts[0].followed_by(*parts[1:]).select(slice(wanted))


def as_table(*sets):
    """The columns of a ready table."""
    pairs = sets[0].followed_by(*sets[1:])
    columns = {"dt_ns": pairs.dt_ns}
    for hit in range(2):
        columns |= {
            f"bar{hit + 1}": pairs.cell[hit],
            f"light{hit + 1}_mevee": pairs.light_mevee[hit],
        }
        columns |= {f"{x}{hit + 1}_cm": pairs.place_cm[hit, :, i] for i, x in enumerate("xyz")}
    return columns
