"""A watched run in the terminal, with its PSD map and its spectrum drawn in characters."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

import numpy as np
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.text import Text as Styled

from neutronid.core.binning import rebinned
from neutronid.core.detector.bands import PsdMap
from neutronid.core.spectra import UNITS, Spectrum
from neutronid.core.text import printable
from neutronid.report.blocks import Text
from neutronid.report.sections.watch import watch_banner, watch_facts, watch_line, watch_warnings
from neutronid.report.terminal import renderables
from neutronid.watching.result import Watch

_COLUMNS, _ROWS = 38, 10
"""The size of a picture in characters, chosen so that two fit an 80 by 24 terminal."""
_SHADES = " .:+*#@"


@dataclass(eq=False)
class Display:
    """The live view of a watch. In a log or a pipe, it prints a line for each new verdict."""

    live: Live
    _shown: object = None
    _screen: RenderableType = ""

    def update(self, state: Watch) -> None:
        """Show the watch as it now stands.

        Parameters
        ----------
        state
            The watch as it stands.
        """
        if self.live.console.is_terminal:
            self._screen = screen(state)
            self.live.update(self._screen, refresh=True)
        elif (news := state.identification or state.waiting) != self._shown:
            self._shown = news
            facts = (f"{name}: {value}" for name, value in watch_facts(state).pairs)
            (line,) = renderables(Text(". ".join([watch_line(state), *facts]) + "."))
            self.live.console.print(line, soft_wrap=True)

    def progress(self, task: str, done: int, total: int) -> None:
        """Show the progress of a long step above the last view.

        Parameters
        ----------
        task
            The name of the step.
        done
            How many of its parts are finished.
        total
            How many parts it has.
        """
        if total > 2 and self.live.console.is_terminal:
            line = f"{printable(task)}: {100 * done // total} %" if done < total else ""
            self.live.update(Group(Styled(line, "dim"), self._screen), refresh=True)


@contextmanager
def live_display(console: Console) -> Iterator[Display]:
    """Yield a live view of a watch, which is cleared from the terminal at the end.

    Parameters
    ----------
    console
        The terminal to print to.
    """
    live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
    with live if console.is_terminal else nullcontext():
        yield Display(live)


def screen(state: Watch) -> RenderableType:
    """Return one frame of the live view: verdict, counts, PSD map, spectrum and warnings.

    Parameters
    ----------
    state
        The watch as it stands.
    """
    pictures = []
    if reduction := state.reduction:
        fullest = sorted(reduction.psd_maps, key=lambda each: -each.counts.sum())[:1]
        pictures = [*map(_map_lines, fullest), *map(_bar_lines, reduction.measurement.spectra[:1])]
    lines = ["  ".join(each.ljust(_COLUMNS) for each in row) for row in zip(*pictures, strict=True)]
    warnings = watch_warnings(state)
    return Group(
        *(
            part
            for block in (watch_banner(state), watch_facts(state))
            for part in renderables(block)
        ),
        Styled("\n".join(["", *lines, ""]), no_wrap=True),
        *(renderables(warnings) if warnings.items else ()),
    )


def _map_lines(psd_map: PsdMap) -> list[str]:
    running = psd_map.counts.sum(axis=0).cumsum()
    first, last = np.searchsorted(running, [0.02 * running[-1], 0.995 * running[-1]])
    counts = psd_map.counts[:, first : last + 1]
    for axis, bins in enumerate((_COLUMNS, _ROWS)):
        starts = np.arange(bins) * counts.shape[axis] // bins
        counts = np.add.reduceat(counts, starts, axis=axis)
    # Each size against its own fullest cell, so that the bands show at every size.
    relative = counts / counts.max(axis=1, keepdims=True).clip(1)
    shade = np.rint((len(_SHADES) - 1) * np.sqrt(relative))
    rows = ["".join(_SHADES[int(level)] for level in row) for row in shade.T[::-1]]
    unit = "MeVee" if psd_map.axis == "light_mevee" else "ADC"
    low, high = psd_map.size_edges[[0, -1]]
    return [f"PSD, {psd_map.label.lower()}", *rows, _axis(f"{low:.2g}", f"{high:.3g} {unit} (log)")]


def _bar_lines(spectrum: Spectrum) -> list[str]:
    end = spectrum.edges[min([*np.flatnonzero(spectrum.counts)[-1:] + 1, len(spectrum.counts)])]
    edges = np.linspace(spectrum.edges[0], end, _COLUMNS + 1)
    heights = np.log1p(rebinned(spectrum.counts, spectrum.edges, edges))
    halves = np.ceil(2 * _ROWS * heights / max(heights.max(), 1) - 1e-6).astype(int)
    rows = [
        "".join(" .#"[level] for level in (halves - 2 * row).clip(0, 2))
        for row in reversed(range(_ROWS))
    ]
    return ["Neutrons (log)", *rows, _axis(f"{edges[0]:g}", f"{end:.3g} {UNITS[spectrum.kind]}")]


def _axis(left: str, right: str) -> str:
    return f"{left} ".ljust(_COLUMNS - len(right) - 1, "-") + f" {right}"
