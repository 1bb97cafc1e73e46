"""Simulated runs through `reduce`, with their truth, for the studies of pulse shape."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import neutronid
from neutronid.core.options.run import RunOptions
from neutronid.formats.opening import open_input
from neutronid.reduction.selection import Selection

SCINTILLATORS = ("EJ-276", "organic-glass", "EJ-309")
RECORD_NS = 480


@dataclass
class Reduced:
    path: Path
    result: object
    events: dict
    truth: dict

    @property
    def channel(self):
        return self.result.detector.channels[0]

    def waveforms(self):
        selection = Selection(open_input(self.path, RunOptions()), RunOptions())
        return list(selection.batches(selection.span))


def columns(path):
    table = pq.read_table(path)
    return {name: table[name].to_numpy() for name in table.column_names}


def simulated(folder, source, sample_ns=2.0, **settings):
    settings = {"samples": round(RECORD_NS / sample_ns), **settings}
    return neutronid.simulate(source, output=folder, sample_ns=sample_ns, **settings)


def reduced(run, **options):
    output = run.path.with_name(run.path.name + "-reduced")
    result = neutronid.reduce(run.path, output=output, **options)
    return Reduced(run.path, result, columns(output / "events.parquet"), columns(run.truth_path))


def decile_errors(p_neutron, label):
    """In each tenth of probability: the share of true neutrons less the mean probability, and
    the standard error of that."""
    is_known = np.isfinite(p_neutron)
    p_neutron, label = p_neutron[is_known].astype(float), label[is_known]
    decile = np.minimum((10 * p_neutron).astype(int), 9)
    events = np.maximum(np.bincount(decile, minlength=10), 1)
    variance = np.bincount(decile, p_neutron * (1 - p_neutron), 10)
    return np.bincount(decile, label - p_neutron, 10) / events, np.sqrt(variance) / events
