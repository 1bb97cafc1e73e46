"""Singles, pairs and triples, on made-up hits whose true coincidences are known."""

import csv
from itertools import combinations

import numpy as np
import pytest

import neutronid
from neutronid.coincidences.building.order import Block, stretches, take_rows
from neutronid.coincidences.multiplicity.counting import PairCounter
from neutronid.core.detector.cells import Cell
from studies import _scenes

CELLS = 6
OFFSETS_NS = np.array([0.0, 3.0, -2.0, 250.0, 251.0, -90.0])


def steady(rng, count):
    return rng.uniform(0, 2e8, count)


def switched(rng, count):
    """On for 20 us in each millisecond."""
    return 1e6 * rng.integers(0, 200, count) + rng.uniform(0, 2e4, count)


def bunched(rng, count):
    """A pulse of 3 ns every 12.8 us."""
    return 12_800 * rng.integers(0, 15_000, count) + rng.normal(0, 3, count)


def decaying(rng, count):
    return rng.exponential(2e7, count)


def made_up(arrivals=steady, lone=20_000, doubles=0, triples=0, cascades=1500, seed=0):
    """Lone neutrons, bursts of two and three in different cells, and pairs of gammas."""
    rng, parts = np.random.default_rng(seed), []
    for size, count, is_neutron in (1, lone, 1), (2, doubles, 1), (3, triples, 1), (2, cascades, 0):
        cell = rng.random((count, CELLS)).argsort()[:, :size]
        time_ns = (arrivals if is_neutron else steady)(rng, count)[:, None] + OFFSETS_NS[cell]
        time_ns += rng.normal(0, 4 if is_neutron and size > 1 else 0.5, cell.shape)
        parts.append([time_ns.ravel(), cell.ravel(), np.full(cell.size, is_neutron)])
    time_ns, cell, is_neutron = np.hstack(parts)
    return as_hits(time_ns, cell, is_neutron)


def as_hits(time_ns, cell, is_neutron):
    order = np.argsort(time_ns)
    return {
        "time_ps": (1000 * time_ns[order]).astype(np.int64),
        "cell": cell[order].astype(np.uint16),
        "p_neutron": is_neutron[order].astype(np.float32),
        "light_mevee": np.ones(len(order), np.float32),
        "flags": np.zeros(len(order), np.uint16),
    }


def counted(hits, size=1 << 17):
    counter = PairCounter.fit([Cell()] * CELLS, range(CELLS), hits, (0.2, 5.0), 20.0)
    if counter is None:
        return None
    block = Block(int(hits["time_ps"][0]), lambda: hits)
    for stretch in stretches([block], round(1000 * counter.reach_ns), size):
        counter.add(stretch.events, stretch)
    return counter.result(0.2)


def test_offsets_are_found_and_the_counts_are_those_of_a_naive_search():
    hits = made_up(lone=60_000, doubles=300, triples=100)
    found = counted(hits, size=1000)
    offsets_ns = np.array([cell.time_offset_ns for cell in found.cells])
    assert found.is_aligned
    assert np.ptp(offsets_ns - OFFSETS_NS) < 0.3

    neutrons = take_rows(hits, np.flatnonzero(hits["p_neutron"]))
    times = sorted(
        zip(
            neutrons["time_ps"] / 1000 - offsets_ns[neutrons["cell"]], neutrons["cell"], strict=True
        )
    )
    naive = {2: 0, 3: 0}
    for index, (time_ns, cell) in enumerate(times):
        near = [other for ns, other in times[index + 1 : index + 9] if ns < time_ns + 40]
        for size in naive:
            naive[size] += sum(len({cell, *rest}) == size for rest in combinations(near, size - 1))
    totals = found.totals()
    assert totals["singles"].net == len(times)
    assert totals["doubles"].counts.sum() == pytest.approx(naive[2], abs=1)
    assert totals["triples"].counts.sum() == naive[3]


@pytest.mark.parametrize("arrivals", [steady, switched, bunched, decaying])
@pytest.mark.parametrize(("doubles", "triples"), [(0, 0), (1000, 300)])
def test_accidentals_are_not_taken_for_fission_however_the_rate_changes(arrivals, doubles, triples):
    found = counted(made_up(arrivals, 6000 if arrivals is bunched else 60_000, doubles, triples))
    totals = found.totals()
    assert totals["doubles"].accidentals.sum() > 300
    assert abs(totals["doubles"].net - doubles - 3 * triples) < 3.5 * totals["doubles"].error
    assert abs(totals["triples"].net - triples) < 3.5 * totals["triples"].error
    assert found.period_ns == (pytest.approx(12_800, abs=0.5) if arrivals is bunched else None)


def test_cells_that_never_coincide_are_not_known_to_share_a_clock():
    assert counted(made_up(cascades=0)) is None
    hits = made_up(doubles=500)
    time_ns = hits["time_ps"] / 1000 + 1e6 * (hits["cell"] >= 4)
    assert len(counted(as_hits(time_ns, hits["cell"], hits["p_neutron"])).cells) == 4


def test_neutron_pairs_are_counted_without_gammas_if_the_offsets_are_small():
    hits = made_up(doubles=500, cascades=0)
    time_ns = hits["time_ps"] / 1000 - OFFSETS_NS[hits["cell"]]
    found = counted(as_hits(time_ns, hits["cell"], hits["p_neutron"]))
    assert (len(found.cells), found.is_aligned) == (CELLS, False)
    assert found.totals()["doubles"].net == pytest.approx(500, abs=40)


def test_two_channels_that_read_one_cell_make_no_pairs():
    hits = made_up()
    hits = take_rows(hits, np.flatnonzero(hits["cell"] < 5))
    twin = take_rows(hits, np.flatnonzero(hits["cell"] == 0))
    time_ns = np.r_[hits["time_ps"], twin["time_ps"] + 700] / 1000
    cell, is_neutron = (
        np.r_[hits["cell"], twin["cell"] + 5],
        np.r_[hits["p_neutron"], twin["p_neutron"]],
    )
    found = counted(as_hits(time_ns, cell, is_neutron))
    doubles = found.totals()["doubles"]
    assert len(found.cells) == 5
    assert abs(doubles.net) < 3.5 * doubles.error


def test_a_reduced_ring_keeps_its_pairs(data, tmp_path):
    columns, detector, _ = _scenes.run_of("bare", {"Cf-252": 1}, 8000, 0, is_ring=True)
    reduction = neutronid.reduce(columns, detector=detector, output=tmp_path)
    totals = reduction.to_dict()["pairs"]
    assert totals["cells"] == 12
    assert 0.03 < totals["doubles"]["counts"] / totals["singles"]["counts"] < 0.055
    lines = (tmp_path / "pairs.csv").read_text().splitlines()
    rows = list(csv.DictReader(line for line in lines if line[0] != "#"))
    assert {row["low_deg"] for row in rows} == {"25", "55", "85", "115", "145", "175"}
    in_file = sum(float(row["neutron_neutron"]) for row in rows)
    assert in_file == reduction.measurement.pairs.totals()["doubles"].counts.sum()
    assert {"pair_delays", "pair_angles"} <= set(reduction.figure_names)
    again = neutronid.reduce(tmp_path).measurement.pairs
    assert np.array_equal(again.pairs.counts, reduction.measurement.pairs.pairs.counts)


def test_the_chi_nu_hits_show_their_pairs(data):
    path = data / "measured/chinu-hits/hits.csv"
    names = {"time_ps": "trigger_time_ns", "channel": "cell", "psd": "tail_fraction"}
    found = neutronid.reduce(path, columns=names | {"light_mevee": "light"}).measurement.pairs
    # By their flights after the fission chamber, which the count does not look at.
    hits = np.genfromtxt(path, delimiter=",")[1:]
    flown = np.bincount(hits[(hits[:, 4] > 25) & (hits[:, 4] < 120), 0].astype(int))
    totals = found.totals()
    assert len(found.cells) > 45
    assert totals["doubles"].net == pytest.approx(np.sum(flown * (flown - 1) / 2), rel=0.3)
    assert found.pairs[0, 1].net > 4 * found.pairs[1, 0].net
