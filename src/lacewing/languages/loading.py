"""Reading a model and choosing its front end."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from lacewing.common.errors import LacewingError, Source
from lacewing.data import Dataset
from lacewing.data.dataset import Enclosed
from lacewing.data.text import read_model_text
from lacewing.graph.graph import Graph

LANGUAGES = ("stan", "bugs", "jags", "openbugs", "nimble")
_BY_SUFFIX = {".stan": "stan", ".bug": "bugs", ".bugs": "bugs", ".jags": "bugs"}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|(?:#|//)[^\n]*", re.DOTALL)
_STAN_ONLY = re.compile(
    r"\b(?:parameters|functions|quantities|transformed\s+data)\s*\{|\btarget\s*\+="
    r"|[{;]\s*(?:int|real|vector|array)\s*[<\[ ]\s*\w++(?![\w, +-]{0,40}+\]?\s*(?:<-|~))"
)


Folders = str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None


def read_model(model: str | os.PathLike[str], include_paths: Folders = None) -> Source:
    """A string is the model's text if it has a brace or a line break, and else a file's name."""
    is_several = isinstance(include_paths, Iterable) and not isinstance(include_paths, str)
    folders: Any = list(include_paths) if is_several else [include_paths] * (include_paths is not None)  # type: ignore[arg-type]
    for folder in folders:
        if not (isinstance(folder, str | os.PathLike) and os.path.isdir(folder)):
            raise LacewingError(f"the include path {folder} is not a folder")
    return replace(_read(model), include_paths=tuple(map(os.path.abspath, folders)))


def _read(model: str | os.PathLike[str]) -> Source:
    if not isinstance(model, str | os.PathLike):
        raise LacewingError(f"a model is a file or its text, not a {type(model).__name__}")
    if isinstance(model, str) and ("\n" in model or "{" in model) and not os.path.isfile(model):
        return Source("<model>", model.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff"))
    if Path(model).suffix.lower() == ".odc":
        mend = "In WinBUGS or OpenBUGS, save it as plain text. Its data and initial values can stay in it."
        raise LacewingError(f"{model} is a compound document (.odc), which cannot be read", mend=mend)
    try:
        return Source(os.fspath(model), read_model_text(model), path=os.path.realpath(model))
    except (OSError, ValueError) as error:
        raise LacewingError(f"cannot read the model {model}: {getattr(error, 'strerror', error)}") from None


def choose_language(source: Source, language: str | None) -> str:
    if language is None:
        by_text = "stan" if _STAN_ONLY.search(_COMMENT.sub("", source.text)) else "bugs"
        return _BY_SUFFIX.get(Path(source.name).suffix.lower(), by_text)
    if language not in LANGUAGES:
        raise LacewingError(f"there is no language called {language}", mend="Choose stan, jags, openbugs or nimble.")
    return language


def enclosed_in(source: Source, language: str, given: Dataset) -> Enclosed:
    if language == "stan":
        return Enclosed(given)
    from lacewing.languages.bugs.enclosed import read_enclosed

    return read_enclosed(source, given)


def lower(source: Source, data: Dataset, language: str, extensions: dict[str, object], seed: int) -> Graph:
    """`seed` is for the data that a program draws, in a data block or in transformed data."""
    if language == "stan":
        if extensions:
            cause = f"extensions are for BUGS models, so a Stan program cannot use {', '.join(extensions)}"
            raise LacewingError(cause, mend="Leave out extensions, and define what it needs in its functions block.")
        from lacewing.languages.stan.graph import load as load_stan

        return load_stan(source, data, seed)
    from lacewing.languages.bugs.program import load as load_bugs

    return load_bugs(source, data, language, extensions, seed)
