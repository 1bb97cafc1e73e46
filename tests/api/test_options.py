"""Each option is declared once, and keywords, commands, checks and messages follow from that."""

import inspect
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import neutronid
from neutronid.api.keywords import takes
from neutronid.api.spelling import in_python
from neutronid.cli.options import with_options
from neutronid.core.options.declaration import Range, option
from neutronid.core.options.fit import FitOptions
from neutronid.core.options.run import RunOptions


@dataclass(frozen=True, kw_only=True)
class WithWall(FitOptions):
    wall_cm: float = option(
        "From the wall.", within=Range(1, 900), not_for=("exact model",), default=100.0
    )
    layer: Sequence[str] = option("A material.", "NAME", repeatable=True, default=())


@takes(WithWall)
def to_wall(given):
    """Return the new options."""
    return given.wall_cm, given.layer


def test_a_new_option_costs_one_declaration_and_its_use():
    assert to_wall() == to_wall(wall_cm=None) == (100, ())
    assert to_wall(wall_cm=np.float32(30), layer="lead") == (30, ("lead",))
    assert inspect.signature(to_wall).parameters["wall_cm"].default == 100
    assert "wall_cm\n    From the wall." in to_wall.__doc__
    assert WithWall(wall_cm=30).stated() == {"wall_cm": 30}
    with pytest.raises(neutronid.InputError, match="must be from 1 to 900, not 0"):
        to_wall(wall_cm=0)
    with pytest.raises(neutronid.InputError, match="does not apply to a model"):
        to_wall(wall_cm=30, model="paper")

    app, seen = typer.Typer(), []
    app.command()(with_options(WithWall, lambda keywords: seen.append(to_wall(**keywords))))
    CliRunner().invoke(app, ["--wall-cm", "30", "--layer", "lead", "--layer", "iron"])
    assert seen == [(30, ("lead", "iron"))]
    assert "From the wall." in CliRunner().invoke(app, ["--help"]).output


@pytest.fixture
def spectrum(tmp_path):
    edges = np.linspace(0.5, 6.5, 61)
    table = np.column_stack([edges[:-1], edges[1:], np.round(3000 * np.exp(-edges[1:]))])
    path = tmp_path / "run.csv"
    np.savetxt(path, table, "%g", ",", header="low_mevee,high_mevee,counts", comments="")
    neutronid.bank_add(tmp_path / "bank.json", path, name="Cf-252")
    return path


@pytest.mark.parametrize(
    ("words", "keywords", "cause"),
    [
        ("--gates-ns -12 16 300", {"gates_ns": (-12, 16, 300)}, "is a spectrum, and {} needs"),
        ("--polarity positive", {"polarity": "positive"}, "is a spectrum, and {} needs"),
        (
            "--gain-tolerance 0 --model paper",
            {"gain_tolerance": 0, "model": "paper"},
            "{} does not",
        ),
        ("--max-sources 0", {"max_sources": 0}, "{} must be at least 1"),
        ("--distance-cm nan", {"distance_cm": np.nan}, "{} must be a positive number"),
        ("--engine slow", {"engine": "slow"}, "{} takes fast or nested"),
        ("--convert counts=0", {"conversions": {"counts": 0}}, "{} needs a scale"),
    ],
)
def test_a_refusal_is_in_the_callers_spelling(spectrum, command, words, keywords, cause):
    outcome = command("identify", spectrum, *words.split())
    assert outcome.status == 2
    assert cause.format(words.split()[0]) in outcome.err
    with pytest.raises(neutronid.InputError, match=cause.format(f"`{next(iter(keywords))}`")):
        neutronid.identify(spectrum, **keywords)


def test_a_result_is_in_the_callers_spelling_and_its_files_are_the_same(spectrum, command):
    folder = spectrum.parent
    (folder / "raw.csv").write_text("charge,psd\n" + "100,0.2\n200,0.3\n" * 20)
    assert "--calibration NUCLIDE=PATH" in command("inspect", folder / "raw.csv", "--json").out
    assert "calibration={'NUCLIDE': PATH}" in " ".join(neutronid.inspect(folder / "raw.csv").needs)

    bank, seen = folder / "bank.json", []
    result = neutronid.identify(spectrum, bank=bank, distance_cm=50, output=folder / "python")
    command("identify", spectrum, "--bank", bank, "--distance-cm", 50, "-o", folder / "shell")
    stored = (folder / "python/result.json").read_text()
    undated = partial(re.sub, r'"analysed_at": "[^"]+"', "")
    assert undated(stored) == undated((folder / "shell/result.json").read_text())
    assert " --" in stored and " --" not in json.dumps(result.to_dict())
    neutronid.identify_each([spectrum], bank=bank, channel=0, on_each=seen.append)
    assert "`channel` needs events" in str(seen[0].error)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("give --column psd=ratio.", "give columns={'psd': 'ratio'}."),
        ("--column flags= leaves it out", "columns={'flags': ''} leaves it out"),
        ("use --time-s 0.000:12.500.", "use time_s=(0.000, 12.500)."),
        ("another -o, or --no-waveforms", "another `output`, or waveforms=False"),
        ("--shield lead:5 or --count-rate", "`shield` lead:5 or `count_rate_per_s`"),
        ("run--bank.csv, --bank.csv, two-o and --json", None),
    ],
)
def test_only_options_are_respelt(message, expected):
    assert in_python(message) == (expected or message)


def test_numpy_values_serve_for_any_option(spectrum):
    given = {
        "band_mevee": np.array([1, 5]),
        "max_sources": np.int64(1),
        "distance_cm": np.float32(50),
        "cross_checks": np.False_,
        "model": np.str_("paper"),
        "conversions": {"counts": np.array([1.0, 0.0])},
    }
    result = neutronid.identify(spectrum, bank=spectrum.parent / "bank.json", **given)
    stored = json.loads(json.dumps(result.to_dict()))
    assert stored["settings"]["band_mevee"] == [1, 5] and stored["inputs"]["distance_cm"] == 50
    options = RunOptions(channel=np.arange(2), events=np.array([0, 1e3]))
    assert json.dumps(options.stated()) == '{"channel": [0, 1], "events": [0, 1000]}'


def test_a_run_is_recorded_alike_however_its_check_sources_are_given():
    one = RunOptions(calibration={"Na-22": "na22/"}, sample_ns=4).stated()
    other = RunOptions(calibration=[("Na-22", "na22")], sample_ns=4.0).stated()
    assert json.dumps(one) == json.dumps(other)


def test_settings_name_a_model_and_leave_out_observables():
    model = SimpleNamespace(name="mine", is_exact=True)
    settings = FitOptions(model=model, observables=[object()]).settings()
    assert settings["model"] == "mine" and "observables" not in settings
    with pytest.raises(neutronid.InputError, match="--shape-tolerance does not apply"):
        FitOptions(model=model, shape_tolerance=0.1)
