"""The summary of many runs, and the page that links their reports."""

import csv
import html
import json
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

import neutronid
from neutronid.core.outcomes import Outcome
from neutronid.formats.stored.summary import write_summary
from neutronid.report.summary import summary_columns, summary_row

ODD = "=<b>a #1 %20&"
OF_0_1_0 = "path verdict present probability one_of counts warnings folder error"


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two shielded runs, one of them with an odd name, after one that is missing."""
    folder = tmp_path_factory.mktemp("many")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")
        for name, source in (ODD, "Am-Be"), ("second", "D-T"):
            neutronid.simulate(
                source, output=name, events=20_000, shield="polyethylene:10", waveforms=False
            )
        neutronid.identify_each(
            ["absent", ODD, "second"],
            calibration={"Na-22": neutronid.simulate("Na-22", waveforms=False)},
            scintillator="EJ-309",
            distance_cm=50,
            declared="Am-Be",
            item="</style>@drum",
            operator="+K. Ito",
            output="out",
            keep_details=False,
        )
    return folder / "out"


def test_a_row_has_what_the_result_has(folder):
    failed, *rows = rows_of(folder / "summary.csv")
    assert list(failed)[:9] == OF_0_1_0.split()
    assert failed["error"].startswith("absent") and failed["verdict"] == ""
    assert (rows[0]["path"], rows[0]["operator"]) == (f"'{ODD}", "'+K. Ito")
    assert rows[1]["declaration"] == "inconsistent"
    for row, name in zip(rows, ("alpha-Be", "D-T"), strict=True):
        result = json.loads((folder / row["folder"] / "result.json").read_text("utf-8"))
        sources, record = {each["name"]: each for each in result["sources"]}, result["record"]
        source, live_time_s = sources[name], result["reductions"][0]["live_time_s"]
        layer = result["shield"]["materials"][0]
        expected = {
            "run_start": record["inputs"][0]["dates"]["start"],
            "run_stop": record["inputs"][0]["dates"]["stop"],
            "analysed_at": record["analysed_at"],
            "live_time_s": live_time_s,
            "count_rate_per_s": float(row["counts"]) / live_time_s,
            "shield_probability": result["shield"]["probability"],
            "shield_material": layer["name"],
            "shield_cm": layer["thickness_cm"],
            "shield_high_cm": layer["thickness_interval_cm"][1],
            f"{name}_share": source["share"],
            f"{name}_share_low": source["share_interval"][0],
            f"{name}_rate_per_s": source["rate_per_s"],
            f"{name}_rate_high_per_s": source["rate_interval_per_s"][1],
            "D-D_share_upper": sources["D-D"]["share_upper"],
            "D-D_rate_upper_per_s": sources["D-D"]["rate_upper_per_s"],
        }
        assert {key: row[key] for key in expected} == {k: str(v) for k, v in expected.items()}


def test_the_index_links_each_report_and_names_stay_text(folder):
    page = (folder / "index.html").read_text("utf-8")
    links = [urlsplit(html.unescape(link)) for link in re.findall(r'<a href="([^"]*)"', page)]
    reports = [folder / unquote(link.path) for link in links]
    assert reports == [folder / name / "report.html" for name in (f"2-{ODD}", "3-second")]
    assert "Be(α,n)" in page and "1 inconsistent with the declaration; 1 with an error" in page
    for text in page, reports[0].read_text("utf-8"):
        assert "=&lt;b&gt;a" in text and "&lt;/style&gt;@drum" in text
        assert "<b>" not in text and text.count("</style>") == 1


def written(result):
    return Outcome(Path("run"), replace(result, written=(Path("1-run/report.html"),)))


def test_a_sources_name_is_text_in_the_header(make_verdict, tmp_path):
    rows = [summary_row(written(make_verdict(name))) for name in ("=1+1", "fission")]
    write_summary(tmp_path / "summary.csv", summary_columns("identify", rows), rows)
    first, second = rows_of(tmp_path / "summary.csv")
    assert (first["'=1+1_share"], first["fission_share"], second["fission_share"]) == (
        "0.5",
        "",
        "0.5",
    )


@pytest.mark.parametrize("verdict", ["no_fit", "no_neutrons"])
def test_no_share_or_rate_is_listed_without_a_finding(make_verdict, verdict):
    row = summary_row(written(replace(make_verdict(), verdict=verdict, present=())))
    assert row["fission_probability"] is row["fission_share"] is row["fission_rate_per_s"] is None


def test_reductions_have_an_index_only_with_reports(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("neutronid.report.figures.style.image_uri", lambda *_: "")
    runs = [folder.parent / "second"]
    neutronid.reduce_each(runs, output=tmp_path, report=True)
    assert 'href="./1-second/report.html"' in (tmp_path / "index.html").read_text("utf-8")
    (result,) = neutronid.reduce_each(runs, output=tmp_path).results
    assert not (tmp_path / "index.html").exists()
    (row,) = rows_of(tmp_path / "summary.csv")
    assert float(row["count_rate_per_s"]) == result.neutrons / result.live_time_s
