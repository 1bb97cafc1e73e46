"""The live times that CoMPASS records, which are never in its lists or settings."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from neutronid.core.errors import InputError
from neutronid.formats.compass.names import ListName
from neutronid.formats.failures import reading
from neutronid.formats.limits import read_document

_CLOCK = r"(\d{1,6}):(\d\d):(\d\d(?:\.\d+)?)"
_DURATION = r"PT(?:(\d{1,6})H)?(?:(\d\d?)M)?(?:(\d{1,9}(?:\.\d+)?)S)?"


@dataclass(frozen=True)
class RecordedTimes:
    """The live times that were found beside a list, and the files that gave them."""

    channels: dict[int, tuple[float, int | None]] = field(default_factory=dict)
    """Live time in s, and the events counted in it."""
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()


def recorded_times(name: ListName, run_folder: Path) -> RecordedTimes:
    """Return the last live times saved: in the histograms, else the N42 spectra, else the summary.

    Parameters
    ----------
    name
        One of the run's lists.
    run_folder
        The folder that holds ``settings.xml``.
    """
    saved = rf"{name.stream}_{re.escape(name.run)}_\d{{8}}_\d{{6}}"
    beside = sorted(name.path.parent.iterdir())
    histograms = [p for p in beside if re.fullmatch(rf"Hcompass{saved}\.root", p.name)][-1:]
    spectra = [p for p in beside if re.fullmatch(rf"CH\d+@.*_Espectrum{saved}\.n42", p.name)]
    summary = [path for path in [run_folder / f"{name.run}_info.txt"] if path.is_file()]
    for files, reader in ((histograms, _of_histograms), (spectra, _of_n42), (summary, _of_summary)):
        channels: dict[int, tuple[float, int | None]] = {}
        for path in files:
            try:
                with reading(path):
                    channels |= reader(path)
            except InputError as error:
                return RecordedTimes(warnings=(f"The recorded live time is not used. {error}",))
        if counting := {channel: times for channel, times in channels.items() if times[0] > 0}:
            return RecordedTimes(counting, tuple(files))
    return RecordedTimes()


def _of_histograms(path: Path) -> dict[int, tuple[float, int | None]]:
    from neutronid.formats.compass.root import channel_of, read_histograms

    return {
        channel: (histogram.live_time_s, int(histogram.counts.sum()))
        for histogram in read_histograms(path, "Energy/")
        if histogram.live_time_s and (channel := channel_of(histogram.name)) is not None
    }


def _of_n42(path: Path) -> dict[int, tuple[float, int | None]]:
    match = re.search(f"<LiveTimeDuration>{_DURATION}<", read_document(path).decode("latin-1"))
    channel = int(path.name[2:].partition("@")[0])
    return {channel: (_seconds(match), None)} if match else {}


def _of_summary(path: Path) -> dict[int, tuple[float, int | None]]:
    pieces = re.split(r"(?m)^CH(\d{1,3})@", read_document(path).decode("latin-1"))
    return {
        int(channel): (_seconds(match), None)
        for channel, block in zip(pieces[1::2], pieces[2::2], strict=True)
        if (match := re.search(f"Live time = {_CLOCK}", block))
    }


def _seconds(match: re.Match[str]) -> float:
    hours, minutes, seconds = map(float, match.groups("0"))
    return 3600 * hours + 60 * minutes + seconds
