"""What a model, in any language, gives to the samplers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lacewing.common.errors import LacewingError
from lacewing.compiler.ir import Memory
from lacewing.compiler.jit import Compiled
from lacewing.compiler.workspace import Workspace
from lacewing.target.metric import Metric

if TYPE_CHECKING:
    from lacewing.target.latent import LatentBlock

Position = NDArray[np.float64]  # the unconstrained coordinates that NUTS moves
Inits = Mapping[str, NDArray[np.float64]]  # NaN where the engine chooses


class Transition(NamedTuple):
    """A compiled function(position, adapting) that leaves the posterior invariant.

    It may rewrite the position, and draw from the workspace's generator. What it keeps in the module's state memories
    is saved and copied with the chain. It tunes itself only while `adapting[0]` is not 0.
    """

    function: str
    is_local: bool = False  # moves one unknown at a time, so that chains need longer to forget where they were
    only_tunes: bool = False  # so that after warm-up it is called once before a stretch of draws, and not for each


UPDATE = Transition("update", is_local=True)  # of the unknowns that NUTS does not move


@dataclass
class Stepped:
    """The unknowns that `UPDATE` moves. They are labelled from the target's `dimension` on."""

    memory: Memory
    positions: NDArray[np.int64]  # in that memory
    discrete: NDArray[np.bool_]
    # Which of them no update has ever found another possible value for.
    blocked: Callable[[Workspace], NDArray[np.bool_]] | None = None


class Later(Protocol):
    """The stages that follow a cut. `record` then writes a row of `width`, which they turn into the recorded one."""

    width: int
    doubts: list[str]  # for the verdict

    def complete(self, workspace: Workspace, row: Position, stats: Position, target_accept: float) -> Position:
        """Draws from the workspace's generator, and flags in `stats` what went wrong."""


@dataclass
class Target:
    """Compiled functions of a position. Whatever else a chain holds is in its workspace's state memories.

    density(position, gradient)  The log density. Adds its derivatives to `gradient`. NaN or -inf rejects the point.
    record(position, row)        Writes the recorded quantities. May draw from the workspace's generator.
    effects(position, table)     With `effects`: writes three rows, each effect's value, prior mean and prior sd.

    `record` and the transitions give more than 0 where overflow or underflow spoiled their work.
    """

    compiled: Compiled
    dimension: int
    label: Callable[[int], str]  # the element that a coordinate stands for
    # Complete a random position into a start: apply the inits, and set the state. The last argument counts the
    # failed attempts so far, so that later ones can try other ways. The engine checks the density afterwards.
    start: Callable[[Workspace, Position, Inits, int], None]
    explain: Callable[[Workspace, Position], LacewingError]  # why the density at a position is not finite
    effects: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # the centred coordinates
    sites: Memory | None = None  # state, with two rows: precision and slope; see `library/centring.py`
    transitions: Sequence[Transition] = ()  # each iteration makes these in order, and then one of NUTS
    metric: Metric | None = None  # what warm-up refits once the chains pool their draws, if not the default
    has_slow_directions: bool = False  # which a metric misses, so that warm-up may make trees run on past their turns
    stepped: Stepped | None = None
    later: Later | None = None
    latent: "LatentBlock | None" = None  # with one, the chains do without NUTS, and `widened` gives a target for NUTS
    # Rows: for each coordinate, its prior's centre, and how far from there the prior and the arithmetic let it lie.
    extent: NDArray[np.float64] | None = None
    # As `start`, for a position that is dispersed already. What is discrete or stepped is dispersed to match.
    scatter: Callable[[Workspace, Position, int], None] | None = None
    widenings: int = 0  # how many times the limits on summed counts have been raised
    widened: Callable[[int], "Target"] | None = None  # the same target, after so many
    is_at_limit: Callable[[Workspace, Position], bool] = lambda workspace, position: False  # of a summed count
    # A wider target, where the limits leave out part of the posterior; else None. The positions are the workspaces'.
    outgrown: Callable[[list[Workspace], Sequence[Position]], "Target | None"] = lambda workspaces, positions: None
    is_unfit: Callable[[list[Workspace]], bool] = lambda workspaces: False  # already in warm-up, and so `outgrown`
    acceptance: Callable[[list[Workspace]], dict[str, float]] = lambda workspaces: {}  # of Metropolis updates

    @property
    def moves_locally(self) -> bool:
        return any(transition.is_local for transition in self.transitions)

    @property
    def moves_by_nuts_alone(self) -> bool:
        return all(transition.only_tunes for transition in self.transitions)
