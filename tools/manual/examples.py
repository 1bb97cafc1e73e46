"""Runs the commands that the manual shows.

On a page, each line of a fenced ``sh`` block is run, and a fenced ``toml`` block whose first line
is ``# NAME.toml`` is first saved under that name. Indented blocks are not run. A ``text`` block
after ``<!-- output -->`` shows what the last command printed. With ``<!-- output: A, B -->`` it
shows the first paragraph, and those that start with A or B. ``only A`` leaves out the first.
"""

import io
import os
import re
import shlex
import shutil
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from glob import glob
from pathlib import Path
from unittest.mock import patch

from neutronid.cli.app import main

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
TUTORIAL = DOCS / "tutorial.md"
HOW_TOS = sorted((DOCS / "how-to").glob("*.md"))
"""Each of these goes on in the folder that the tutorial has left."""

_BLOCK = re.compile(
    r"^(?:<!-- output:?(?P<wanted>.*) -->\n)?```(?P<language>\w+)\n(?P<code>(?s:.*?))^```",
    re.MULTILINE,
)
_COLUMNS = 96


def run(line):
    """Run one line of the manual in the current folder, and return what it printed."""
    program, *words = shlex.split(line)
    if program != "neutronid":
        raise ValueError(f"only neutronid's own commands can be run: {line}")
    words = [name for word in words for name in (sorted(glob(word)) if "*" in word else [word])]
    out, err = io.StringIO(), io.StringIO()
    with (
        patch("sys.argv", [program, *words]),
        patch.dict(os.environ, COLUMNS=str(_COLUMNS)),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"{line}\n{err.getvalue()}") from None
    return out.getvalue()


def with_fresh_output(page):
    """Run a page's examples in the current folder, and return its text with their output."""
    shutil.copytree(ROOT / "examples", "examples", dirs_exist_ok=True)
    printed = ""

    def follow(block):
        nonlocal printed
        code = block["code"]
        if block["language"] == "sh":
            for line in code.replace("\\\n", "").splitlines():
                printed = run(line)
        elif name := re.match(r"# (\S+\.toml)\n", code):
            Path(name[1]).write_text(code, encoding="utf-8")
        elif block["wanted"] is not None:
            opening = block.string[block.start() : block.start("code")]
            return f"{opening}{_excerpt(printed, block['wanted'])}\n```"
        return block[0]

    return _BLOCK.sub(follow, page.read_text(encoding="utf-8"))


def headlines(text):
    """Return the first line of each paragraph of output that a page shows, without its numbers."""
    shown = (each["code"] for each in _BLOCK.finditer(text) if each["wanted"] is not None)
    firsts = (part.partition("\n")[0] for each in shown for part in each.split("\n\n"))
    return [" ".join(re.sub(r"\d[\d.,e]*", "", each).split()) for each in firsts]


def _excerpt(printed, wanted):
    lines = (textwrap.fill(line, _COLUMNS) for line in printed.strip().splitlines())
    first, *others = "\n".join(lines).split("\n\n")
    starts = tuple(each.strip() for each in wanted.removeprefix(" only").split(","))
    if missing := [s for s in starts if s and not any(p.startswith(s) for p in (first, *others))]:
        raise ValueError(f"no paragraph starts with {missing} in:\n{printed}")
    opening = [first] * (first.startswith(starts) or not wanted.startswith(" only"))
    return "\n\n".join([*opening, *(each for each in others if each.startswith(starts))])
