"""Build the `tactful` command from the subcommands registered as entry points."""

import functools
import inspect
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Annotated, Any

import typer

from tactful import extras, settings
from tactful.errors import TactfulError
from tactful.settings import listed

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_TRAINING = ("preset", "tune", "max_tokens", "standardise", "epochs", "learning_rate", "dropout")
_PRIORS = ("regularisation", "prior_variance", "noise_variance", "prior_scale")
_IGW = ("gamma", "generating_model", "reason_tokens", "tau", "prior_draws")
MACHINE_FLAGS = ("backend", "device", "threads", "cache_dir")
ENCODER_FLAGS = ("profile", "prior", "encoder", "half_life")
MODEL_FLAGS = (*ENCODER_FLAGS, "language_model", *MACHINE_FLAGS, *_TRAINING, *_PRIORS, *_IGW)
DRAW_FLAGS = ("exploration", "risk_ceiling")
DATABASE_FLAGS = ("data_dir", "database_url")
STORE_FLAGS = (*DATABASE_FLAGS, "redis_url")
ADVISER_FLAGS = ("adviser_url", "adviser_model", "adviser_key", "adviser_timeout_s")
TRAIN_FLAGS = ("train_batch", "train_wait_s", "rebuild_wait_s", "encoder_tuning_labels")


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command a flag for each named setting, and pass it the loaded Settings first."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            flags = {name: arguments.pop(name) for name in names}
            command(settings.load(**flags), **arguments)

        parameters = list(inspect.signature(command).parameters.values())[1:]
        run.__signature__ = inspect.Signature([*parameters, *map(_flag, names)])  # type: ignore[attr-defined]
        return run

    return decorate


_READING = {
    "text_column": (str, "Name, or number from 1."),
    "label_column": (str, "Name, or number from 1. Of A,B,C, any one makes a row toxic."),
    "label": (str, "toxic or ok, for a file of texts alone."),
    "threshold": (float, "A label over this score is toxic."),
    "toxic_value": (str, "Labels that mean withhold, separated by commas."),
    "ok_value": (str, "Labels that mean publish, separated by commas."),
    "encoding": (str, "The text file's encoding, such as cp1254. By default it is detected."),
}


def with_reading(command: Command) -> Command:
    """Give a command the flags of a labelled file, and pass them to it as `reading`."""

    @functools.wraps(command)
    def run(*first: Any, **arguments: Any) -> None:
        given = {name: value for name in _READING if (value := arguments.pop(name)) is not None}
        lists = {name: listed(value) for name, value in given.items() if name.endswith("_value")}
        command(*first, reading=given | lists, **arguments)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    for name, (kind, meaning) in _READING.items():
        option = typer.Option(help=meaning, rich_help_panel="Reading the file")
        parameters.append(_parameter(name, Annotated[kind | None, option]))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return run


def _flag(name: str) -> inspect.Parameter:
    field = settings.Settings.model_fields[name]
    shown = field.default_factory is None and field.default is not None
    option = typer.Option(
        f"--{name.replace('_', '-')}",
        help=field.description,
        metavar="VALUE",
        show_default=str(field.default) if shown else False,
        rich_help_panel="Settings (each is also a variable: TACTFUL_<NAME>)",
    )
    return _parameter(name, Annotated[str | None, option])


def _parameter(name: str, kind: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def _show_version(asked: bool) -> None:
    if asked:
        print(metadata.version("tactful"))
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """Comment moderation that learns each community's rules from its feedback."""


def app() -> typer.Typer:
    application = typer.Typer(
        no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    application.callback()(_root)
    # Loading every command is fast, because each imports its heavy libraries only when it runs.
    for entry in metadata.entry_points(group="tactful.commands"):
        if isinstance(command := entry.load(), typer.Typer):
            application.add_typer(command, name=entry.name)
        else:
            application.command(entry.name)(command)
    return application


def main() -> None:
    try:
        app()(prog_name="tactful")
    except (TactfulError, OSError) as error:
        sys.exit(f"tactful: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"tactful: {extras.missing(error.name or 'a library', 'this command')}")
