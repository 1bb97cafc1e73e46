"""CoMPASS lists that ROOT or a spreadsheet has stored in its own way."""

from dataclasses import replace

import numpy as np
import pytest

import neutronid
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from studies._format_samples import COMPASS_NAME, compass_csv, compass_root, make_truth, read_all

PLAIN = ReadOptions()
TRUTH = make_truth(300)


def test_a_tarrays_of_16_bits_is_read_as_its_bin(data):
    name = data.parent / "faults/files/DataR_CH0@VX2740_1_r"
    root, binary = (read_all(open_input(name.with_suffix(s), PLAIN)) for s in (".root", ".BIN"))
    assert len(root) == 400
    assert np.array_equal(root.samples, binary.samples)
    assert np.array_equal(root.time_ps, binary.time_ps)


def test_codes_above_32767_have_no_sign(tmp_path):
    truth = replace(TRUTH, samples=TRUTH.samples + 30_000)
    run = open_input(compass_root(tmp_path, truth, waveforms=True), PLAIN)
    assert np.array_equal(read_all(run).samples, truth.samples)


def through_a_spreadsheet(path, mark):
    header, *rows = (line.split(";") for line in path.read_text().splitlines())
    for row in rows:
        if len(row[2]) > 11:
            row[2] = f"{int(row[2]):.5E}".replace(".", mark)
    path.write_text("".join(";".join(row) + "\n" for row in (header, *rows)))


@pytest.mark.parametrize("mark", ".,")
def test_rounded_stamps_are_left_out_of_the_whole_run(tmp_path, mark):
    compass_csv(tmp_path, TRUTH[:50], waveforms=False)
    later = compass_csv(tmp_path, TRUTH[50:], waveforms=False, name=f"{COMPASS_NAME}_1")
    through_a_spreadsheet(later, mark)
    batch = read_all(open_input(tmp_path, PLAIN))
    assert batch.time_ps is None
    assert np.array_equal(batch.charge, TRUTH.long)
    seen = neutronid.inspect(tmp_path)
    assert seen.live_time_s is None
    assert "spreadsheet has rounded" in seen.warnings[0]
    assert neutronid.inspect(tmp_path, live_time_s=0.3).live_time_s == 0.3


def test_a_list_that_a_spreadsheet_saved(data):
    run = open_input(data.parent / "faults/files/DataR_CH0@DT5730S_1_run.CSV", PLAIN)
    assert read_all(run).charge.tolist() == [500, 600, 700]
    assert "spreadsheet has rounded" in run.warnings[0]
