"""Tables as people save them."""

import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neutronid.core.errors import InputError, MissingFactError
from neutronid.core.options.read import ReadOptions
from neutronid.formats.opening import open_input
from neutronid.formats.text.tables import open_table

HEADER, BODY = "low_mevee,high_mevee,counts\n", "0.5,0.75,12345\n0.75,1,67\n1,1.25,0\n"
CLEAN = f"# live_time_s: 600.5\n{HEADER}{BODY}"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
IN_KEV = "# live_time_s: 600.5\n{}\n500,750,12345\n750,1000,67\n1000,1250,0\n"
SAVED = {
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("12345", "12.345"),
    "thousands spaces": EUROPEAN.replace("12345", "12\N{NO-BREAK SPACE}345"),
    "thousands commas": CLEAN.replace("12345", '"12,345"'),
    "quoted decimal commas": "\n".join(f'"{r}"'.replace(";", '","') for r in EUROPEAN.splitlines()),
    "exponents": EUROPEAN.replace("12345", "1.2345E+04"),
    "Windows": "\N{ZERO WIDTH NO-BREAK SPACE}" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "padded by a spreadsheet": CLEAN.replace("\n", ",,\n") + ",,,,\n",
    "title rows": "Run 12, 3 May 2024\n\nOperator,Kim\nCell (mm),51,51\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n"),
    "total row": CLEAN + "Total,,12412\n",
    "live time as a row": f"Live time (s),600.5\n{HEADER}{BODY}",
    "live time with a unit": f"# Live time = 600500 ms\n{HEADER}{BODY}",
    "keVee": IN_KEV.format("Low (keVee),High (keVee),Counts"),
    "units row": IN_KEV.format("low,high,counts\n[keVee],[keVee],-"),
    "names as a remark": CLEAN.replace("low", "# low"),
    "falling": CLEAN.replace(BODY, "".join(reversed(BODY.splitlines(keepends=True)))),
    "index column": "# live_time_s: 600.5\n," + HEADER + "7," + BODY.replace("\n", "\n7,", 2),
    "lower edges": "# live_time_s: 600.5\nL_lo_MeVee,counts\n0.5,12345\n0.75,67\n1,0",
    "centres": "# live_time_s: 600.5\ncentre_mevee,counts\n0.625,12345\n0.875,67\n1.125,0",
}


def opened(folder, text, encoding="utf-8", **options):
    (folder / "s.csv").write_bytes(text.encode(encoding))
    return open_input(folder / "s.csv", ReadOptions(**options))


@pytest.mark.parametrize("form", SAVED)
def test_the_same_spectrum_however_it_was_saved(tmp_path, form):
    spectrum = opened(tmp_path, SAVED[form], neutrons_only=form in ("lower edges", "centres"))
    assert spectrum.edges.tolist() == [0.5, 0.75, 1, 1.25]
    assert spectrum.counts.tolist() == [12345, 67, 0]
    assert (spectrum.kind, spectrum.live_time_s) == ("recoil", 600.5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("67", "6x", "line 4: '6x' under 'counts' is not a number"),
        ("0.5,0.75,12345", "?,?,12345", "line 3"),
        ("0.5,0.75,12345", "0,5,0,75,12345", "line 3: 5 fields"),
        ("67", "", "counts is missing in the bin from 0.75 to 1"),
        ("67", "-1", "counts is -1"),
        ("0.75,1,67\n", "", "ends at 0.75 and the next starts at 1"),
        ("600.5", "-3", "live time is -3"),
        ("600.5", "ten minutes", "live time"),
        ("high_mevee", "counts", "could each be counts|more than one"),
        ("# live", "# format_version: 2\n# live", "format version 2"),
        (BODY, "", "no rows"),
    ],
)
def test_faults_are_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, CLEAN.replace(old, new))


def test_what_can_be_read_two_ways_is_not_guessed(tmp_path):
    with pytest.raises(InputError, match="decimal mark or a thousands separator"):
        opened(tmp_path, "low_kevee;high_kevee;counts\n500;600;1.234\n600;700;12\n")
    with pytest.raises(MissingFactError, match="centre_mevee"):
        opened(tmp_path, "light_mevee,counts\n0.5,10\n0.6,12\n")
    with pytest.raises(InputError, match="UTF-8"):
        opened(tmp_path, CLEAN, "utf-16")


def test_counts_by_channel_are_not_yet_a_neutron_spectrum(tmp_path):
    with pytest.raises(MissingFactError, match=r"--convert.*--neutrons-only"):
        opened(tmp_path, "Channel,Counts\n1,10\n2,12\n")


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    separator=st.sampled_from(",;\t "),
    comma=st.booleans(),
    end=st.sampled_from(["\n", "\r\n"]),
    rows=st.sampled_from([3, 3000]),
    blank=st.sampled_from([None, "", "  ", "# note", "separators"]),
    packed=st.booleans(),
)
def test_small_and_large_tables_agree(tmp_path_factory, separator, comma, end, rows, blank, packed):
    values = np.random.default_rng(rows).normal(0, 50, (rows, 2)).round(5)
    lines = [separator.join(map(str, row)) for row in [("a", "b"), *values.tolist()]]
    if blank is not None:
        lines.insert(rows, blank.replace("separators", separator))
    text = end.join(lines)
    content = (text.replace(".", ",") if comma and separator in ";\t" else text).encode()
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_bytes(gzip.compress(content) if packed else content)
    read = open_table(path).read(["b", "a"])
    assert np.array_equal(np.column_stack([read["a"], read["b"]]), values)


def test_a_fault_deep_in_a_large_table_has_its_line(tmp_path):
    with pytest.raises(InputError, match="line 450002: 'oops'"):
        opened(tmp_path, "light_mevee,psd\n" + "1.25,0.125\n" * 450_000 + "1.0,oops\n")
