"""Default runs of published models, beside JAGS, NIMBLE, nutpie and NumPyro, each with the form that suits it best.

    python benchmarks/peers.py [MODEL ...]

lacewing gets each model as it is printed. NIMBLE, nutpie and NumPyro run only where NIMBLE_RSCRIPT, NUTPIE_PYTHON (with
pymc) and NUMPYRO_PYTHON are set. Every engine runs 4 chains on one core, in a fresh process, and imports do not count.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from processes import cpu_seconds
from published import MODELS, Arrays, Published

GIBBS_DRAWS = 10_000
PROGRAMS = {"NIMBLE": "NIMBLE_RSCRIPT", "nutpie": "NUTPIE_PYTHON", "NumPyro": "NUMPYRO_PYTHON"}


class Run(NamedTuple):
    first: float  # CPU seconds, with compiling
    again: float
    draws: np.ndarray  # by quantity, chain and draw


# Each of these does its imports, then yields before compiling, and then yields the draws of one run after another.


def with_lacewing(model: Published) -> Iterator:
    import lacewing as lw

    lw.fit("model { x ~ dnorm(0, 1) \n y ~ dpois(exp(x)) }", {"y": 1}, cores=1)["x"]  # an install compiles this once
    yield
    made = lw.Model(f"model {{ {model.texts[0]} }}", model.data)
    while fit := made.sample(monitor=model.judged, cores=1, seed=1):
        yield [fit[name].values for name in model.judged]


def with_nutpie(model: Published) -> Iterator:
    import nutpie
    import pymc
    import pytensor.tensor as pt

    yield
    with pymc.Model() as made:
        arrays = Arrays(pt.exp, pt.log, pt.softplus, pt.gammaln, pt.logsumexp)
        pymc.Potential("density", model.density(pymc.Flat("x", shape=model.size), arrays))
    compiled = nutpie.compile_pymc_model(made)
    while trace := nutpie.sample(compiled, chains=4, cores=1, seed=1, progress_bar=False):
        yield model.reported(np.moveaxis(trace.posterior["x"].values, 2, 0))


def with_numpyro(model: Published) -> Iterator:
    import jax
    from jax.scipy import special
    from numpyro.infer import MCMC, NUTS

    jax.config.update("jax_enable_x64", True)
    yield
    arrays = Arrays(jax.numpy.exp, jax.numpy.log, jax.nn.softplus, special.gammaln, special.logsumexp)
    sampler = NUTS(potential_fn=lambda x: -model.density(x, arrays))

    def chain(key_and_start: tuple) -> jax.Array:
        mcmc = MCMC(sampler, num_warmup=1000, num_samples=1000, progress_bar=False)
        mcmc.run(key_and_start[0], init_params=key_and_start[1])
        return mcmc.get_samples()

    chains = jax.jit(lambda each: jax.lax.map(chain, each))  # or every run would compile again
    starts = jax.random.split(jax.random.key(1), 4), np.random.default_rng(1).uniform(-2, 2, (4, model.size))
    while True:
        yield model.reported(np.moveaxis(np.asarray(chains(starts)), 2, 0))


IN_PYTHON: dict[str, Callable] = {"lacewing": with_lacewing, "nutpie": with_nutpie, "NumPyro": with_numpyro}


def run_twice(engine: str, name: str, output: str) -> None:
    runs = IN_PYTHON[engine](MODELS[name]())
    marks = [(next(runs), cpu_seconds()) for _ in range(3)]
    np.array(marks[1][0], float).tofile(output)
    print("\n", *np.diff([seconds for _, seconds in marks]))


def runs_of(engine: str, name: str, folder: Path) -> Iterator[Run]:
    """One for each form."""
    from cases import Case
    from sampling import as_r, run_jags

    model, program = MODELS[name](), os.environ.get(PROGRAMS.get(engine, ""), sys.executable)
    text, data, inits, output = (folder / part for part in ("model", "data.R", "inits.R", "draws"))
    for form in model.texts if engine in ("JAGS", "NIMBLE") else [""]:
        if engine == "JAGS":
            text.write_text(f"model {{ {form} }}")
            for use_glm in (0, 1):
                seconds, draws = run_jags(use_glm, Case(name, text, model.data, model.judged, model.inits), GIBBS_DRAWS)
                yield Run(seconds, seconds, draws)
            continue
        words = [__file__, "--one", engine, name]
        if engine == "NIMBLE":
            for path, content in ((text, f"{{ {form} }}"), (data, as_r(model.data)), (inits, as_r(model.inits))):
                path.write_text(content)
            words = [Path(__file__).with_name("nimble.R"), text, data, inits, ",".join(model.judged)]
        environment = os.environ | {"LACEWING_CACHE_DIR": tempfile.mkdtemp(dir=folder)}
        done = subprocess.run([program, *words, output], capture_output=True, text=True, env=environment)
        if done.returncode:
            raise SystemExit(f"{engine} failed on {name}:\n{done.stderr}")
        first, again = map(float, done.stdout.split()[-2:])
        yield Run(first, again, np.fromfile(output).reshape(len(model.judged), 4, -1))


def main(names: tuple[str, ...] = ()) -> None:
    from sampling import check_agreement, summarised

    print("| Model | Engine | Seconds | ESS | Ratio of ESS/s | Again, seconds | Ratio of ESS/s |")
    print("|---|---" + "|--:" * 5 + "|")
    engines = ["lacewing", "JAGS", *(peer for peer, variable in PROGRAMS.items() if variable in os.environ)]
    for name in names or MODELS:
        for engine in engines:
            with tempfile.TemporaryDirectory() as folder:
                found = [(run, summarised(run.draws)) for run in runs_of(engine, name, Path(folder))]
            run, summary = max(found, key=lambda each: each[1].least_ess / each[0].again)
            rates = summary.least_ess / np.array([run.first, run.again])
            if engine == "lacewing":
                ours, our_rates = summary, rates
            check_agreement(f"{name} in {engine}", ours, summary)
            first, again = our_rates / rates
            cells = f"{run.first:.2f} | {summary.least_ess:,.0f} | {first:.1f} | {run.again:.2f} | {again:.1f}"
            print(f"| {name} | {engine} | {cells} |", flush=True)


if __name__ == "__main__":
    run_twice(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main(tuple(sys.argv[1:]))
