"""The manual's lists of commands, options and Python names, made from the package itself."""

import html
import inspect
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import typer

import neutronid
from neutronid.cli.app import build_app
from neutronid.cli.commands import COMMANDS

_SHARED_BY = 4
"""An option that so many commands have in the same words is described only once."""


class Entry(NamedTuple):
    """One argument or option, as ``--help`` gives it."""

    panel: str
    name: str
    text: str


def commands_text():
    """Return a section for each command, and one for the options that they share."""
    commands = {words: _command(words) for words in COMMANDS}
    entries = {words: list(_entries(command)) for words, command in commands.items()}
    uses = Counter(entry for listed in entries.values() for entry in listed)
    shared = [each for each, count in uses.items() if count >= _SHARED_BY and each.panel]
    parts = []
    for words, listed in entries.items():
        about = inspect.cleandoc(commands[words].help).replace("Example: ", "    ")
        parts += [f"## {words}", about, *_lists(each for each in listed if each not in shared)]
        if names := [f"`{each.name}`" for each in listed if each in shared]:
            parts += [f"It also takes these [shared options](#shared-options): {', '.join(names)}."]
    return "\n\n".join([*parts, "## Shared options", *_lists(shared)])


def api_text():
    """Return a request to mkdocstrings for each public name."""
    sections = defaultdict(list, {"Functions": [], "Results": []})
    commands = [words.replace(" ", "_") for words in COMMANDS]
    for name in [*commands, *sorted(set(neutronid.__all__) - {"__version__", *commands})]:
        value = getattr(neutronid, name)
        # A function's many keywords would not fit in its heading.
        options = "\n    options: {separate_signature: true}" * inspect.isfunction(value)
        sections[_section_of(value)].append(f"::: neutronid.{name}{options}")
    return "\n\n".join(
        part for title, names in sections.items() for part in (f"## {title}", *names)
    )


def _section_of(value):
    if inspect.isfunction(value):
        return "Functions"
    if inspect.isclass(value) and issubclass(value, Exception):
        return "Errors"
    if value.__module__.startswith("neutronid.model."):
        return "Extending the model"
    is_result = hasattr(value, "figure_names") or value.__module__.endswith(("result", "outcomes"))
    return "Results" if is_result else "Data and set-ups"


def _command(words):
    command = typer.main.get_command(build_app())
    for word in words.split():
        command = command.commands[word]
    return command


def _entries(command):
    for each in (parameter for parameter in command.params if not parameter.hidden):
        is_argument = each.param_type_name == "argument"
        flags = [] if is_argument else [", ".join([*each.opts, *each.secondary_opts])]
        spelling = " ".join([*flags, each.metavar or ""]).strip()
        text = f"`{spelling}`: {_as_markdown(each.help)}"
        if each.required:
            text += " Required."
        elif each.default is not None and not isinstance(each.default, bool):
            text += f" The default is `{each.default}`."
        yield Entry(each.rich_help_panel or "", each.opts[0], text)


def _as_markdown(text):
    return re.sub(r"(?<![`\w])(--[a-z-]+)", r"`\1`", html.escape(text, quote=False))


def _lists(entries):
    panels = defaultdict(list, {"": []})
    for entry in entries:
        panels[entry.panel].append(f"- {entry.text}")
    for title, lines in panels.items():
        if lines:
            yield f"**{title}**\n\n" * bool(title) + "\n".join(lines)
