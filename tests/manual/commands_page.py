"""This module writes docs/reference/commands.md from the commands' own help."""

import textwrap

import typer

from tactful import cli
from tests.support import ROOT

PAGE = ROOT / "docs/reference/commands.md"
# These come first, in this order. Any other command follows them.
FIRST = ["demo", "serve", "worker", "doctor", "keys", "import", "export", "report", "backup"]
FIRST += ["restore", "upgrade", "tune", "replay", "study", "prior"]
READING = "Reading the file"
HEAD = """\
<!-- Do not edit this page. `python -m tests.manual.commands_page` writes it from the code. -->

# Commands

`tactful --version` prints the release, and `tactful COMMAND --help` lists all of a command's flags.
Those include a flag for each of the [settings](settings.md) that it uses, which this page leaves
out. Give a command that works on your data the same settings as the service.
"""


def root():
    return typer.main.get_command(cli.app())


def render():
    commands = root().commands
    names = [name for name in FIRST if name in commands] + sorted(set(commands) - set(FIRST))
    parts = [part for name in names for part in _section(f"tactful {name}", commands[name])]
    reading = _flags(each for each in commands["import"].params if _panel(each) == READING)
    parts += ["## Reading a labelled file", "[Files](../moderate/history.md#files) says more."]
    return "\n\n".join([HEAD.strip(), *parts, reading]) + "\n"


def _section(path, command):
    inner = getattr(command, "commands", {})
    yield f"{'#' * len(path.split())} {path}"
    yield textwrap.fill(_prose(command.help), 100)
    if _arguments(command):
        yield f"    {_usage(path, command)}"
    if described := [each for each in _own(command) if each.help or _is_flag(each)]:
        yield _flags(described)
    if any(_panel(each) == READING for each in command.params):
        yield "It also takes the flags for [reading a labelled file](#reading-a-labelled-file)."
    if path == "tactful bench":  # There are many benchmarks, so each gets only a row.
        rows = [
            (
                f"`{_usage(f'{path} {name}', each)}`",
                _prose(each.help.split("\n\n")[0]),
                ", ".join(f"`{p.opts[0]}`" for p in _own(each) if _is_flag(p)),
            )
            for name, each in inner.items()
        ]
        yield _table(("benchmark", "what it does", "flags"), rows)
    else:
        for name, each in inner.items():
            yield from _section(f"{path} {name}", each)


def _usage(path, command):
    def shown(argument):
        name = argument.name.upper() + ("..." if argument.nargs == -1 else "")
        return name if argument.required else f"[{name}]"

    return " ".join([path, *map(shown, _arguments(command))])


def _flags(parameters):
    def row(each):
        names = [*each.opts, *each.secondary_opts] if _is_flag(each) else [each.name.upper()]
        if each.required:
            default = "required"
        elif each.secondary_opts:
            default = f"`{names[0] if each.default else names[-1]}`"
        else:
            is_unset = each.default is False or each.default in (None, "")
            default = "" if is_unset else f"`{each.default}`"
        return ", ".join(f"`{name}`" for name in names), default, _prose(each.help)

    return _table(("argument or flag", "default", "meaning"), map(row, parameters))


def _table(head, rows):
    lines = [f"| {' | '.join(cell.replace('|', '&#124;') for cell in row)} |" for row in rows]
    return "\n".join([f"| {' | '.join(head)} |", "|" + "---|" * len(head), *lines])


def _prose(text):
    return " ".join((text or "").split())


def _own(command):
    return [each for each in command.params if not (_panel(each) or each.hidden)]


def _arguments(command):
    return [each for each in command.params if not _is_flag(each)]


def _is_flag(parameter):
    return parameter.param_type_name == "option"


def _panel(parameter):
    return getattr(parameter, "rich_help_panel", None)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
