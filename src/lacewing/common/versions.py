"""The versions of installed packages."""

from functools import cache
from importlib import metadata

CMDSTAN_VERSION = ("2", "39", "0")  # whose arguments and files lacewing follows


@cache
def version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # run from a source folder
        return "unknown"
