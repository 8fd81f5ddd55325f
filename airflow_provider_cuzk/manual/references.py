"""Writes the settings and command references from the code.

A page asks for one with a line such as `<!-- generated: settings -->`.
"""

import re
from collections.abc import Iterator

import click

from airflow_provider_cuzk.cli.main import cli
from airflow_provider_cuzk.settings import LOGIN_OPTIONS, Options

_MARKER = re.compile(r"^<!-- generated: (\w+) -->$", re.MULTILINE)
_HELP_WIDTH = 92


def with_references(markdown: str) -> str:
    references = {"settings": settings_reference, "commands": command_reference}
    return _MARKER.sub(lambda match: references[match[1]](), markdown)


def settings_reference() -> str:
    sections = []
    for name, field in Options.model_fields.items():
        # A default that depends on something else is empty here, and is in the description.
        default = f" Default: `{field.default}`." if field.default else ""
        sections.append(f"## `{name}`\n\n{field.description}{default}")
    sections += [f"## `{name}`\n\n{description}" for name, description in LOGIN_OPTIONS.items()]
    return "\n\n".join(sections)


def command_reference() -> str:
    root = click.Context(
        cli, info_name="airflow-cuzk", terminal_width=_HELP_WIDTH, **cli.context_settings
    )
    return "\n\n".join(_command_sections(root))


def _command_sections(context: click.Context) -> Iterator[str]:
    """The help of a command, and then that of each command below it."""
    command, path = context.command, context.command_path.split()[1:]
    heading = "###" if len(path) > 1 else "##"
    yield f"{heading} `{' '.join(path) or context.info_name}`\n\n```text\n{context.get_help()}\n```"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if (child := command.get_command(context, name)) and not child.hidden:
                yield from _command_sections(click.Context(child, context, info_name=name))
