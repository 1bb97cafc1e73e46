"""What a ROOT file turns out to hold: a CoMPASS list, some other tree, or histograms."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from neutronid.core.errors import InputError
from neutronid.core.options.read import ReadOptions
from neutronid.core.runs import Run
from neutronid.formats.columns import find_name, listing
from neutronid.formats.compass import root as compass_root
from neutronid.formats.compass import run as compass_run
from neutronid.formats.containers.container import Arrays, Container
from neutronid.formats.containers.root_tree import Tree, names_of_class, open_root
from neutronid.formats.contents import Histograms, Unresolved
from neutronid.formats.layouts.attributes import is_attribute

_TREES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_GRIDS = ("TH2D", "TH2F", "TH2I", "TH2S")


def open_root_file(path: Path, options: ReadOptions) -> Container | Run | Histograms | Unresolved:
    """Open a CoMPASS list, another tree, or the histograms of a ROOT file.

    Parameters
    ----------
    path
        The file.
    options
        What the user said about how to read it.
    """
    with open_root(path) as file:
        trees, grids = names_of_class(file, *_TREES), names_of_class(file, *_GRIDS)
        histograms = names_of_class(file, *compass_root.HISTOGRAM_CLASSES)
        is_compass = any("@" in name for name in histograms)
        if not (every := trees + histograms + grids):
            raise InputError("holds neither a tree nor a histogram of one or two dimensions")
        if options.dataset:
            offered = [find_name(options.dataset, every, "tree or histogram")]
        else:
            offered = trees or (histograms if is_compass else every)
        if set(offered) <= set(histograms):
            format = "compass-root-histograms" if is_compass else "root-histograms"
            return Histograms(format, compass_root.read_histograms(path))
        if len(offered) > 1:
            kind, format = ("trees", "root-tree") if trees else ("histograms", "root-histograms")
            need = f"holds the {kind} {listing(offered)}; choose one with --dataset NAME"
            return Unresolved(format=format, need=need)
        name, attributes = offered[0], list(_attributes(file))
        if name in grids:
            arrays = _grid(file[name])
            return Container(
                "root-histogram-2d", arrays, attributes=attributes, rows_are_events=True
            )
        is_compass_list = compass_root.is_list(name, file[name].keys())
    if is_compass_list and not (options.columns or options.where):
        return compass_run.open_file(path)
    return Container("root-tree", Tree(path, name), attributes=attributes, rows_are_events=True)


def _grid(histogram: Any) -> Arrays:
    """Each axis is named by its title, or else as x and y."""
    axes = [histogram.axis(place) for place in (0, 1)]
    titles = [str(axis.member("fTitle")).replace("/", " over ").strip() for axis in axes]
    names = titles if all(titles) and len({*titles, "counts"}) == 3 else ["x", "y"]
    edges = {name: axis.edges() for name, axis in zip(names, axes, strict=True)}
    return Arrays({"counts": histogram.values(), **edges})


def _attributes(file: Any) -> Iterator[tuple[str, Any]]:
    """The numbers and strings that lie beside a tree or a histogram."""
    for name, kind in file.classnames(cycle=False).items():
        # ADAQAcquisition records its digitizer's rate in MS/s.
        if kind == "ADAQReadoutInformation":
            if rate := file[name].all_members.get("DGSamplingRate"):
                yield "sample_rate_mhz", rate
        elif kind == "TObjString" and is_attribute(name):
            yield name, str(file[name])
        elif kind.startswith(("TParameter", "TNamed")) and is_attribute(name):
            yield name, file[name].member("fTitle" if kind == "TNamed" else "fVal")
