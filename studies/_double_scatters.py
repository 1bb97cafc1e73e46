"""Simulated tables of double scatters from point sources, without pulses or single hits."""

from neutronid.banks.simulated.flight_response import _as_measured, _of_several
from neutronid.coincidences.direction.cones import centre_and_radius_cm
from neutronid.coincidences.direction.result import unit_vector
from neutronid.physics.sources import NEUTRON_SOURCES, source_named
from neutronid.physics.transport import Target

_HISTORIES = 100_000


def scatters(spectrometer, source, angles_deg, distance_cm, wanted, rng):
    """About so many pairs as measured, before cuts. With no angles, they come from all sides."""
    target, parts = Target(spectrometer.cells), []
    neutrons = source_named(source, NEUTRON_SOURCES).neutrons
    while sum(len(each.dt_ns) for each in parts) < wanted:
        energy_mev = neutrons.quantiles(rng.random(_HISTORIES))
        if angles_deg is None:
            particles = target.from_all_sides("neutron", energy_mev, rng)
        else:
            at_cm = centre_and_radius_cm(spectrometer)[0] + distance_cm * unit_vector(*angles_deg)
            particles = target.from_point("neutron", energy_mev, at_cm, rng)
        hits = target.follow(particles, rng)
        rows = _of_several(hits.history, hits.light_mevee > 0.03)
        names = ("cell", "light_mevee", "time_ns", "place_cm", "history")
        kept = {name: getattr(hits, name)[rows] for name in names}
        parts.append(_as_measured(kept | {"group": rows}, spectrometer, rng)[0])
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
