"""What MkDocs does to the manual's pages: it fills in the reference, and typesets the maths."""

import html
import logging
import re
import sys
from pathlib import Path

from latex2mathml.converter import convert

# MkDocs loads this file by its path, and not as a part of a package.
sys.path.insert(0, str(Path(__file__).parents[2]))

from tools.manual.reference import api_text, commands_text

log = logging.getLogger("mkdocs.hooks.manual")


def on_page_markdown(markdown, **_):
    """Replace each ``<!-- generated: NAME -->`` by the text that the package gives for it."""
    writers = {"commands": commands_text, "api": api_text}
    return re.sub(r"<!-- generated: (\w+) -->", lambda found: writers[found[1]](), markdown)


def on_page_content(content, page, **_):
    """Turn formulas into MathML, which a browser shows without a script or a network."""

    def typeset(found):
        latex = html.unescape(found[2]).replace("{aligned}", "{align*}")
        mathml = convert(latex, display="block" if found[1] == "div" else "inline")
        mathml = mathml.replace("<mi>ln</mi>", '<mo lspace="0.1em" rspace="0.17em">ln</mo>')
        for command in re.findall(r">(\\[a-zA-Z]+|&)<", mathml):
            log.warning("%s: cannot typeset %s in %s", page.file.src_uri, command, latex)
        return f'<{found[1]} class="arithmatex">{mathml}</{found[1]}>'

    formula = r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>'
    return re.sub(formula, typeset, content, flags=re.DOTALL)
