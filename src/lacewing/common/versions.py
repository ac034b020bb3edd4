"""The versions of installed packages."""

from functools import cache
from importlib import metadata


@cache
def version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # run from a source folder
        return "unknown"
