"""A chain's state as plain values, from which another process or machine goes on to the same draws."""

import numpy as np

from lacewing.common.errors import LacewingError
from lacewing.common.packing import State
from lacewing.inference.chain import Chain
from lacewing.inference.flows import Flows
from lacewing.target.target import Target


def save_chain(chain: Chain) -> State:
    """Between two calls of `advance`. Later draws leave the result as it is."""
    return {
        "arrays": [array.copy() for array in _arrays(chain)],
        "metric": [type(chain.metric).__name__, chain.metric.save()],
        "flows": list(chain.flows),
        "tuning": chain.save_tuning(),
        "controls": dict(zip(chain.controls.dtype.names, chain.controls.item(), strict=True)),
        "generators": [generator.bit_generator.state for generator in _generators(chain)],
    }


def restore_chain(chain: Chain, state: State) -> None:
    arrays, (kind, parts) = _arrays(chain), state["metric"]
    kinds = {type(each).__name__: each for each in (chain.unit_metric, chain.target.metric) if each}
    metric = kinds[kind].restore(parts) if kind in kinds else None
    if metric is None or not chain.restore_tuning(state.get("tuning")):
        raise mismatch()
    flows = Flows(*(np.require(part, float, ["C", "W"]) for part in state["flows"]))
    if [array.shape for array in state["arrays"]] != [array.shape for array in arrays]:
        raise mismatch()
    if {part.shape for part in flows} != {(len(flows.rates), len(chain.tree.work))}:  # native code trusts them
        raise mismatch()
    for array, saved in zip(arrays, state["arrays"], strict=True):
        array[...] = saved
    chain.metric, chain.flows = metric, flows
    for name in chain.controls.dtype.names:
        chain.controls[name] = state["controls"][name]
    for generator, saved in zip(_generators(chain), state["generators"], strict=True):
        generator.bit_generator.state = saved


def new_chain(target: Target, seed: np.random.SeedSequence, max_depth: int) -> Chain:
    if target.latent is None:
        return Chain(target, seed, max_depth)
    from lacewing.inference.latent.chain import LatentChain

    return LatentChain(target, seed, max_depth)


def chain_from(target: Target, state: State, max_depth: int) -> Chain:
    chain = new_chain(target, np.random.SeedSequence(0), max_depth)
    restore_chain(chain, state)
    return chain


def mismatch() -> LacewingError:
    return LacewingError(
        "the chains' saved state does not fit this model",
        mend="Use the same model, extensions and version of lacewing as the run began with.",
    )


def _arrays(chain: Chain) -> list[np.ndarray]:
    return [chain.position, chain.watch.sums, *chain.states, *chain.own_arrays]


def _generators(chain: Chain) -> list[np.random.Generator]:
    return [chain.generator, chain.workspace.generator]
