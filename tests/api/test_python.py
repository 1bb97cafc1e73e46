"""Python does all that the commands do, and its results show themselves."""

import inspect
import io
import typing

import pytest
import typer
from matplotlib.figure import Figure

import neutronid
from neutronid.cli.app import build_app
from neutronid.core.drawing import Drawable

RENAMED = {"paths": "path", "runs": "calibration"}
GIVING_ARRAYS = {"psd_features", "read_waveforms"}
OF_THE_TERMINAL = {"as_json", "combine"}
FUNCTIONS = [name for name in neutronid.__all__ if hasattr(getattr(neutronid, name), "for_command")]


def commands(group, words=()):
    for name, found in group.commands.items():
        if hasattr(found, "commands"):
            yield from commands(found, (*words, name))
        else:
            yield pytest.param((*words, name), found, id=" ".join((*words, name)))


each_command = pytest.mark.parametrize(
    ("words", "found"), list(commands(typer.main.get_command(build_app())))
)


@each_command
def test_every_option_is_a_keyword(words, found):
    options = {RENAMED.get(each.name, each.name) for each in found.params} - OF_THE_TERMINAL
    assert options <= inspect.signature(getattr(neutronid, "_".join(words))).parameters.keys()


@each_command
def test_a_command_hands_on_every_option(words, found, command, monkeypatch):
    function = getattr(neutronid, "_".join(words))
    texts = {"NUCLIDE=PATH": "Na-22=x", "A:B": "1:2", "N,N": "1"}

    def record(**keywords):
        handed.update(inspect.signature(function).bind(**keywords).arguments)
        raise neutronid.NeutronidError("recorded")

    handed, given = {}, []
    monkeypatch.setattr(function, "for_command", record)
    for each in found.params:
        text = texts.get(each.metavar, "x=1" if "=" in (each.metavar or "") else "1")
        given += [each.opts[0]] * each.opts[0].startswith("-")
        given += [] if getattr(each, "is_flag", False) else [text] * max(each.nargs, 1)
    assert "recorded" in command(*words, *given).err
    options = {RENAMED.get(each.name, each.name) for each in found.params} - OF_THE_TERMINAL
    assert options <= handed.keys()


@each_command
def test_help_shows_no_python_types(words, found, command):
    outcome = command(*words, "--help")
    assert "--overwrite" in outcome.out or "--replace" in outcome.out
    assert "<" not in outcome.out


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_unknown_keyword_is_named_with_its_function(name):
    with pytest.raises(TypeError, match=rf"^{name}\(\) got an unexpected keyword argument 'odd'"):
        getattr(neutronid, name)("run", odd=1)


def test_a_near_miss_is_suggested():
    with pytest.raises(TypeError, match="Did you mean 'columns'"):
        neutronid.reduce("run", column={"psd": "ratio"})


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if name not in GIVING_ARRAYS])
def test_every_result_can_show_itself(name):
    from neutronid.report.views import view_of

    kind = inspect.signature(getattr(neutronid, name)).return_annotation
    kind = typing.get_origin(kind) or kind
    assert issubclass(kind, Drawable)
    assert kind in view_of.registry
    assert kind.__repr__ is Drawable.__repr__


def test_simulated_and_many_runs_print_and_plot(tmp_path):
    made = neutronid.simulate("Cf-252", output=tmp_path / "run", events=6000, waveforms=False)
    paths = [made.path, tmp_path / "absent"]
    scale = {"calibration": {"Na-22": tmp_path / "na22"}}
    neutronid.simulate("Na-22", output=tmp_path / "na22", events=1e4, waveforms=False)
    reduced = neutronid.reduce_each(paths, events=(0, 5e3), **scale)
    verdicts = neutronid.identify_each(paths, scintillator="EJ-309", **scale)
    assert repr(reduced) == repr(verdicts) == "<Outcomes 2 runs, 1 with an error>"
    assert reduced.results[0].events == 5000
    figure = Figure(figsize=(12, 4), dpi=60, layout="constrained")
    for result, ax in zip((made, reduced, verdicts), figure.subplots(1, 3), strict=True):
        assert result.plot(ax) is ax
        assert ax.has_data()
        assert "<img" in result._repr_html_()
    figure.savefig(io.BytesIO(), format="png")
