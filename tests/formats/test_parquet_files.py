"""Parquet files under names that pyarrow would take for something else."""

import sys
from pathlib import Path

import numpy as np
import pytest

from neutronid.core.events import Events
from neutronid.formats.stored.events import read_part, write_part


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
@pytest.mark.parametrize("folder", ["Cf252:lead", "out-12:30", "~", "a b#c@d%20é", "K\udcfcche"])
def test_events_are_written_to_and_read_from_any_folder(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    zeros = np.zeros(3, np.uint16)
    events = Events(event_index=np.arange(3), board=zeros, channel=zeros, flags=zeros)
    path = Path(folder) / "part.parquet"
    write_part(path, [events])
    assert (tmp_path / path).is_file()
    assert read_part(path).event_index.tolist() == [0, 1, 2]
