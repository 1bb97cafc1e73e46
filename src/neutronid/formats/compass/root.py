"""CoMPASS's ROOT files: lists, and histograms with their live times."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neutronid.core.errors import InputError
from neutronid.core.events import Events, Waveforms
from neutronid.formats.columns import QUANTITIES, Column, is_time, light_scale
from neutronid.formats.compass import events as compass_events
from neutronid.formats.compass.events import FIELDS, REQUIRED, ListFile
from neutronid.formats.containers.root_tree import Tree, names_of_class, open_root
from neutronid.formats.contents import Axis, Histogram
from neutronid.formats.failures import reading
from neutronid.formats.text.tables import key_of

HISTOGRAM_CLASSES = ("TH1D", "TH1F", "TH1I", "TH1S")
_TREES = ("Data_R", "Data", "Data_F")
_AXES: dict[str, Axis] = {"PSD": "PSD", "Time": "time", "DeltaT": "time"}


def is_list(tree: str, branches: Sequence[str]) -> bool:
    """Return whether a tree is a CoMPASS list.

    Parameters
    ----------
    tree, branches
        The names of the tree and of its branches.
    """
    return tree in _TREES and {FIELDS.get(key_of(name)) for name in branches} >= REQUIRED


@dataclass(frozen=True, eq=False)
class _RootSegment:
    path: Path
    tree: Tree
    branches: dict[str, str]

    @property
    def events(self) -> int:
        return self.tree.rows

    def read(self, start: int, stop: int) -> Waveforms | Events:
        with reading(self.path):
            read = self.tree.read(list(self.branches.values()), start, stop)
            fields = {ours: read[branch] for ours, branch in self.branches.items()}
            if not (sound := compass_events.plausible(fields)).all():
                raise InputError(f"is damaged: entry {start + sound.argmin()} is no valid event")
        samples = fields.get("samples")
        # ADC codes have no sign, but a TArrayS has: those above 32767 are stored as negative.
        if samples is not None and samples.dtype == np.int16:
            samples = samples.view(np.uint16)
        return compass_events.to_batch(fields, samples, start)


def open_root_list(path: Path) -> ListFile:
    """Open the CoMPASS list in a ROOT file.

    Parameters
    ----------
    path
        The file.
    """
    with open_root(path) as file:
        names = [name for name in names_of_class(file, "TTree") if is_list(name, file[name].keys())]
    if not names:
        raise InputError("holds no CoMPASS list; a file that was never closed has none yet")
    tree = Tree(path, names[0])
    branches = {FIELDS[key_of(name)]: name for name in tree.shapes if key_of(name) in FIELDS}
    length = 0
    # A TArrayS is stored whole, or split into its members.
    for name in ("Samples", "Samples/fArray"):
        if len(shape := tree.shapes.get(name, ())) == 2 and shape[1]:
            branches["samples"], length = name, shape[1]
    return ListFile("compass-root-list", (_RootSegment(path, tree, branches),), length)


def channel_of(histogram: str) -> int | None:
    """Return the channel that a histogram's name gives, or None.

    Parameters
    ----------
    histogram
        The name.
    """
    match = re.search(r"CH(\d+)@", histogram)
    return int(match[1]) if match else None


def read_histograms(path: Path, folder: str = "") -> tuple[Histogram, ...]:
    """Return the histograms of a ROOT file, those of pulse height that have counts first.

    Parameters
    ----------
    path
        The file.
    folder
        The start of the names to read.
    """
    with open_root(path) as file:
        names = names_of_class(file, *HISTOGRAM_CLASSES)
        times = {
            name: file[name].member("fMilliSec") / 1000 for name in names_of_class(file, "TTime")
        }
        found = [_histogram(name, file[name], times) for name in names if name.startswith(folder)]
    found.sort(key=lambda each: (each.axis != "pulse height", not each.counts.any()))
    return tuple(found)


def _histogram(name: str, stored: Any, times: dict[str, float]) -> Histogram:
    channel = channel_of(name)
    filtered = "/_F_" in name
    edges, title = stored.axis().edges(), str(stored.axis().member("fTitle"))
    scale = light_scale(title)
    titled: Axis = "pulse height"
    if QUANTITIES["psd"].scale_of(title):
        titled = "PSD"
    elif is_time(title) or QUANTITIES["tof_ns"].scale_of(title):
        titled = "time"
    return Histogram(
        name=name,
        counts=stored.values().astype(np.float64),
        axis=_AXES.get(name.partition("/")[0], titled),
        raw_edges=edges,
        edges_mevee=Column(title, scale).convert(edges) if scale else None,
        live_time_s=times.get(f"LiveTime_{channel}") or None,
        real_time_s=times.get(f"RealTime_{channel}") or None,
        live_time_after_cuts=filtered,
    )
