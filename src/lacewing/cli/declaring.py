"""Click's commands from annotated functions. Typer does the same, but its import is a tenth of a small fit."""

import inspect
from collections.abc import Callable
from enum import Enum
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

import click

Function = TypeVar("Function", bound=Callable[..., Any])


class Option(NamedTuple):
    """The type and default are the parameter's. A list may be repeated, and a bool with no `flag` has a --no- form."""

    flag: str | None = None
    metavar: str | None = None
    help: str | None = None
    min: float | None = None
    max: float | None = None


class Argument(NamedTuple):
    metavar: str
    help: str | None = None


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def add(self, function: Function) -> Function:
        parameters = list(map(_declared, inspect.signature(function).parameters.values()))

        def call(**given: Any) -> None:
            function(
                **{name: list(value) or None if isinstance(value, tuple) else value for name, value in given.items()}
            )

        self.add_command(click.Command(function.__name__, callback=call, params=parameters, help=function.__doc__))
        return function


def _declared(parameter: inspect.Parameter) -> click.Parameter:
    name, kind = parameter.name, parameter.annotation
    kind, about = get_args(kind) if get_origin(kind) is Annotated else (kind, Option())
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    if is_list := get_origin(kind) is list:
        (kind,) = get_args(kind)
    told: dict[str, Any] = {"metavar": about.metavar, "help": about.help}
    if isinstance(about, Argument):
        return click.Argument([name], required=True, type=_type(kind, Option()), nargs=-1 if is_list else 1, **told)
    flag = about.flag or f"--{name.replace('_', '-')}"
    told |= {"required": True} if parameter.default is parameter.empty else {"default": parameter.default}
    if kind is bool:
        return click.Option([about.flag or f"{flag}/--no-{flag[2:]}", name], is_flag=True, **told)
    return click.Option([flag, name], type=_type(kind, about), multiple=is_list, show_default=True, **told)


def _type(kind: Any, about: Option) -> Any:
    if kind is Path:
        return click.Path(path_type=Path)
    if issubclass(kind, Enum):
        return click.Choice(kind)
    if (about.min, about.max) != (None, None):
        bounded: Any = click.IntRange if kind is int else click.FloatRange
        return bounded(about.min, about.max)
    return kind
