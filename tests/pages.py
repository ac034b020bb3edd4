"""Runs the Python blocks of a docs page, in order and in one namespace.

    python tests/pages.py docs/course/*.md

redraws the figures that the pages save under `figures/`, and rewrites each block marked `output` with what the Python
block before it printed. A block inside an HTML comment runs too, so a page can assert what its prose claims.
"""

import contextlib
import io
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import pandas as pd
from matplotlib import pyplot
from PIL import Image

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n```(\w+) output\n(.*?)^```\n)?", re.DOTALL | re.MULTILINE)
FIGURE_COLOURS = 64


@dataclass(frozen=True)
class Output:
    language: str
    shown: str
    printed: str
    span: tuple[int, int]  # of `shown` in the page


def run_page(page: Path, folder: Path, names: dict | None = None) -> list[Output]:
    """`folder` becomes the working directory, with a copy of `examples` and an empty `figures`."""
    matplotlib.use("agg")
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "figures").mkdir()
    text, names, outputs = page.read_text(encoding="utf-8"), {} if names is None else names, []
    wide = pd.option_context("display.width", 120, "display.max_columns", 20)
    with contextlib.chdir(folder), wide, matplotlib.rc_context({"savefig.dpi": 90}):
        for block in BLOCK.finditer(text):
            # Blank lines make a traceback point at the page's own line.
            code = compile("\n" * text.count("\n", 0, block.start(1)) + block[1], str(page), "exec")
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, names)
            if block[2]:
                lines = printed.getvalue().rstrip().split("\n")
                outputs.append(Output(block[2], block[3], "".join(f"{x.rstrip()}\n" for x in lines), block.span(3)))
    pyplot.close("all")
    return outputs


def refresh(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as folder:
        for output in reversed(run_page(page, Path(folder))):
            text = text[: output.span[0]] + output.printed + text[output.span[1] :]
        for figure in Path(folder, "figures").glob("*.png"):
            (page.parent / "figures").mkdir(exist_ok=True)
            with Image.open(figure) as image:
                few = image.convert("RGB").quantize(
                    FIGURE_COLOURS, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE
                )
                few.save(page.parent / "figures" / figure.name, optimize=True)
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name).resolve())
