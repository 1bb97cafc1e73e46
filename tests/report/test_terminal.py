import io
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from rich.console import Console

from neutronid.core.outcomes import Outcome, Outcomes
from neutronid.inference.result import ShieldLayer, ShieldResult, SourceResult
from neutronid.report import terminal
from neutronid.report.sections.outcomes import verdicts_table


def printed(show, result):
    console = Console(file=io.StringIO(), width=80)
    show(console, result)
    return console.file.getvalue()


def show_summary(console, results):
    runs = tuple(Outcome(Path(result.name), result) for result in results)
    terminal.show_blocks(console, [verdicts_table(Outcomes(runs))])


@pytest.mark.parametrize(
    ("verdict", "one_of", "first_line", "names_sources"),
    [
        ("ambiguous", (("D-D", "D-T"),), "Neutrons, but no name is sure: one of D-D, D-T", True),
        ("no_neutrons", (), "No neutrons found", False),
        ("no_fit", (), "No candidate fits", False),
    ],
)
def test_the_verdict_is_the_first_line(make_verdict, verdict, one_of, first_line, names_sources):
    result = replace(make_verdict(), verdict=verdict, present=(), one_of=one_of, next_step="Wait.")
    text = printed(terminal.show_identification, result)
    assert text.splitlines()[0] == first_line
    assert "What next: Wait." in text
    assert ("99.9 %" in text) == names_sources


def test_markup_and_control_codes_in_names_do_nothing(make_verdict):
    result = make_verdict("[/red]:smile:\x1b[2J")
    for text in (
        printed(terminal.show_identification, result),
        printed(show_summary, [result]),
    ):
        assert "[/red]:smile:" in text
        assert "\x1b" not in text


@pytest.mark.parametrize("verdict", ["ambiguous", "no_neutrons"])
def test_a_source_that_is_not_claimed_has_a_limit_and_no_rate(make_verdict, verdict):
    result = make_verdict()
    sources = tuple(replace(source, rate_upper_per_s=420.0) for source in result.sources)
    result = replace(result, verdict=verdict, present=(), sources=sources)
    text = printed(terminal.show_identification, result)
    assert text.count("< 420") == len(sources)
    assert "1.70e6" not in text


def test_many_runs_have_a_row_each(make_verdict):
    results = [replace(make_verdict(), name=f"r{number}") for number in range(3)]
    rows = [line.split() for line in printed(show_summary, results).splitlines()[2:5]]
    assert [row[:2] for row in rows] == [[f"r{number}", "Identified:"] for number in range(3)]


def test_a_reduction_tells_its_counts_and_files(run):
    text = printed(terminal.show_reduction, replace(run, written=(Path("recoil.csv"),)))
    assert text.startswith("10,000 neutrons in 40,000 events")
    assert "recoil.csv" in text


def test_printing_does_not_wait_for_matplotlib():
    modules = "import sys, neutronid.report.terminal, neutronid.report.views; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", modules], capture_output=True, check=True).stdout
    assert not {b"matplotlib", b"jinja2", b"scipy"} & set(loaded.split())


def test_a_probable_source_and_the_shield_are_shown_with_their_intervals(make_verdict):
    line = SourceResult(
        name="monoenergetic",
        probability=0.8,
        share=0.4,
        share_upper=0.62,
        share_interval=(0.38, 0.62),
        energy_mev=4.31,
    )
    materials = ShieldLayer("water", 0.7, 11.0, (8.0, 13.5)), ShieldLayer("iron", 0.01, 2, (1, 3))
    result = replace(make_verdict(), verdict="ambiguous", present=(), one_of=(), sources=(line,))
    text = printed(
        terminal.show_identification, replace(result, shield=ShieldResult(0.9, materials))
    )
    assert text.splitlines()[0].endswith("(monoenergetic at 4.3 MeV probable)")
    assert all(part in text for part in ("50.0 %", "38 to 62 %", "water", "8.0 to 13.5"))
    assert "iron" not in text
