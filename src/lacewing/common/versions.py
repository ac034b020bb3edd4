"""The versions of installed packages."""

from functools import cache

VERSION = "0.2.0"  # the build reads it from here
CMDSTAN_VERSION = ("2", "39", "0")  # whose arguments and files lacewing follows


@cache
def version_of(package: str) -> str:
    if package == "lacewing":
        return VERSION
    from importlib import metadata  # slow to import

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "unknown"
