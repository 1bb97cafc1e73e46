import io
import itertools
import json
import math
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow.parquet as pq
import pytest
from rich.console import Console

import neutronid
from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.compass.binary import write_events
from neutronid.formats.growing import Growth
from neutronid.formats.opening import open_input
from neutronid.formats.text import lines
from neutronid.report.watch_terminal import screen
from neutronid.watching import reduction as watch_reduction
from neutronid.watching.stopping import is_confident, next_look
from studies._format_samples import make_truth, read_all, write_sample

QUICK = {"interval_s": 1e-3, "idle_s": 0.05, "cross_checks": False}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")


class Writer:
    """Copies a run some bytes at each update, with no regard for where events end."""

    def __init__(self, source, folder, steps):
        self.folder, self.states, random = folder, [], np.random.default_rng(0)
        (folder / "RAW").mkdir(parents=True)
        shutil.copy(source / "settings.xml", folder)
        self.chunks = [[] for _ in range(steps)]
        lists = sorted(source.rglob("*.BIN"))
        for path in lists:
            # A part follows the one before it; channels are written side by side.
            is_split = any(each.stem.endswith(f"{path.stem}_1") for each in lists)
            own = (
                range(steps // 2)
                if is_split
                else range(steps // 2 * path.stem.endswith("_1"), steps)
            )
            content = path.read_bytes()
            cuts = [0, *sorted(random.integers(0, len(content), len(own) - 1)), len(content)]
            for at, step in enumerate(own):
                self.chunks[step].append(
                    (path.relative_to(source), content[cuts[at] : cuts[at + 1]])
                )
        self.chunks[-1] += [(path.name, path.read_bytes()) for path in source.glob("*info*")]

    def __call__(self, state):
        self.states.append(state)
        for name, content in self.chunks.pop(0) if self.chunks else ():
            with (self.folder / name).open("ab") as file:
                file.write(content)


def watch(lab, bank, writer, **options):
    options = {"detector": lab.detector, "bank": bank, "on_update": writer, **QUICK, **options}
    return neutronid.watch(writer.folder, **options)


@pytest.fixture(scope="module")
def two_channels(lab, tmp_path_factory):
    """Channel 0 in two parts, and channel 1, with their detector and their reduction."""
    folder = tmp_path_factory.mktemp("two")
    (folder / "run" / "RAW").mkdir(parents=True)
    shutil.copy(lab.run / "settings.xml", folder / "run")
    events = read_all(open_input(lab.run, ReadOptions()))
    for channel, suffix, rows in (
        (0, "", slice(0, 5000, 2)),
        (0, "_1", slice(5000, None, 2)),
        (1, "", slice(1, None, 2)),
    ):
        with (folder / "run" / "RAW" / f"DataR_CH{channel}@SIM_0_run{suffix}.BIN").open(
            "wb"
        ) as file:
            write_events(
                file, time_ps=events.time_ps[rows], samples=events.samples[rows], channel=channel
            )
    detector = lab.reduce(None).detector
    both = (detector.channels[0], detector.channels[0].model_copy(update={"channel": 1}))
    detector = detector.model_copy(update={"channels": both})
    lab.reduce(folder / "expected", folder / "run", detector=detector)
    return replace(lab, run=folder / "run", detector=detector, expected=folder / "expected")


def test_a_watched_run_gives_what_reduce_gives(lab, bank, tmp_path, assert_same, monkeypatch):
    monkeypatch.setattr(watch_reduction, "WARM_UP_EVENTS", 2000)
    writer = Writer(lab.run, tmp_path / "run", steps=12)
    state = watch(lab, bank, writer, output=tmp_path / "out", keep_going=True)
    assert (state.ending, state.is_frozen) == ("finished", True)
    assert state.fitted_events < 12_000
    assert_same(tmp_path / "out", lab.expected)
    assert not any(
        "inside an event" in str(s.reduction.warnings) for s in writer.states if s.reduction
    )
    assert "refresh" not in (tmp_path / "out" / "report.html").read_text("utf-8")
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (result["present"], result["watch"]["events"]) == (["alpha-Be"], 12_000)
    rate_per_s = 12_000 / state.reduction.live_time_s
    assert state.rates.events_per_s == pytest.approx(rate_per_s, rel=0.1)


@pytest.mark.parametrize("closed_after_s", [0, math.inf])
def test_channels_and_parts_that_grow_side_by_side(
    two_channels, bank, tmp_path, assert_same, monkeypatch, closed_after_s
):
    monkeypatch.setattr(watch_reduction, "_CLOSED_AFTER_S", closed_after_s)
    # Each search for pairs also writes the unfinished parts, which would hide what closing does.
    monkeypatch.setattr(type(two_channels.detector), "may_have_pairs", False)
    handed_over, move = [], watch_reduction.move_part
    monkeypatch.setattr(watch_reduction, "move_part", lambda *a: handed_over.append(move(*a)))
    writer = Writer(two_channels.run, tmp_path / "run", steps=8)
    state = watch(two_channels, bank, writer, output=tmp_path / "out", keep_going=True)
    assert state.ending == "idle"
    assert_same(tmp_path / "out", two_channels.expected)
    assert len(handed_over) == (11 if closed_after_s else 13)
    assert writer.states[-1].reduction.lost == state.reduction.lost


def test_coincidences_are_found_while_the_run_grows(lab, bank, tmp_path, monkeypatch):
    monkeypatch.setattr(watch_reduction, "_PAIRING_SHARE", math.inf)
    setup = Path(__file__).parents[2] / "examples" / "start-stop.toml"
    settings = {"detector": setup, "waveforms": False, "only_coincidences": True, "events": 8000}
    run = neutronid.simulate("Am-Be", output=tmp_path / "whole", **settings).path
    writer = Writer(run, tmp_path / "run", steps=3)
    # With no energy scale there is no verdict, and the events are written all the same.
    with pytest.raises(InputError, match="cannot be fitted"):
        watch(lab, bank, writer, detector=setup, keep_going=True, output=tmp_path / "out")
    expected = neutronid.reduce(run, detector=setup, output=tmp_path / "expected")
    found = [s.reduction.coincidences.found for s in writer.states if s.reduction]
    assert 0 < found[0] < found[-1] == expected.coincidences.found
    ours, theirs = (
        pq.read_table(tmp_path / d / "coincidences.parquet") for d in ("out", "expected")
    )
    assert ours.equals(theirs)


def test_coincidences_follow_each_new_fit_at_once(lab, bank, tmp_path, monkeypatch):
    monkeypatch.setattr(watch_reduction, "_PAIRING_SHARE", 1e-9)
    setup = Path(__file__).parents[2] / "examples" / "start-stop.toml"
    settings = {"detector": setup, "waveforms": False, "only_coincidences": True, "events": 8000}
    run = neutronid.simulate("Am-Be", output=tmp_path / "whole", **settings).path
    writer = Writer(run, tmp_path / "run", steps=6)
    with pytest.raises(InputError, match="cannot be fitted"):
        watch(lab, bank, writer, detector=setup, keep_going=True)
    shown = [state for state in writer.states if state.reduction]
    assert shown[-1].fits > 1
    assert all(state.reduction.events >= state.fitted_events for state in shown)


def test_it_stops_when_sure_and_says_what_could_hide(lab, bank, tmp_path):
    writer, pages = Writer(lab.run, tmp_path / "run", steps=300), []

    def note_the_page(state):
        writer(state)
        pages.extend(path.read_text("utf-8") for path in state.written)

    options = {"on_update": note_the_page, "confidence": 0.995, "output": tmp_path / "out"}
    options["ignore"] = "gamma"  # Or it is sure at its first look, and makes no forecast.
    state = watch(
        lab, bank, writer, detector=None, calibration={"Na-22": lab.check}, idle_s=10, **options
    )
    assert (state.ending, state.identification.present) == ("confident", ("alpha-Be",))
    assert state.identification.sources[0].probability >= 0.995
    assert 128 <= state.reduction.neutrons < 3000
    assert state.fits > 1
    assert [source.name for source in state.hiding] == ["fission", "monoenergetic"]
    assert neutronid.reduce(tmp_path / "out" / "events.parquet").events == state.reduction.events
    assert 'http-equiv="refresh"' in pages[0]
    assert "Could still be hiding" in (tmp_path / "out" / "report.html").read_text("utf-8")
    # The estimates, made on the way, of when it would stop.
    ends_s = [s.reduction.live_time_s + s.time_needed_s for s in writer.states if s.time_needed_s]
    assert 1 / 3 < ends_s[-1] / state.reduction.live_time_s < 3
    console = Console(file=io.StringIO(), width=80)
    console.print(screen(writer.states[-1]))
    assert all(part in console.file.getvalue() for part in ("PSD, channel 0", "neutrons/s", "##"))


def test_the_note_of_an_earlier_run_does_not_end_it(lab, bank, tmp_path, monkeypatch):
    monkeypatch.setattr("neutronid.watching.loop._PATIENCE_S", 0)
    writer, polls = Writer(lab.run, tmp_path / "run", steps=2), itertools.count()

    def pause_half_way(state):
        if next(polls) in (0, 5):
            (writer.folder / "run.info").write_text("" if writer.states else earlier)
            writer(state)

    earlier = (lab.check / "run.info").read_text().replace("time.real=00", "time.real=01")
    earlier = earlier.replace("time.stop=2000/01/01 00", "time.stop=2000/01/01 01")
    state = watch(lab, bank, writer, on_update=pause_half_way, keep_going=True, idle_s=60)
    assert (state.ending, state.reduction.events) == ("finished", 12_000)


def test_gammas_alone_never_stop_it(lab, bank, tmp_path):
    state = watch(lab, bank, Writer(lab.check, tmp_path / "run", steps=3))
    assert (state.ending, state.identification.verdict) == ("finished", "no_neutrons")


def test_an_interrupt_ends_it_with_the_result_so_far(lab, bank, tmp_path):
    writer = Writer(lab.run, tmp_path / "run", steps=6)

    def interrupt(state):
        writer(state)
        if state.identification:
            raise KeyboardInterrupt

    state = watch(lab, bank, writer, on_update=interrupt, keep_going=True, output=tmp_path / "out")
    assert state.ending == "interrupted"
    assert 0 < neutronid.reduce(tmp_path / "out").events == state.reduction.events < 12_000


def test_a_run_that_starts_again_is_not_mixed_in(lab, bank, tmp_path):
    writer = Writer(lab.run, tmp_path / "run", steps=2)

    def start_again(state):
        writer(state)
        if state.reduction:
            shutil.copy(next(lab.check.rglob("*.BIN")), tmp_path / "run" / "RAW")

    with pytest.raises(InputError, match="started again"):
        watch(lab, bank, writer, on_update=start_again, keep_going=True, output=tmp_path / "out")
    assert "Stopped by an error" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_a_background_in_the_output_folder_is_kept(lab, bank, tmp_path):
    lab.reduce(tmp_path, lab.check)
    settings = {"detector": lab.detector, "bank": bank, "background": tmp_path, **QUICK}
    with pytest.raises(InputError, match="is an input"):
        neutronid.watch(lab.run, output=tmp_path, **settings)
    assert neutronid.watch(lab.run, **settings).identification.present == ("alpha-Be",)


def test_a_run_is_not_its_own_background(lab, bank):
    with pytest.raises(InputError, match="is the run itself"):
        neutronid.watch(lab.run, detector=lab.detector, bank=bank, background=lab.run, **QUICK)


def test_the_command_prints_json_alone(command, lab, bank):
    outcome = command("watch", lab.run, "--detector", lab.detector, "--bank", bank, "--json")
    (verdict,) = map(json.loads, outcome.out.splitlines())
    assert (outcome.status, verdict["watch"]["ending"]) == (0, "confident")
    assert verdict["watch"]["confidence"] == 0.995


@pytest.mark.parametrize(
    ("name", "options", "error", "cause"),
    [
        ("absent", {}, InputError, "No such file"),
        ("expected", {}, InputError, "not a run that grows"),
        ("run", {"confidence": 99.5}, InputError, "`confidence`"),
        ("run", {"events": (0, 5)}, InputError, "`events` is for a finished run"),
        ("run", {"background": "absent"}, InputError, "absent: No such file"),
        ("run", {"bank": ()}, MissingFactError, "`scintillator`"),
        ("run", {"detector": None}, MissingFactError, "energy scale"),
    ],
)
def test_refusals(lab, bank, name, options, error, cause):
    with pytest.raises(error, match=cause):
        neutronid.watch(
            lab.run.parent / name, **{"detector": lab.detector, "bank": bank, **QUICK, **options}
        )


@pytest.mark.parametrize(
    "kind",
    [
        "CoMPASS 2 BIN",
        "CoMPASS CSV",
        "CoMPASS CSV, list",
        "WaveDump binary",
        "WaveDump binary, bare",
        "WaveDump text",
        "WaveDump text, bare",
    ],
)
def test_a_growing_file_reads_as_the_whole_one(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 512)
    path, options = write_sample(kind, tmp_path, make_truth(120, mean_interval_s=3))
    content, whole = path.read_bytes(), read_all(open_input(path, options))
    growth, seen = Growth(), 0
    for size in [*sorted(np.random.default_rng(0).integers(2000, len(content), 40)), len(content)]:
        path.write_bytes(content[:size])
        with growth.opening():
            run = open_input(path, options)
        assert not run.warnings
        assert size / len(content) * 120 - 3 < run.events >= seen
        (segment,) = run.segments
        new, seen = segment.read(max(seen - 1, 0), run.events), run.events
        for name in "samples", "time_ps", "psd":
            if (values := getattr(new, name, None)) is not None:
                assert np.array_equal(values, getattr(whole, name)[new.event_index])
    assert seen == 120


def test_looks_come_as_the_counts_grow_by_a_factor():
    assert [next_look(count) for count in (0, 128, 180, 181, 1100)] == [128, 181, 181, 256, 1448]
    assert next_look(1e9) / 1e9 < math.sqrt(2)


@pytest.mark.parametrize(
    ("name", "rival", "stops"),
    [
        ("D-D", "monoenergetic", True),
        ("D-D", "fission", False),
        ("fission", "monoenergetic", False),
    ],
)
def test_only_a_generator_need_not_outlast_a_line(name, rival, stops):
    chances = {name: 0.97, rival: 0.029}
    sources = [SimpleNamespace(name=each, probability=p) for each, p in chances.items()]
    result = SimpleNamespace(verdict="identified", one_of=(), present=(name,), sources=sources)
    assert is_confident(result, 0.995) == stops


def test_a_likely_second_source_keeps_it_going(lab, bank):
    result = neutronid.identify(lab.expected / "recoil.csv", bank=bank, cross_checks=False)
    first, second, *_ = result.sources
    assert is_confident(result, 0.995)
    assert not is_confident(
        replace(result, sources=(first, replace(second, probability=0.8))), 0.995
    )
    assert not is_confident(
        replace(result, sources=(replace(first, probability=0.99), second)), 0.995
    )
