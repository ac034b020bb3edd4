"""method=sample. The sampler records only the unknowns, and the other columns follow from them as they do in Stan."""

import math
import os
import time
from typing import NamedTuple

import numpy as np

from lacewing.cli.cmdstan.chains import Chains, Iterations, given_metrics
from lacewing.cli.cmdstan.task import Deriver, Task
from lacewing.common.arrays import Floats
from lacewing.compiler.batches import call_rows
from lacewing.inference.convergence import MAX_DIVERGENCE_RATE
from lacewing.inference.draws import Draws
from lacewing.inference.pool import Pool
from lacewing.inference.settings import Settings, usable_cores
from lacewing.results import stan_csv
from lacewing.target.plan import SamplerChoice
from lacewing.target.quantities import Quantity
from lacewing.target.target import Target

LP, ENERGY = 0, -1  # among the sampler's columns


class _Part(NamedTuple):
    """The warm-up or the draws of one chain."""

    leading: Floats
    unknowns: Floats
    positions: Floats  # in Stan's coordinates


def sample(task: Task) -> None:
    arguments = task.arguments
    count = math.ceil(arguments["num_samples"] / arguments["thin"])
    is_fixed = arguments["algorithm"] == "fixed_param"
    progress = Iterations(task, 0 if is_fixed else arguments["num_warmup"])
    timing = (_hold_fixed if is_fixed else _run_chains)(task, count, progress)
    progress.finish()
    print(*timing, sep="\n")


def _hold_fixed(task: Task, count: int, progress: Iterations) -> list[str]:
    task.stan.require_real_unknowns("fixed_param")
    for chain, inits in enumerate(task.inits(task.chains)):
        _, values = next(task.starts(inits, task.generator(chain)))
        leading = np.tile([_score(task, values[None], 1)[0][0], np.nan], (count, 1))
        with task.writing(chain) as writer:
            writer.header([*list(stan_csv.SAMPLER_COLUMNS)[:2], *task.all_columns[0]])
            Deriver(task, chain, count).write(writer, leading, np.tile(values, (count, 1)))
            writer.comments(timing := _timing(task, progress))
    return timing


def _run_chains(task: Task, count: int, progress: Iterations) -> list[str]:
    arguments, inits, metrics = task.arguments, task.inits(task.chains), given_metrics(task)
    settings = Settings(
        chains=task.chains,
        cores=_cores(task),
        seed=int(task.generator().integers(2**63)),
        warmup=arguments["num_warmup"],
        draws=max(count, 1),
        thin=arguments["thin"],
        target_accept=arguments["delta"],
        max_depth=arguments["max_depth"],
        keep_warmup=arguments["save_warmup"],
        progress=False,
    )
    run = Chains(task, *(_planned(task) if metrics is None else _verbatim(task)), settings, inits, metrics)
    run.execute(make_pool=lambda threads, _: Pool(threads, progress))
    if run.interrupted:
        raise KeyboardInterrupt
    doubts = list(run.doubts)
    if (overflows := run.draws.statistic("overflowed").mean()) > MAX_DIVERGENCE_RATE:
        doubts.append(f"In {overflows:.1%} of the draws a value was lost to overflow or underflow.")
    for line in [*(f"Notice: {notice}" for notice in run.notices), *(f"Exception: {doubt}" for doubt in doubts)]:
        print(line)

    for chain in range(task.chains):
        warmup = run.warmup_draws and _part(task, run.warmup_draws, chain, slice(None, None, settings.thin))
        kept, deriver = _part(task, run.draws, chain, slice(count)), Deriver(task, chain, count)
        step = float(run.chains[chain].controls.step) if run.target.dimension else math.nan
        is_estimated = metrics is None or (arguments["engaged"] and arguments["metric"] != "unit_e")
        metric = _covariance(task, kept.positions) if metrics is None or is_estimated else metrics[chain]
        with task.writing(chain) as writer:
            writer.header([*stan_csv.SAMPLER_COLUMNS, *task.all_columns[0]])
            if warmup:
                deriver.write(writer, warmup.leading, warmup.unknowns)
            writer.adaptation(step, None if arguments["metric"] == "unit_e" else metric)
            deriver.write(writer, kept.leading, kept.unknowns)
            timing = _timing(task, progress)
            writer.comments([*timing, *(stan_csv.DOUBT + doubt for doubt in doubts)])
        if arguments["save_metric"]:
            content = {"stepsize": step, "metric_type": arguments["metric"], "inv_metric": metric.tolist()}
            stan_csv.write_json(stan_csv.beside(task.outputs[chain], "metric"), content, True)
    return timing


def _cores(task: Task) -> int:
    text = os.environ.get("STAN_NUM_THREADS", "")
    wanted = int(text) if text.removeprefix("-").isdecimal() and "num_threads" not in task.arguments.given else None
    cores = task.arguments["num_threads"] if wanted is None else wanted
    return min(cores, usable_cores()) if cores > 0 else usable_cores()


def _planned(task: Task) -> tuple[Target, list[Quantity]]:
    from lacewing.languages.stan.graph import for_sampling
    from lacewing.languages.stan.lifting.opaque import staging
    from lacewing.planning.program import GraphProgram

    with staging():
        program = GraphProgram(for_sampling(task.program))
    recorded = [quantity for quantity in program.quantities if quantity.name in task.stan.unknowns.parts]
    for name in task.program.gaps.keys() & {quantity.name for quantity in recorded}:
        print(f"Notice: the missing values of {name} are drawn with the parameters.")
    return program.target(recorded, SamplerChoice()), recorded


def _verbatim(task: Task) -> tuple[Target, list[Quantity]]:
    task.stan.require_real_unknowns("a metric that is given or is not adapted")
    recorded = []
    for name, part in task.stan.unknowns.parts.items():
        size = math.prod(part.fixed_shape)
        recorded.append(Quantity(name, part.fixed_shape, np.arange(size), np.zeros(size, bool), np.ones(size, bool)))
    return task.stan.target(), recorded


def _part(task: Task, draws: Draws, chain: int, rows: slice) -> _Part:
    layout, values = task.stan.unknowns, draws.values[chain, rows]
    unknowns = np.tile(layout.join({name: gaps.values for name, gaps in task.program.gaps.items()}), (len(values), 1))
    columns = [layout.spans[quantity.name].start + quantity.elements for quantity in draws.quantities]
    unknowns[:, np.concatenate([np.zeros(0, int), *columns])] = values
    leading = stan_csv.sampler_columns(draws.stats, draws.values.shape[:2])[chain, rows]
    lp, positions = _score(task, unknowns, task.arguments["num_samples"] // task.arguments["thin"])
    # The sampler's own density has other constants, and may have other coordinates. Energy has no natural zero.
    if np.isfinite(excess := leading[:, LP] - lp).any():
        leading[:, ENERGY] += np.median(excess[np.isfinite(excess)])
    leading[:, LP] = lp
    return _Part(leading, unknowns, positions)


def _score(task: Task, unknowns: Floats, calls: int) -> tuple[Floats, Floats]:
    compiled = task.stan.scoring(calls)
    return call_rows(compiled, "main", compiled.workspace(), unknowns, task.stan.dimension)


def _covariance(task: Task, positions: Floats) -> Floats:
    """What Stan's inverse metric estimates. The sampler's own metric is in other coordinates, and of another kind."""
    positions, size = positions[np.isfinite(positions).all(axis=1)], positions.shape[1]
    is_dense = task.arguments["metric"] == "dense_e"
    if len(positions) < 2 or not size:
        return np.full((size,) * (1 + is_dense), np.nan)
    return np.cov(positions.T).reshape(size, size) if is_dense else positions.var(axis=0, ddof=1)


def _timing(task: Task, progress: Iterations) -> list[str]:
    """Compiling counts as warm-up."""
    now, between = time.perf_counter(), progress.sampling_began
    return stan_csv.timing_lines(between - task.began, now - between, now - task.began)
