"""Blocks as HTML that needs no other file and no network."""

import html
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from neutronid.core.origin import Record
from neutronid.core.text import printable
from neutronid.core.version import VERSION
from neutronid.report.blocks import Block, Section, shown
from neutronid.report.figures import style
from neutronid.report.record import files_section, moment, record_facts

if TYPE_CHECKING:
    from jinja2 import Environment

_TYPED = re.compile(r"`([^`]+)`|(?<![\w-])(--[a-z][a-z-]*)")
_FOOTER_CHARACTERS = 40
"""Of each name at the foot of a printed sheet, so that all fit on one line."""
_WITHIN_A_NUMBER = re.compile(r"(?<!,) (?!± |to |of )")


def render_page(
    title: str,
    sections: Sequence[Section],
    *,
    lead: Sequence[Block] = (),
    record: Record | None = None,
    refresh_s: int | None = None,
) -> str:
    """Return a whole HTML page that needs no other file.

    Parameters
    ----------
    title
        The title of the page.
    sections
        The body of the page.
    lead
        The blocks that stand before the sections, usually a `Banner` and warnings.
    record
        What was analysed, when and by whom, if that was kept.
    refresh_s
        The time in seconds after which a browser reads the page again. None means never.
    """
    template = _environment().get_template("page.html")
    head = record and record_facts(record)
    sections = [*sections, files_section(record)] if record else sections
    named = [title, record.item, f"analysed {moment(record.analysed_at)}"] if record else [title]
    footer = " · ".join(part[:_FOOTER_CHARACTERS] for part in named if part)
    return template.render(
        footer=footer, title=title, head=head, lead=lead, sections=sections, refresh_s=refresh_s
    )


def render_fragment(blocks: Sequence[Block]) -> str:
    """Return HTML for a notebook, whose styles do not touch the page around it.

    Parameters
    ----------
    blocks
        The blocks, in their order on the page.
    """
    return _environment().get_template("fragment.html").render(blocks=blocks)


def _as_text(value: object) -> object:
    """Each value that a template prints. Markup has been through here already."""
    return printable(value, multiline=True) if type(value) is str else value


def _prose(text: str) -> str:
    """Escaped text, with commands and options set as code, and no break before a per cent sign."""

    def code(typed: re.Match[str]) -> str:
        return f"<code>{typed[1]}</code>" if typed[1] else f'<code class="option">{typed[2]}</code>'

    return _TYPED.sub(code, html.escape(printable(text))).replace(" %", "&nbsp;%")


def _css_text(text: str) -> str:
    """Write every character as an escape, so that no name can end a string or a style sheet."""
    return "".join(f"\\{ord(character):06x}" for character in printable(text))


def _numeral(text: str) -> str:
    """On a narrow screen it may break before an error or the end of a range, but not at a unit."""
    return _WITHIN_A_NUMBER.sub("\N{NO-BREAK SPACE}", text)


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("neutronid.report", "html"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        css_text=_css_text,
        shown=shown,
        prose=_prose,
        numeral=_numeral,
        kind=lambda value: type(value).__name__,
    )
    environment.globals.update(style=style, version=VERSION)
    return environment
