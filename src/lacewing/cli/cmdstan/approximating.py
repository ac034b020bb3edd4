"""method=optimize, laplace and pathfinder."""

import math
import time
from dataclasses import fields, replace

import numpy as np

from lacewing.analysis.approximation import laplace as laplaces_method
from lacewing.analysis.approximation.climbing import Point, Rules, Status, newton, quasi_newton
from lacewing.analysis.approximation.normals import LARGEST_PARETO_K, Proposals, resample
from lacewing.analysis.approximation.pathfinder import find_paths
from lacewing.cli.cmdstan.points import density_of, first_start, read_positions, values_at
from lacewing.cli.cmdstan.task import Task
from lacewing.common import limits
from lacewing.common.errors import LacewingError
from lacewing.results import stan_csv

ENDINGS = {
    Status.SMALL_STEP: "Convergence detected: the step is within tol_param",
    Status.SMALL_RISE: "Convergence detected: the change in the log density is within its tolerance",
    Status.SMALL_RELATIVE_RISE: "Convergence detected: the relative change in the log density is within tol_rel_obj",
    Status.SMALL_GRADIENT: "Convergence detected: the gradient is within tol_grad",
    Status.SMALL_RELATIVE_GRADIENT: "Convergence detected: the relative gradient is within tol_rel_grad",
    Status.OUT_OF_ITERATIONS: "Maximum number of iterations hit, so this may not be an optimum",
    Status.LINE_SEARCH_FAILED: "Line search failed: the density rises no further, though its gradient is not small",
}


def optimize(task: Task) -> None:
    arguments = task.arguments
    density = density_of(task, arguments["jacobian"])
    start = first_start(task, density, task.inits(1)[0], task.generator())
    print(f"Initial log joint probability = {start.value:.6g}")
    kept: list[tuple[Point, Status]] = [(start, Status.CLIMBING)]
    iterates = newton(density, start, arguments["iter"])
    if arguments["algorithm"] != "newton":
        iterates = quasi_newton(density, start, _rules(task, arguments["iter"]))
    saves, refresh = arguments["save_iterations"], arguments["refresh"]
    for iteration, (point, status) in enumerate(iterates, 1):
        kept[len(kept) if saves else 0 :] = [(point, status)]
        if refresh and (status or iteration % refresh == 0):
            print(f"Iteration {iteration}: log prob {point.value:.8g}, ||grad|| {np.linalg.norm(point.gradient):.3g}")
    outcome = f"Optimization terminated {'with error' if status < 0 else 'normally'}:"
    leading = {"lp__": np.array([own.value for own, _ in kept]), "converged__": np.array([code for _, code in kept])}
    unknowns = values_at(task, density, np.array([own.position for own, _ in kept]))
    task.write_all(leading, unknowns, [f"{outcome} {ENDINGS[status]}"])
    print(f"{outcome} \n  {ENDINGS[status]}")
    if status < 0:
        raise LacewingError(ENDINGS[status])


def _rules(task: Task, most: int) -> Rules:
    is_dense = task.arguments["method"] == "optimize" and task.arguments["algorithm"] == "bfgs"
    tolerances = {own.name: task.arguments[own.name] for own in fields(Rules) if own.name.startswith(("tol", "init"))}
    return replace(Rules(**tolerances), iter=most, history_size=None if is_dense else task.arguments["history_size"])


def laplace(task: Task) -> None:
    arguments = task.arguments
    density = density_of(task, arguments["jacobian"])
    _verify_room(task, arguments["draws"])
    mode = density.at(read_positions(task, "mode", slice(-1, None))[0])
    if not math.isfinite(mode.value):
        raise task.stan.explain(mode.position)
    curvature = laplaces_method.curvature_at(density, mode.position)
    if arguments["diagnostic_file"]:
        content = {"lp_mode": mode.value, "gradient": mode.gradient.tolist(), "Hessian": (-curvature).tolist()}
        stan_csv.write_json(arguments["diagnostic_file"], content, True)
    normal = laplaces_method.normal_at(mode.position, curvature)
    positions = normal.draw(arguments["draws"], task.generator())
    log_p = density.values(positions) if arguments["calculate_lp"] else np.full(len(positions), np.nan)
    leading = {"log_p__": log_p, "log_q__": normal.log_density(positions) - normal.log_peak}
    task.write_all(leading, values_at(task, density, positions))


def pathfinder(task: Task) -> None:
    arguments, rng = task.arguments, task.generator()
    density, paths = density_of(task, jacobian=True), arguments["num_paths"]
    _verify_room(task, max(paths * arguments["num_draws"], arguments["num_psis_draws"], arguments["num_elbo_draws"]))
    starts = [first_start(task, density, inits, rng) for inits in task.inits(paths)]
    found = find_paths(density, starts, _rules(task, arguments["max_lbfgs_iters"]), arguments["num_elbo_draws"], rng)
    if len(found) < paths:
        print(f"Only {len(found)} of the {paths} paths led to an approximation, and all the draws are from those.")
    proposals = Proposals.of(list(found.values()), paths * arguments["num_draws"], density, rng)
    chosen = np.arange(len(proposals.positions))
    if paths > 1 and arguments["psis_resample"] and arguments["calculate_lp"]:
        weights, k = proposals.weights()
        chosen = rng.permutation(resample(weights, arguments["num_psis_draws"], rng))
        if k > LARGEST_PARETO_K:
            print(f"Pareto k value ({k:.2g}) is greater than {LARGEST_PARETO_K}, so the approximation is poor.")
    sources = proposals.sources[chosen]
    leading = {
        "lp_approx__": proposals.log_q[sources, chosen],
        "lp__": proposals.log_p[chosen] if arguments["calculate_lp"] else np.full(len(chosen), np.nan),
        "path__": arguments["id"] + np.array(list(found))[sources],
    }
    timing = ["", f"Elapsed Time: {time.perf_counter() - task.began:.3f} seconds (Total)", ""]
    task.write_all(leading, values_at(task, density, proposals.positions[chosen]), timing)


def _verify_room(task: Task, draws: int) -> None:
    if 8 * draws * (task.stan.unknowns.width + 3) > limits.DRAW_BYTES:
        raise LacewingError(f"{draws:,} draws would pass the limit of {limits.DRAW_BYTES >> 30} GiB.")
