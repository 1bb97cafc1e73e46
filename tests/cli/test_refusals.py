"""An option that would do nothing, or a file that is cut off, ends in a message."""

import gzip

import pytest

import neutronid

SPECTRUM = "low_mevee,high_mevee,counts\n" + "".join(f"{n},{n + 1},{n**3}\n" for n in range(9000))


@pytest.mark.parametrize("words", [("bank", "show"), ("bank", "build", "--source"), ("inspect",)])
@pytest.mark.parametrize("kept_bytes", [300, 50_000])
def test_a_cut_gzip_file_is_named(command, tmp_path, words, kept_bytes):
    path = tmp_path / "cut.csv.gz"
    text = SPECTRUM.replace("mevee", "mev")
    path.write_bytes(gzip.compress(text.encode())[:kept_bytes])
    outcome = command(*words, path)
    assert outcome.status == 2
    assert f"{path}: cannot be read" in outcome.err


def test_a_spectrum_has_no_channel_to_choose(tmp_path):
    (tmp_path / "spectrum.csv").write_text(SPECTRUM)
    with pytest.raises(neutronid.NeutronidError, match="`channel` needs events"):
        neutronid.identify(tmp_path / "spectrum.csv", channel=0)


def test_a_fixed_layout_has_no_column_to_name(tmp_path):
    run = neutronid.simulate("Na-22", output=tmp_path / "run", events=100, waveforms=False).path
    with pytest.raises(neutronid.NeutronidError, match="`columns` psd does not apply"):
        neutronid.inspect(run, columns={"psd": "ratio"})
