"""The options of the tools in `bin`, which are spelled as those of CmdStan's."""

import argparse
from typing import NoReturn

from lacewing.common.errors import LacewingError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LacewingError(f"{self.prog}: {message.replace('unrecognized arguments:', 'lacewing does not offer')}")
