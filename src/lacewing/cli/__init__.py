"""The `lacewing` command."""

from lacewing.cli.commands import app

__all__ = ["app"]
