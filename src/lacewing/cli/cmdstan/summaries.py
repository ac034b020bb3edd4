"""`bin/stansummary` and `bin/diagnose`, which read the output of any CmdStan."""

import csv
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lacewing.cli.cmdstan.options import Parser
from lacewing.common.arrays import Floats
from lacewing.common.errors import LacewingError
from lacewing.common.wording import listing
from lacewing.inference.convergence import MAX_R_HAT
from lacewing.inference.draws import Draws
from lacewing.inference.mixing import measure
from lacewing.results import stan_csv
from lacewing.results.files import atomically
from lacewing.results.summary import summarise
from lacewing.target.quantities import Quantity

MAD_OF_NORMAL = 0.6744897501960817
LEAST_BFMI, LEAST_ESS_SHARE = 0.3, 0.001  # as in CmdStan
MOST_NAMED = 100


class _Chains(NamedTuple):
    labels: list[str]
    values: Floats  # by chain, draw and column, without any warm-up
    files: list[stan_csv.Contents]

    @staticmethod
    def read(paths: list[str]) -> "_Chains":
        files, tables = [*map(stan_csv.read, paths)], []
        for path, contents in zip(paths, files, strict=True):
            skipped = 0
            if contents.setting("save_warmup") in ("1", "true") and contents.setting("algorithm") != "fixed_param":
                skipped = math.ceil(_count(contents, "num_warmup", 0) / max(_count(contents, "thin", 1), 1))
            tables.append(contents.values[skipped:])
            if contents.headings != files[0].headings or len(tables[-1]) != len(tables[0]):
                raise LacewingError(f"{path} and {paths[0]} differ in their columns or their number of draws.")
        if not len(tables[0]):
            raise LacewingError(f"{paths[0]} has no draws.")
        return _Chains([*map(stan_csv.label_of, files[0].headings)], np.array(tables), files)

    def column(self, label: str) -> Floats:
        return self.values[:, :, self.labels.index(label)] if label in self.labels else self.values[:, :, :0].sum(2)

    @property
    def sampling_seconds(self) -> float:
        found = [re.search(r"([\d.]+(?:e.\d+)?) seconds \(Sampling", "\n".join(own.comments)) for own in self.files]
        return sum(float(match[1]) if match else math.nan for match in found) or math.nan


def _count(contents: stan_csv.Contents, name: str, default: int) -> int:
    return int(text) if (text := contents.setting(name)).isdecimal() else default


def _percentiles(text: str) -> list[float]:
    numbers = [float(word) for word in text.split(",") if word.strip()]
    if not all(0 <= number <= 100 for number in numbers):
        raise ValueError
    return numbers


def stansummary(arguments: list[str]) -> None:
    parser = Parser("stansummary")
    parser.add_argument("files", nargs="+")
    parser.add_argument("-s", "--sig_figs", type=int, choices=range(1, 19), metavar="FIGURES")
    parser.add_argument("-c", "--csv_filename")
    parser.add_argument("-p", "--percentiles", type=_percentiles, default=[5, 50, 95])
    parser.add_argument("-i", "--include_param", action="append", default=[])
    options = parser.parse_intermixed_args([re.sub(r"^(--\w+=) +", r"\1", word) for word in arguments])
    chains = _Chains.read(options.files)
    columns = _in_reading_order(chains.labels, options.include_param)
    statistics = _statistics(chains, columns, options.percentiles)

    def table(figures: int) -> Iterator[list[str]]:
        for column, row in zip(columns, np.column_stack([*statistics.values()]).tolist(), strict=True):
            yield [chains.labels[column], *(f"{float(f'{number:.{figures}g}'):.{max(figures, 6)}g}" for number in row)]

    grid = [["", *statistics], *table(options.sig_figs or 2)]
    widths = [max(map(len, cells)) for cells in zip(*grid, strict=True)]
    print(f"Inference for Stan model: {chains.files[0].setting('model')}")
    print(f"{len(chains.values)} chains of {chains.values.shape[1]} draws\n")
    for label, *cells in grid:
        print(label.ljust(widths[0]), *(cell.rjust(n) for cell, n in zip(cells, widths[1:], strict=True)), sep="  ")
    if options.csv_filename:
        with atomically(options.csv_filename, False) as scratch, scratch.open("w", newline="") as file:
            rows = ([re.sub(r"^(?=[=+\-@])", "'", label), *cells] for label, *cells in table(options.sig_figs or 6))
            csv.writer(file, lineterminator="\n").writerows([["name", *statistics], *rows])


def _in_reading_order(labels: list[str], wanted: list[str]) -> list[int]:
    """The last index runs fastest."""
    names = [re.split(r"[\[.]", label)[0] for label in labels]
    for name in set(wanted) - {*names, *labels}:
        raise LacewingError(f"The files have no column for {name}.")
    ranks = {name: rank for rank, name in enumerate(dict.fromkeys(names))}
    chosen = [k for k, label in enumerate(labels) if not wanted or label in wanted or names[k] in wanted]
    return sorted(chosen, key=lambda k: (ranks[names[k]], [*map(int, re.findall(r"\d+", labels[k][len(names[k]) :]))]))


@np.errstate(all="ignore")
def _statistics(chains: _Chains, columns: list[int], percentiles: list[float]) -> dict[str, Floats]:
    values, flags = chains.values[:, :, columns], np.zeros(len(columns), bool)
    found = summarise(Draws([Quantity("", flags.shape, np.arange(len(flags)), flags, flags)], values))
    pooled = values.reshape(-1, len(columns))
    return {
        "Mean": found["mean"],
        "MCSE": found["mcse_mean"],
        "StdDev": found["sd"],
        "MAD": np.median(np.abs(pooled - found["q50"]), axis=0) / MAD_OF_NORMAL,
        **{f"{percent:g}%": np.percentile(pooled, percent, axis=0) for percent in percentiles},
        "ESS_bulk": found["ess_bulk"],
        "ESS_tail": found["ess_tail"],
        "ESS_bulk/s": found["ess_bulk"] / chains.sampling_seconds,
        "R_hat": found["r_hat"],
    }


def diagnose(arguments: list[str]) -> None:
    parser = Parser("diagnose")
    parser.add_argument("files", nargs="+")
    problems = list(_problems(_Chains.read(parser.parse_args(arguments).files)))
    print(*problems, "Processing complete." if problems else "Processing complete, no problems detected.", sep="\n\n")


def _problems(chains: _Chains) -> Iterator[str]:
    total, depth = chains.values[:, :, 0].size, _count(chains.files[0], "max_depth", 10)
    if count := int((chains.column("treedepth__") >= depth).sum()):
        yield (
            f"{count} of {total} ({count / total:.2%}) transitions hit the maximum treedepth limit of {depth}. "
            "Put the covariates on similar scales, or raise the limit."
        )
    if count := int((chains.column("divergent__") > 0).sum()):
        yield (
            f"{count} of {total} ({count / total:.2%}) transitions ended with a divergence, "
            "so part of the posterior may be missed. Raise adapt_delta, or reparameterise the model."
        )
    energy = chains.column("energy__")
    with np.errstate(all="ignore"):
        fraction = np.fmin.reduce(np.sum(np.diff(energy) ** 2, axis=1) / (energy.shape[1] * energy.var(axis=1)))
    if fraction < LEAST_BFMI:
        yield f"The E-BFMI is {fraction:.2f}, below {LEAST_BFMI}, so the sampler is slow to reach the tails."

    labels = np.array(chains.labels)
    is_judged = (labels == "lp__") | ~np.char.endswith(labels, "__")
    mixing, labels = measure(chains.values[:, :, is_judged], np.zeros(is_judged.sum(), bool)), labels[is_judged]
    if names := labels[np.fmin(mixing.ess_bulk, mixing.ess_tail) < LEAST_ESS_SHARE * total].tolist():
        yield f"These have fewer than {LEAST_ESS_SHARE} effective draws per transition: {listing(names, MOST_NAMED)}."
    if names := labels[mixing.r_hat > MAX_R_HAT].tolist():
        yield f"These have an R-hat greater than {MAX_R_HAT}, so the chains disagree: {listing(names, MOST_NAMED)}."
    comments = (comment for contents in chains.files for comment in contents.comments)
    yield from dict.fromkeys(own.removeprefix(stan_csv.DOUBT) for own in comments if own.startswith(stan_csv.DOUBT))
