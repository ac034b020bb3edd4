"""`bin/stanc`, which checks and describes a program, and the step of `make` that builds one."""

import argparse
import json
import os
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from lacewing.cli.cmdstan.options import Parser
from lacewing.cli.cmdstan.scripts import Built
from lacewing.common.errors import LacewingError, Source
from lacewing.common.versions import CMDSTAN_VERSION
from lacewing.data.text import read_model_text
from lacewing.languages.stan import checker, syntax
from lacewing.languages.stan.parser import parse

# They concern only the C++ that is not made, or the layout of a program, which is kept as it is.
WITHOUT_EFFECT = ("O", "O0", "O1", "Oexperimental", "allow-undefined", "standalone-functions", "warn-uninitialized")
NO_CPP = "// lacewing has checked this program. It makes no C++.\n#error lacewing makes no C++ to compile\n"


def _read_options(arguments: list[str]) -> argparse.Namespace:
    parser = Parser("stanc", allow_abbrev=False)
    parser.add_argument("file")
    parser.add_argument("--version", action="version", version=f"stanc3 v{'.'.join(CMDSTAN_VERSION)} (lacewing)")
    parser.add_argument("--include-paths", "--include_paths", action="append", default=[])
    for name in ("o", "name", "filename-in-msg", "canonicalize", "max-line-length"):
        parser.add_argument(f"--{name}")
    for name in (*WITHOUT_EFFECT, "info", "auto-format", "print-canonical", "warn-pedantic"):
        parser.add_argument(f"--{name}", action="store_true")
    return parser.parse_args(arguments)


def _checked(options: argparse.Namespace) -> tuple[Source, syntax.Program]:
    # cmdstanr quotes a path that has spaces, even where no shell will read it.
    paths = [path.strip("'") for paths in options.include_paths for path in paths.split(",") if path]
    source = Source(options.filename_in_msg or options.file, read_model_text(options.file), include_paths=(*paths,))
    program = checker.check(parse(source, Path(options.file).parent))
    for notice in program.notices if options.warn_pedantic else ():
        print(
            f"Warning in '{notice.location.source.name}', line {notice.location.line}: {notice.text}", file=sys.stderr
        )
    return source, program


def stanc(arguments: list[str]) -> None:
    options = _read_options(arguments)
    source, program = _checked(options)
    if options.info:
        print(json.dumps(_info(source, program), indent=2))
    elif options.auto_format or options.print_canonical:
        if source.included and (options.print_canonical or "includes" in (options.canonicalize or "")):
            raise LacewingError("lacewing does not offer --canonicalize=includes. It prints a program as it is.")
        print(source.text, end="")
    elif options.o:
        if os.path.realpath(options.o) in (os.path.realpath(options.file), *source.files):
            raise LacewingError(f"Cannot write {options.o}: that would replace the program.")
        Path(options.o).write_text(NO_CPP, encoding="utf-8")


def build(arguments: list[str]) -> None:
    target, flags = os.environ["LACEWING_TARGET"], os.environ.get("LACEWING_STANCFLAGS", "")
    try:
        words = shlex.split(flags)
    except ValueError as error:
        raise LacewingError(f"STANCFLAGS cannot be read: {str(error).lower()} in {flags}") from None
    options = _read_options([*words, *(word for word in arguments if word != "--threads"), f"{target}.stan"])
    source, _ = _checked(options)
    name = options.name or re.sub(r"\W", "_", Path(target).name) + "_model"
    Built(name, replace(source, include_paths=())).write(Path(target), "--threads" in arguments)


def _info(source: Source, program: syntax.Program) -> dict[str, Any]:
    def described(declared: syntax.DeclaredType) -> dict[str, Any]:
        kind = [*map(described, declared.members)] or ("int" if declared.kind == "int" else "real")
        return {"type": kind, "dimensions": declared.type.rank}

    blocks: dict[str, list[Any]] = {
        "inputs": program.data,
        "parameters": program.parameters,
        "transformed parameters": program.transformed_parameters,
        "generated quantities": program.generated_quantities,
    }
    info: dict[str, Any] = {
        name: {own.name: described(own.declared) for own in block if isinstance(own, syntax.Declaration)}
        for name, block in blocks.items()
    }
    called = {node.name for node in syntax.walk(program) if isinstance(node, syntax.Call) and not node.function}
    densities = {name for name in called if re.search(r"_(lu?p[dm]f|l?c?cdf)$", name)}
    return info | {
        "functions": sorted(called - densities),
        "distributions": sorted(densities),
        "included_files": list(dict.fromkeys(source.files)),
    }
