"""The same made-up events in every format, written without the product's code.

The readers' tests, their benchmark and the fuzzing study all start from these files.
"""

import gzip
import struct
from dataclasses import dataclass
from functools import partial

import numpy as np

from neutronid.core.options.read import ReadOptions

COMPASS_NAME = "DataR_CH3@DT5730_77_run"
_BASKET_ROWS = 5000


@dataclass(frozen=True)
class Truth:
    samples: np.ndarray
    time_ps: np.ndarray
    long: np.ndarray
    short: np.ndarray
    channel: int = 3

    def __len__(self):
        return len(self.time_ps)

    def __getitem__(self, rows):
        columns = self.samples, self.time_ps, self.long, self.short
        return Truth(*(column[rows] for column in columns), self.channel)

    def rows(self):
        return zip(
            self.time_ps.tolist(),
            self.long.tolist(),
            self.short.tolist(),
            self.samples,
            strict=True,
        )

    @property
    def psd(self):
        return 1 - self.short / self.long


def make_truth(events, length=40, seed=0, mean_interval_s=1e-3):
    random = np.random.default_rng(seed)
    ticks = np.cumsum(random.integers(1, int(2 * mean_interval_s / 8e-9), events))
    long = random.integers(200, 4000, events)
    samples = random.integers(3700, 3720, (events, length), np.uint16)
    samples[:, length // 4] -= (long // 2).astype(np.uint16)
    return Truth(samples, 8000 * ticks, long, (long * random.uniform(0.6, 0.9, events)).astype(int))


def compass_records(truth, content=0xD, version=2, flags=0x4000):
    for time_ps, long, short, samples in truth.rows():
        record = struct.pack("<HHQ", 0, truth.channel, time_ps)
        record += struct.pack("<H", long) if content & 1 else b""
        record += struct.pack("<d", long / 2) if content & 2 else b""
        record += struct.pack("<H", short) if content & 4 else b""
        record += struct.pack("<I", flags)
        if content & 8:
            record += b"\1" * (version == 2) + struct.pack("<I", len(samples)) + samples.tobytes()
        elif version == 1:
            record += struct.pack("<I", 0)
        yield record


def compass_bin(folder, truth, content=0xD, version=2, name=COMPASS_NAME, flags=0x4000):
    header = struct.pack("<H", 0xCAE0 | content) if version == 2 else b""
    records = compass_records(truth, content, version, flags)
    return _saved(folder / f"{name}.BIN", header + b"".join(records))


def compass_csv(folder, truth, waveforms=True, name=COMPASS_NAME, header=True, end="\n"):
    names = "BOARD;CHANNEL;TIMETAG;ENERGY;ENERGYSHORT;FLAGS" + ";PROBE_CODE;SAMPLES" * waveforms
    lines = [names] * header + [
        f"0;{truth.channel};{time_ps};{long};{short};0x4000"
        + (";1;" + ";".join(map(str, samples.tolist())) if waveforms else "")
        for time_ps, long, short, samples in truth.rows()
    ]
    return _saved(folder / f"{name}.CSV", "".join(line + end for line in lines).encode())


def compass_1_csv(folder, truth, waveforms=False, name="CH_3@DT5730_77_Data_run"):
    lines = ["TIMETAG;ENERGY;ENERGYSHORT;FLAGS" + ";SAMPLES" * waveforms] + [
        f"{time_ps};{long};{short};0x4000" + "".join(f";{n}" for n in samples if waveforms)
        for time_ps, long, short, samples in truth.rows()
    ]
    return _saved(folder / f"{name}.csv", "".join(line + "\n" for line in lines).encode())


def compass_root(folder, truth, waveforms=False):
    size = len(truth)
    branches = {
        "Channel": np.full(size, truth.channel, "u2"),
        "Timestamp": truth.time_ps.astype("u8"),
        "Board": np.zeros(size, "u2"),
        "Energy": truth.long.astype("u2"),
        "EnergyShort": truth.short.astype("u2"),
        "Flags": np.full(size, 0x4000, "u4"),
    } | ({"Samples": truth.samples.astype("i2")} if waveforms else {})
    return root_file(folder / f"{COMPASS_NAME}.root", Data_R=branches)


def root_file(path, **trees):
    import uproot

    with uproot.recreate(path) as file:
        for name, branches in trees.items():
            rows = len(next(iter(branches.values())))
            for start in range(0, rows, _BASKET_ROWS):
                basket = {key: values[start:][:_BASKET_ROWS] for key, values in branches.items()}
                file[name].extend(basket) if start else file.mktree(name, basket)
    return path


def wavedump_records(truth, sample="<u2", words=6):
    for number, (time_ps, _, _, samples) in enumerate(truth.rows()):
        ticks = time_ps // 8000
        # Bit 31 stays set once the counter has rolled over.
        tag = ticks % 2**31 + 2**31 * (ticks >= 2**31)
        body = samples.astype(sample).tobytes()
        header = (4 * words + len(body), 31, 0, truth.channel, number, tag, 0x7FFF, 512)
        yield struct.pack(f"<{words}I", *header[:words]) + body


def wavedump_bin(folder, truth, sample="<u2", words=6, name="wave3.dat"):
    return _saved(folder / name, b"".join(wavedump_records(truth, sample, words)))


def wavedump_text(folder, truth, end="\n"):
    lines = []
    for number, (time_ps, _, _, samples) in enumerate(truth.rows()):
        lines += [
            f"Record Length: {len(samples)}",
            "BoardID: 31",
            f"Channel: {truth.channel}",
            f"Event Number: {number}",
            "Pattern: 0x0000",
            f"Trigger Time Stamp: {time_ps // 8000 % 2**32}",
            "DC offset (DAC): 0x7FFF",
            *map(str, samples.tolist()),
        ]
    return _saved(folder / "wave3.txt", "".join(line + end for line in lines).encode())


def wavedump_bare_text(folder, truth):
    lines = "".join(f"{sample}\n" for sample in truth.samples.ravel().tolist())
    return _saved(folder / "wave3.txt", lines.encode())


def wavedump_2(folder, truth, channels=None):
    records = (
        struct.pack("<IQIQ", number, time_ps // 8000, len(samples), 8)
        + (struct.pack("<i", channels) if channels else b"")
        + b"".join((samples + place).astype("<f4").tobytes() for place in range(channels or 1))
        for number, (time_ps, _, _, samples) in enumerate(truth.rows())
    )
    return _saved(folder / "two.bin", b"".join(records))


def event_columns(truth):
    return {"time_ps": truth.time_ps, "charge": truth.long, "psd": truth.psd.round(6)}


def events_csv(folder, truth, packed=False):
    columns = event_columns(truth)
    rows = [columns, *zip(*(column.tolist() for column in columns.values()), strict=True)]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows).encode()
    name = "events.csv" + ".gz" * packed
    return _saved(folder / name, gzip.compress(text, 1, mtime=0) if packed else text)


def parquet(folder, truth, waveforms=False):
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = event_columns(truth) | ({"waveforms": list(truth.samples)} if waveforms else {})
    pq.write_table(pa.table(columns), folder / "t.parquet", row_group_size=len(truth) // 7 + 1)
    return folder / "t.parquet"


def hdf5(folder, truth):
    import h5py

    with h5py.File(folder / "run.h5", "w") as file:
        file["raw/traces"], file["raw/time_ps"] = truth.samples, truth.time_ps
        file["raw/traces"].attrs["dt_ns"] = 2.0
    return folder / "run.h5"


def root_tree(folder, truth):
    import awkward as ak

    jagged = ak.from_regular(ak.Array(truth.samples))
    return root_file(folder / "tree.root", T={"wave": jagged, "time_ps": truth.time_ps})


def npy(folder, truth):
    np.save(folder / "run.npy", truth.samples)
    return folder / "run.npy"


def npz(folder, truth, save=np.savez):
    save(folder / "run.npz", waveforms=truth.samples, dt_ns=2.0, time_ps=truth.time_ps)
    return folder / "run.npz"


def scope_codes(truth):
    """Signed codes of 0.5 mV each, which stay well inside 16 bits."""
    return truth.samples.astype("i2") - 3700


def lecroy_trc(folder, truth, order="<", name="C3Trace00000.trc"):
    """By the template LECROY_2_3."""
    codes = scope_codes(truth).astype(order + "i2")
    stamps = np.c_[(truth.time_ps - truth.time_ps[0]) / 1e12, np.zeros(len(truth))]
    stamps = stamps.astype(order + "f8").tobytes() if len(truth) > 1 else b""
    header = bytearray(b"WAVEDESC".ljust(16, b"\0") + b"LECROY_2_3".ljust(330, b"\0"))
    for offset, form, *values in (
        (32, "hhi", 1, order == "<", 346),
        (48, "i", len(stamps)),
        (60, "i", codes.nbytes),
        (116, "i", codes.size),
        (144, "i", len(truth)),
        (156, "ff", 5e-4, 0.01),
        (176, "f", 2e-9),
        (244, "1s", b"S"),
        (344, "h", truth.channel - 1),
    ):
        struct.pack_into(order + form, header, offset, *values)
    body = header + stamps + codes.tobytes()
    return _saved(folder / name, b"#9%09d" % len(body) + body)


def tektronix_wfm(folder, truth, summary=False):
    """By version 3 of the format, with 16 samples of padding at each end of a frame."""
    codes = scope_codes(truth)
    codes = np.pad(np.r_[codes, codes[: int(summary)]], ((0, 0), (16, 16)), "edge")
    times_ps = truth.time_ps.tolist() + [0] * summary
    stamps = [struct.pack("<Iddi", 0, 0, t % 10**12 / 1e12, 10**9 + t // 10**12) for t in times_ps]
    size = 2 * codes.shape[1]
    curve = struct.pack("<Iih5I", 0, 0, 0, 0, 32, size - 32, size, size)
    header = bytearray(b"\x0f\x0f:WFM#003".ljust(784, b"\0"))
    for offset, form, *values in (
        (15, "Bi", 2, 784 + 54 * len(codes)),
        (72, "I", len(codes) - 1),
        (122, "i", 2),
        (154, "h", summary),
        (168, "dd", 5e-4, -0.01),
        (488, "d", 2e-9),
        (508, "1s", b"s"),
    ):
        struct.pack_into("<" + form, header, offset, *values)
    frames = b"".join([stamps[0], curve, *stamps[1:], curve * (len(codes) - 1)])
    return _saved(folder / f"run_Ch{truth.channel}.wfm", header + frames + codes.tobytes())


def tektronix_isf(folder, truth, name="T0000CH3.ISF"):
    codes = scope_codes(truth)[0].astype(">i2").tobytes()
    header = (
        f':WFMPRE:BYT_NR 2;BIT_NR 16;ENCDG BIN;BN_FMT RI;BYT_OR MSB;WFID "Ch{truth.channel}, DC";'
        "PT_FMT Y;XINCR 2.0E-9;PT_OFF 0;YMULT 5.0E-4;YZERO 0.0E0;YOFF 2.0E1;"
        f":CURVE #6{len(codes):06d}"
    )
    return _saved(folder / name, header.encode() + codes)


def scope_text(folder, truth, maker="lecroy"):
    events, length = truth.samples.shape
    rows = [
        f"{2e-9 * (place - 10):.6e},{code * 5e-4 - 0.01:.4f}"
        for codes in scope_codes(truth).tolist()
        for place, code in enumerate(codes)
    ]
    if maker == "lecroy":
        header = ["LECROYWR620Zi,1,Waveform", f"Segments,{events},SegmentSize,{length}"]
        header += ["Segment,TrigTime,TimeSinceSegment1"]
        header += [f"#{n + 1},01-Jan-2024 00:00:00,{n / 1000}" for n in range(events)]
        lines = [*header, "Time,Ampl", *rows]
    elif maker == "tektronix":
        header = ["Model,MSO54", "", "Horizontal Units,s", "Sample Interval,2e-09"]
        header += [f"Record Length,{length}", f"FastFrame Count,{events}", ""]
        lines = [*header, f"TIME,CH{truth.channel}", *rows]
    else:
        left = [f'"Record Length",{length},"Points"', '"Sample Interval",2e-09,s']
        lines = [
            f"{each},{row}" for each, row in zip(left + [",,"] * len(rows), rows, strict=False)
        ]
    return _saved(folder / f"C{truth.channel}run.csv", "\r\n".join([*lines, ""]).encode())


def abcd(folder, truth):
    records = (
        struct.pack("<QHHHBB", time_ps // 4000 << 10, short, long, 61000, truth.channel, 0)
        for time_ps, long, short, _ in truth.rows()
    )
    return _saved(folder / "run_events.ade", b"".join(records))


def caen_list(folder, truth):
    words = (0x601, 0x700, 0x201, 0x502, 0x203, 0x8404)
    lines = [f"HEADER{number}:{word}" for number, word in enumerate(words)]
    lines += [f"{time_ps // 4000} {long} 0 {short} " for time_ps, long, short, _ in truth.rows()]
    return _saved(folder / "run_ls_0.txt", "\r\n".join([*lines, ""]).encode())


def heprow(folder, truth, mode=2):
    counts, edges_kev = np.histogram(truth.long, np.geomspace(200, 4000, 31).round())
    values = counts / np.diff(edges_kev) if mode == 1 else counts
    rows = [f"{low:g} {value:.8e} 1" for low, value in zip(edges_kev, values, strict=False)]
    lines = ["A title", f"  {mode}  2", "  1 30 30 4.0e+03", *rows, ""]
    return _saved(folder / "run.phs", "\n".join(lines).encode())


def analyser_text(folder, truth, suffix):
    counts = "\r\n".join(map(str, np.bincount(truth.long // 32, minlength=128)))
    text = {
        "Spe": f"$MEAS_TIM:\r\n60,5 61,5\r\n$DATA:\r\n50 177\r\n{counts}\r\n"
        "$MCA_CAL:\r\n2\r\n1,5E+001 7,8E+000 keV",
        "mca": "<<PMCA SPECTRUM>>\r\nLIVE_TIME - 60.5\r\n<<CALIBRATION>>\r\nLABEL - keV\r\n"
        f"10 95\r\n100 815\r\n<<DATA>>\r\n{counts}\r\n<<END>>",
        "tka": f"60\r\n61\r\n{counts}",
    }
    return _saved(folder / f"run.{suffix}", f"{text[suffix]}\r\n".encode())


def spc(folder, truth, kind="SpcBinaryInt"):
    import SpecUtils

    record, file = SpecUtils.Measurement.new(), SpecUtils.SpecFile()
    record.setGammaCounts(np.bincount(truth.long // 32, minlength=128).tolist(), 60.0, 61.0)
    file.addMeasurement(record, True)
    kind = getattr(SpecUtils.SaveSpectrumAsType, kind)
    with (folder / "run.spc").open("wb") as stream:
        file.writeToStream(stream, file.sampleNumbers(), file.detectorNames(), kind)
    return folder / "run.spc"


def workbook(path, **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def excel(folder, truth):
    columns = event_columns(truth)
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return workbook(folder / "run.xlsx", events=[["Cell 1, run 7"], [], list(columns), *rows])


def matlab(folder, truth, compressed=False):
    from scipy.io import savemat

    variables = {"pulses": truth.samples, "time_ps": truth.time_ps, "dt_ns": 2.0}
    savemat(folder / "run.mat", variables, do_compression=compressed)
    return folder / "run.mat"


def _saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


WRITERS = {
    "CoMPASS 2 BIN": compass_bin,
    "CoMPASS 2 BIN, list": partial(compass_bin, content=0x5),
    "CoMPASS 1 BIN": partial(compass_bin, version=1),
    "CoMPASS 1 BIN, list": partial(compass_bin, version=1, content=0x5),
    "CoMPASS CSV": compass_csv,
    "CoMPASS CSV, list": partial(compass_csv, waveforms=False),
    "CoMPASS 1 CSV, list": compass_1_csv,
    "CoMPASS ROOT": partial(compass_root, waveforms=True),
    "CoMPASS ROOT, list": compass_root,
    "WaveDump binary": wavedump_bin,
    "WaveDump binary, bare": lambda folder, t: _saved(folder / "wave3.dat", t.samples.tobytes()),
    "WaveDump text": wavedump_text,
    "WaveDump text, bare": wavedump_bare_text,
    "WaveDump 2": partial(wavedump_2, channels=1),
    "WaveDump 2, no channel count": wavedump_2,
    "events CSV": events_csv,
    "events CSV, gzip": partial(events_csv, packed=True),
    "Parquet": parquet,
    "Parquet, waveforms": partial(parquet, waveforms=True),
    "HDF5": hdf5,
    "ROOT tree": root_tree,
    "npy": npy,
    "npz": npz,
    "npz, compressed": partial(npz, save=np.savez_compressed),
}


OTHER_WRITERS = {
    "LeCroy": lecroy_trc,
    "LeCroy, big-endian": partial(lecroy_trc, order=">"),
    "LeCroy text": scope_text,
    "Tektronix WFM": tektronix_wfm,
    "Tektronix ISF": tektronix_isf,
    "Tektronix text": partial(scope_text, maker="tektronix"),
    "Tektronix text, older": partial(scope_text, maker="older"),
    "ABCD": abcd,
    "CAEN text list": caen_list,
    "HEPROW": heprow,
    "SPE": partial(analyser_text, suffix="Spe"),
    "MCA": partial(analyser_text, suffix="mca"),
    "TKA": partial(analyser_text, suffix="tka"),
    "SPC": spc,
    "SPC, text": partial(spc, kind="SpcAscii"),
    "Excel": excel,
    "MATLAB": matlab,
    "MATLAB, compressed": partial(matlab, compressed=True),
}
"""Formats that keep only a part of the truth, or keep it in other units."""


def write_sample(kind, folder, truth):
    """The file, and the options that it needs."""
    length = truth.samples.shape[1] if kind.endswith("bare") else None
    return WRITERS[kind](folder, truth), ReadOptions(record_samples=length)


def read_all(run):
    first, *rest = (segment.read(0, segment.events) for segment in run.segments)
    return first.followed_by(*rest)
