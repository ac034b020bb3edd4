"""The sentences of a paper's methods that any fit can supply."""

from lacewing.common.versions import version_of
from lacewing.inference.convergence import format_r_hat
from lacewing.results.display import counted
from lacewing.results.record import APPROXIMATIONS
from lacewing.results.results import Results


def how_sampled(fit: Results) -> str:
    chains, length, _ = fit.draws.values.shape
    run, verdict = fit.run, fit.verdict
    version = run.state["job"].get("version", "0.1.0") if run.state else version_of("lacewing")
    if run.approximation:
        how = f"by {APPROXIMATIONS[run.approximation]}, with {chains * length:,} draws (seed {run.seed})"
        doubt = "" if verdict.converged else " THE APPROXIMATION IS POOR, SO THESE ESTIMATES ARE NOT FIT TO REPORT."
        return f"The posterior was approximated with lacewing {version}, {how}.{doubt}"
    sampler = "the No-U-Turn sampler" if "NUTS" in run.plan else "Markov chain Monte Carlo"
    text = (
        f"The posterior was sampled with lacewing {version}, by {sampler}, in {counted(chains, 'chain')} "
        f"of {counted(length, 'draw')} after warm-up (seed {run.seed})."
    )
    if not verdict.converged:
        return f"{text} THE CHAINS DID NOT CONVERGE, SO THESE ESTIMATES ARE NOT FIT TO REPORT."
    divergences = counted(verdict.divergences, "transition") if verdict.divergences else "no transition"
    return (
        f"{text} The rank-normalised R-hat was at most {format_r_hat(verdict.worst_r_hat)}, every effective sample "
        f"size was at least {int(verdict.least_ess):,}, and {divergences} diverged. "
        "Estimates are posterior means with 95% equal-tailed credible intervals."
    )
