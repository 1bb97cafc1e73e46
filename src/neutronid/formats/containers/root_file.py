"""What a ROOT file turns out to hold: a CoMPASS list, some other tree, or histograms."""

from pathlib import Path
from typing import Any

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.columns import find_name, listing
from neutronid.formats.compass import root as compass_root
from neutronid.formats.compass import run as compass_run
from neutronid.formats.containers.root_tree import Tree, names_of_class, open_root
from neutronid.formats.contents import Histograms, Unresolved
from neutronid.formats.lists.events import open_events


def open_root_file(path: Path, options: ReadOptions) -> Run | Histograms | Unresolved:
    """Open a CoMPASS list, another tree of events, or the histograms of a ROOT file.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    with open_root(path) as file:
        trees = names_of_class(file, "TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
        histograms = names_of_class(file, *compass_root.HISTOGRAM_CLASSES)
        if not trees and not histograms:
            raise InputError("holds neither a tree nor a one-dimensional histogram")
        if options.dataset:
            chosen = find_name(options.dataset, trees + histograms, "tree or histogram")
            trees = [chosen] if chosen in trees else []
        if not trees:
            is_compass = any("@" in name for name in histograms)
            format = "compass-root-histograms" if is_compass else "root-histograms"
            return Histograms(format, compass_root.read_histograms(path))
        if len(trees) > 1:
            need = f"holds the trees {listing(trees)}; choose one with --dataset NAME"
            return Unresolved(format="root-tree", need=need)
        is_compass_list = compass_root.is_list(trees[0], file[trees[0]].keys())
        sample_ns = _adaq_sample_ns(file)
    if is_compass_list and not (options.columns or options.where):
        return compass_run.open_file(path)
    return open_events(path, "root-tree", Tree(path, trees[0]), options, sample_ns)


def _adaq_sample_ns(file: Any) -> float | None:
    """ADAQAcquisition records its digitizer's rate, in MS/s, beside the tree."""
    for name in names_of_class(file, "ADAQReadoutInformation"):
        if rate := file[name].all_members.get("DGSamplingRate"):
            return float(1000 / rate)
    return None
