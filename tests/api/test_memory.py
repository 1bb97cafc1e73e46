"""What one of many runs needed is freed before the next."""

import gc
import weakref

import pytest

import neutronid
from neutronid.api import identify as api
from neutronid.inference.submodels.cases import ModelSpace


@pytest.fixture
def rare_collections():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("rare_collections")
def test_no_fit_outlives_its_run(lab, bank):
    spaces = []

    def count_spaces(_):
        spaces.append(sum(type(each) is ModelSpace for each in gc.get_objects()))

    paths = [lab.expected / "recoil.csv"] * 3
    outcomes = neutronid.identify_each(paths, bank=bank, on_each=count_spaces)
    assert spaces[2] <= spaces[0]
    assert [bool(result.posterior) for result in outcomes.results] == [True] * 3


def test_the_command_keeps_no_samples(command, lab, bank, monkeypatch):
    samples, alive, real = [], [], api.identify_each.for_command

    def watched(paths, on_each, **options):
        def note(run):
            alive.append(sum(each() is not None for each in samples))
            samples.append(weakref.ref(next(iter(run.result.posterior.values()))))

        return real(paths, on_each=note, **options)

    monkeypatch.setattr(api.identify_each, "for_command", watched)
    outcome = command("identify", *[lab.expected / "recoil.csv"] * 4, "--bank", bank)
    assert outcome.out.count("Be(α,n)") == 4
    assert max(alive) <= 1


def test_a_kept_error_holds_no_frames(bank, tmp_path):
    (error,) = neutronid.identify_each([tmp_path / "absent"], bank=bank).errors
    assert error.__traceback__ is error.__cause__ is error.__context__ is None
