"""Each option that a refusal proposes leads to the right reading."""

import bz2
import gzip
import lzma
import pickle
import re
import shlex
import sqlite3
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import feather

import neutronid
from neutronid.core.errors import InputError, NeutronidError
from neutronid.core.options.read import ReadOptions
from neutronid.core.spectra import UNITS, Spectrum
from neutronid.formats.opening import open_input
from studies._format_samples import compass_bin, make_truth, read_all, root_file, wavedump_2
from tests.formats.pulses import PULSES, pulses
from tests.formats.test_any_container import (
    CHANNEL,
    COUNTS,
    EDGES,
    LIGHT,
    PSD,
    TIME_NS,
    hdf5,
    npz,
    root_histogram,
    text,
)

LIST = {"light_mevee": LIGHT, "psd": PSD}
BINS = {"low_mevee": EDGES[:-1], "high_mevee": EDGES[1:]}
CENTRES = (EDGES[1:] + EDGES[:-1]) / 2


def options_of(words):
    given = {"columns": {}, "conversions": {}}
    for flag, value in zip(words, [*words[1:], ""], strict=False):
        name, _, other = value.partition("=")
        match flag:
            case "--column":
                given["columns"][name] = other
            case "--convert":
                given["conversions"][name] = float(other)
            case "--neutrons-only":
                given["neutrons_only"] = True
            case "--record-samples" | "--live-time-s":
                given[flag[2:].replace("-", "_")] = int(value)
            case "--dataset" | "--neutron-band" | "--sample-type":
                given[flag[2:].replace("-", "_")] = value
    return ReadOptions(**given)


def follow(path, *answers):
    """Open a file with each answer in turn. All of one must be proposed by the refusal before."""
    words = []
    for answer in answers:
        with pytest.raises(NeutronidError) as refusal:
            open_input(path, options_of(words))
        for option in re.findall(r"--[\w-]+(?: \w+=)?", answer.replace('"', "")):
            assert option in str(refusal.value).replace('"', "")
        words += shlex.split(answer)
    opened = open_input(path, options_of(words))
    return opened if isinstance(opened, Spectrum) else read_all(opened)


def plain(folder, array):
    np.save(folder / "a.npy", array)
    return folder / "a.npy"


def bare(folder, samples, name="wave0.dat"):
    samples.tofile(folder / name)
    return folder / name


def in_text(**columns):
    return lambda folder: text(folder, columns, {})


LISTS = {
    "unknown light": (in_text(a=LIGHT, psd=PSD), "--column light_mevee=a"),
    "two lights": (in_text(L_keVee=PSD, E_MeVee=LIGHT, psd=PSD), "--column light_mevee=E_MeVee"),
    "foreign flags": (in_text(**LIST, flags=CHANNEL + 16384), "--column flags="),
    "no channel": (in_text(**LIST, channel=LIGHT), "--column channel="),
    "no time": (in_text(**LIST, time_s=1e9 * LIGHT), "--column time_ps="),
    "days": (
        lambda folder: npz(folder, {**LIST, "time_ps": TIME_NS.astype("m8[D]")}, {}),
        "--column time_ps=",
    ),
    "two trees": (
        lambda folder: root_file(folder / "a.root", A={"charge": PSD}, B=LIST),
        "--dataset B",
    ),
    "two groups": (
        lambda f: hdf5(f, {f"{g}/{n}": v * (g == "b") for g in "ab" for n, v in LIST.items()}, {}),
        "--dataset b",
    ),
}
SPECTRA = {
    "unknown counts": (in_text(**BINS, n=COUNTS), "--column counts=n"),
    "two spectra": (in_text(**BINS, a=COUNTS + 1, b=COUNTS), "--column counts=b"),
    "unplaced bins": (
        in_text(**{"Energy (keV)": 1000 * CENTRES, "Counts": COUNTS}),
        '--column counts=Counts --column "centre_mevee=Energy (keV)" --neutrons-only',
    ),
    "two plain columns": (
        lambda folder: plain(folder, np.column_stack([CENTRES, COUNTS])),
        "--column counts=2 --column centre_mevee=1 --neutrons-only",
    ),
    "a rate": (in_text(**BINS, cps=COUNTS / 50), "--live-time-s 50"),
    "scaled": (in_text(**BINS, counts=8 * COUNTS), "--convert counts=0.125"),
    "a density": (in_text(**BINS, counts=8 * COUNTS), "--column counts_per_mevee=counts"),
    "channels from 2": (
        in_text(channel=np.arange(2, 42), counts=COUNTS),
        "--convert light_mevee=0.125 --neutrons-only",
    ),
    "its own axis": (
        lambda folder: root_histogram(folder, {"counts": COUNTS, "": 1000 * EDGES}, {}),
        "--convert light_mevee=0.001 --neutrons-only",
    ),
    "edges without a unit": (
        lambda folder: npz(folder, {"hist": COUNTS, "bins": EDGES}, {}),
        "--convert light_mevee=1 --neutrons-only",
    ),
}
WAVEFORMS = {
    "two arrays": (
        lambda folder: npz(folder, {"raw": PULSES, "smooth": PULSES + 1}, {}),
        "--column waveforms=raw",
    ),
    "no headers": (lambda folder: bare(folder, PULSES), "--record-samples 64"),
    "no headers, renamed": (lambda folder: bare(folder, PULSES, "a.bin"), "--record-samples 64"),
    "a wrong length": (
        lambda folder: bare(folder, PULSES),
        "--record-samples 128",
        "--record-samples 64",
    ),
    "columns without a series": (
        in_text(**{f"{n}_ns": column for n, column in enumerate(PULSES.T)}),
        "--column waveforms=0_ns:63_ns",
    ),
}


@pytest.mark.parametrize("case", LISTS)
def test_lists(tmp_path, case):
    save, *answers = LISTS[case]
    if case in ("foreign flags", "no channel", "no time"):
        with pytest.raises(InputError, match=answers[0]):
            open_input(save(tmp_path), ReadOptions()).segments[0].read(0, 10)
        batch = read_all(open_input(save(tmp_path), options_of(answers[0].split())))
    else:
        batch = follow(save(tmp_path), *answers)
    assert np.array_equal([batch.light_mevee, batch.psd], np.float32([LIGHT, PSD]))


@pytest.mark.parametrize("case", SPECTRA)
def test_spectra(tmp_path, case):
    save, *answers = SPECTRA[case]
    spectrum = follow(save(tmp_path), *answers)
    assert np.allclose(spectrum.edges, EDGES)
    assert np.array_equal(spectrum.counts, COUNTS)


@pytest.mark.parametrize("case", WAVEFORMS)
def test_waveforms(tmp_path, case):
    save, *answers = WAVEFORMS[case]
    assert np.array_equal(follow(save(tmp_path), *answers).samples, PULSES)


@pytest.mark.parametrize("turned", [False, True])
def test_a_plain_list_either_way(tmp_path, turned):
    array = np.column_stack([TIME_NS, LIGHT, PSD])
    batch = follow(plain(tmp_path, array.T if turned else array), "--column light_mevee=2")
    assert np.array_equal(batch.light_mevee, np.float32(LIGHT))


def test_the_direction_of_a_psd(tmp_path):
    path = text(tmp_path, {"light_mevee": LIGHT, "psd": 2 - PSD}, {})
    assert np.allclose(follow(path, "--neutron-band lower").psd, PSD - 1)


def test_a_lone_column_of_counts(tmp_path):
    answers = "--column counts=1", "--convert light_mevee=0.125 --neutrons-only"
    spectrum = follow(plain(tmp_path, COUNTS), *answers)
    assert (spectrum.edges[-1], spectrum.counts.tolist()) == (5, COUNTS.tolist())


def test_samples_of_one_byte(tmp_path):
    samples = pulses(baseline=200, height=-30).astype("u1")
    batch = follow(bare(tmp_path, samples), "--record-samples 64", "--sample-type uint8")
    assert np.array_equal(batch.samples, samples)


def test_one_run_of_two(tmp_path):
    for run, events in (("a", 5), ("b", 7)):
        compass_bin(tmp_path, make_truth(events), name=f"DataR_CH3@DT5730_77_{run}")
    assert len(follow(tmp_path, "--dataset b")) == 7


@pytest.mark.parametrize("as_text", [False, True])
def test_a_time_and_a_channel_before_the_samples(tmp_path, as_text):
    array = np.column_stack([TIME_NS, CHANNEL, PULSES])
    np.savetxt(tmp_path / "a.txt", array, "%d")
    path = tmp_path / "a.txt" if as_text else plain(tmp_path, array)
    answer = "--column waveforms=3:66 --column time_ns=1 --column channel=2"
    with pytest.raises(NeutronidError, match="waveforms=3:66"):
        open_input(path, ReadOptions())
    batch = follow(path, answer)
    assert np.array_equal(np.column_stack([batch.time_ps // 1000, batch.channel]), array[:, :2])
    assert np.array_equal(batch.samples, PULSES)


def test_a_histogram_is_asked_for_the_unit_of_its_own_axis(data):
    path = data.parent / "faults/files/h.root"
    with pytest.raises(NeutronidError, match="one unit of its axis, which runs from 0 to 1"):
        open_input(path, ReadOptions())
    spectrum = follow(path, "--convert light_mevee=1 --neutrons-only")
    assert spectrum.edges[[0, -1]].tolist() == [0, 1]


def test_counts_against_energy_are_asked_about_gammas(data):
    columns = '--column counts=Counts --column "centre_mevee=Energy (keV)"'
    spectrum = follow(data.parent / "faults/files/gammas.csv", columns, "--neutrons-only")
    assert spectrum.edges[:2] == pytest.approx([0, 0.016])


def test_neutron_energies_are_not_advised_to_be_light(tmp_path):
    path = plain(tmp_path, np.column_stack([CENTRES, COUNTS]))
    with pytest.raises(NeutronidError, match="centre_mev for neutron energies"):
        open_input(path, ReadOptions())
    options = ReadOptions(columns={"counts": "2", "centre_mev": "1"}, neutrons_only=True)
    spectrum = open_input(path, options)
    assert UNITS[spectrum.kind] == "MeV"
    assert np.allclose(spectrum.edges, EDGES)


def test_a_stretch_of_time(tmp_path):
    path = text(tmp_path, {**LIST, "time_s": np.arange(len(LIGHT))}, {})
    with pytest.raises(InputError, match="use --time-s"):
        open_input(path, ReadOptions(where={"time_s": (0, 49.5)}))
    assert neutronid.inspect(path, time_s=(0, 49.5)).events == 50


def test_the_tick_of_wavedump_2(tmp_path):
    truth = make_truth(20)
    path = wavedump_2(tmp_path, truth)
    assert "--convert time_ps=" in open_input(path, ReadOptions()).warnings[0]
    batch = read_all(open_input(path, options_of(["--convert", "time_ps=8000"])))
    assert np.array_equal(batch.time_ps, truth.time_ps)


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("wave0.dat", PULSES.tobytes())


def database(path):
    connection = sqlite3.connect(path)
    connection.execute("create table events (charge)")
    connection.close()


FOREIGN = {
    "bzip2": bz2.compress(PULSES.tobytes()),
    "xz": lzma.compress(PULSES.tobytes()),
    "gzip": gzip.compress(PULSES.tobytes()),
    "pickle": pickle.dumps(PULSES),
    "TDMS": b"TDSm\x0e\0\0\0" + PULSES.tobytes(),
    "DRS4": b"DRS2TIMEB#\1\0" + PULSES.tobytes(),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:12\nsize 5\n",
    "zip archive": zipped,
    "SQLite": database,
    "Feather": lambda path: feather.write_feather(pa.table(LIST), path),
    "no known format": np.random.default_rng(0).bytes(50_000),
    "no known format; export": np.rec.fromarrays([TIME_NS, LIGHT.astype("f4"), CHANNEL]).tobytes(),
    "in no known format": np.repeat(COUNTS, 30).astype("<u4").tobytes(),
}


@pytest.mark.parametrize("kind", FOREIGN)
@pytest.mark.parametrize("record_samples", [None, 64])
def test_other_formats_are_named_and_never_read_as_samples(tmp_path, kind, record_samples):
    path, content = tmp_path / "run.dat", FOREIGN[kind]
    content(path) if callable(content) else path.write_bytes(content)
    with pytest.raises(InputError, match=kind) as refusal:
        open_input(path, ReadOptions(record_samples=record_samples))
    assert not re.search("damaged|--record-samples", refusal.value.cause)
