"""A simulated run as CoMPASS 2 lays one out, with its truth beside it."""

import io
import math
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from neutronid.core.errors import InputError, concerning
from neutronid.core.format_version import FORMAT_VERSION
from neutronid.core.origin import InMemory
from neutronid.core.runs import ChannelSettings, Run
from neutronid.core.text import json_text
from neutronid.core.version import VERSION
from neutronid.formats.compass.binary import open_written, write_events
from neutronid.formats.compass.settings import Board, write_settings
from neutronid.formats.containers.parquet_files import parquet_writer
from neutronid.runtime.atomic import replacing, write_text
from neutronid.simulation.scene import RunPlan, Stretch

TRUTH_NAME = "truth.parquet"
_RUN, _MODEL = "simulated", "SIM"
_LIST = Path("RAW", f"DataR_CH0@{_MODEL}_0_{_RUN}.BIN")
_LIST_OF_ALL_CHANNELS = Path("RAW", f"DataR_{_RUN}.BIN")
NAMES = "RAW", "settings.xml", "run.info", f"{_RUN}_info.txt", TRUTH_NAME
_START = datetime(2000, 1, 1, tzinfo=UTC)
_TRUTH = pa.schema(
    {
        "event_index": pa.int64(),
        "time_ps": pa.int64(),
        "label": pa.int8(),
        "source": pa.string(),
        "true_light_mevee": pa.float32(),
        "true_energy_mev": pa.float32(),
        "ionisation": pa.float32(),
        "pile_up": pa.bool_(),
        "pile_up_mevee": pa.float32(),
        "clipped": pa.bool_(),
    }
)


@contextmanager
def appending(folder: Path, plan: RunPlan) -> Iterator[Callable[[Stretch], None]]:
    """Yield a function that appends a stretch to the list file and to the table of truth.

    Both files appear only when they are complete.

    Parameters
    ----------
    folder
        The run's folder.
    plan
        The scene, the digitizer, and the run's length and seed.
    """
    provenance = {
        "format_version": FORMAT_VERSION,
        "neutronid": VERSION,
        "plan": plan.model_dump(mode="json"),
    }
    schema = _TRUTH.with_metadata({"neutronid_truth": json_text(provenance)})
    own = _LIST_OF_ALL_CHANNELS if plan.scene.cells else _LIST
    with (
        replacing(folder / TRUTH_NAME) as truth_path,
        replacing(folder / own) as list_path,
        parquet_writer(truth_path, schema, use_dictionary=["label", "source"]) as truth,
        list_path.open("wb") as file,
    ):
        yield lambda stretch: truth.write_table(_append(file, stretch).cast(schema))


class RunInMemory:
    """Takes the place of a run's folder, and holds the same records."""

    def __init__(self) -> None:
        self._file, self._truths = io.BytesIO(), list[pa.Table]()
        self._length = 0

    def append(self, stretch: Stretch) -> None:
        """Add events and their truth.

        Parameters
        ----------
        stretch
            The next events of the run.
        """
        self._truths.append(_append(self._file, stretch))
        self._length = 0 if stretch.samples is None else stretch.samples.shape[1]

    def finish(self, plan: RunPlan, real_time_s: float, live_time_s: float) -> tuple[Run, pa.Table]:
        """Return the run as its folder would open, and the table of truth.

        Parameters
        ----------
        plan, real_time_s, live_time_s
            As for `write_records`.
        """
        events, digitizer = open_written(self._file.getbuffer(), self._length), plan.digitizer
        settings = ChannelSettings(polarity=digitizer.polarity, live_time_s=round(live_time_s, 6))
        run = Run(
            path=InMemory(None, _RUN),
            format=events.format,
            files=(),
            segments=events.segments,
            samples_per_event=self._length or None,
            sample_ns=digitizer.sample_ns,
            adc_bits=digitizer.adc_bits,
            # CoMPASS records it in whole milliseconds.
            real_time_s=math.ceil(real_time_s * 1000) / 1000,
            channels={(0, channel): settings for _, channel in plan.scene.addresses},
        )
        return run, pa.concat_tables(self._truths)


def _append(file: BinaryIO, stretch: Stretch) -> pa.Table:
    """Write the events, and return their truth."""
    events = stretch.events
    write_events(
        file,
        time_ps=np.asarray(events.time_ps),
        samples=stretch.samples,
        charge=np.asarray(events.charge),
        charge_short=stretch.short_charge,
        board=events.board,
        channel=events.channel,
        flags=events.flags,
    )
    columns = {"event_index": events.event_index, "time_ps": events.time_ps, **events.extra}
    return pa.table(columns, schema=_TRUTH)


def check_folder(folder: Path, needed_bytes: int) -> None:
    """Refuse a folder that holds other files, or a disk that the run would fill.

    Parameters
    ----------
    folder
        The run's folder, which need not exist.
    needed_bytes
        The expected size of the run.
    """
    with concerning(folder):
        is_simulated = any((folder / each).exists() for each in (_LIST, _LIST_OF_ALL_CHANNELS))
        # A kill may leave a part of a run, and file browsers leave hidden files.
        names = [path.name for path in folder.iterdir()] if folder.exists() else []
        if not is_simulated and any(name[0] != "." and name not in NAMES[1:] for name in names):
            raise InputError("holds files that are not a simulated run; give -o a new folder")
        nearest = next(filter(Path.exists, (folder, *folder.absolute().parents)))
        free = shutil.disk_usage(nearest).free
        if needed_bytes > free:
            raise InputError(
                f"the run needs {needed_bytes / 1e9:.3g} GB and {free / 1e9:.3g} GB are free; "
                "lower --events, or give --no-waveforms"
            )


def write_records(folder: Path, plan: RunPlan, real_time_s: float, live_time_s: float) -> None:
    """Write the board's settings and the run's times, as CoMPASS does.

    Parameters
    ----------
    folder
        The run's folder.
    plan
        The scene, the digitizer, and the run's length and seed.
    real_time_s, live_time_s
        The run's length, and the part of it in which the board could trigger.
    """
    digitizer = plan.digitizer
    settings = {
        "CH_POLARITY": f"POLARITY_{digitizer.polarity.upper()}",
        "RECLEN": str(digitizer.record_ns),
        "CH_PRETRG": str(digitizer.trigger_sample * digitizer.sample_ns),
    }
    channels = {channel: settings for _, channel in plan.scene.addresses}
    board = Board(
        _MODEL, sample_ns=digitizer.sample_ns, adc_bits=digitizer.adc_bits, channels=channels
    )
    write_settings(folder / "settings.xml", board)
    start, stop = (
        f"{time:%Y/%m/%d %H:%M:%S}.{time.microsecond // 1000:03}+0000"
        for time in (_START, _START + timedelta(seconds=real_time_s, microseconds=999))
    )
    times = (
        f"time.start={start}\ntime.stop={stop}\ntime.real={_clock(real_time_s).partition('.')[0]}"
    )
    write_text(folder / "run.info", f"id={_RUN}\n{times}\n")
    summary = f"\tReal time = {_clock(real_time_s)}\n\tLive time = {_clock(live_time_s)}"
    blocks = (f"CH{channel}@{_MODEL}_0\n{summary}\n" for channel in channels)
    write_text(folder / f"{_RUN}_info.txt", "".join(blocks))


def _clock(seconds: float) -> str:
    minutes, microseconds = divmod(round(seconds * 1e6), 60_000_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{microseconds / 1e6:09.6f}"
