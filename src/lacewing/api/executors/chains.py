"""Chains on an executor. A task takes a chain's state, draws a round, and gives the state back.

Workers keep nothing but compiled models, so a task that is lost can be run again anywhere, to the same draws.
"""

import pickle
import threading
from collections import OrderedDict
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from uuid import uuid4

from lacewing.api.executors.choosing import describe
from lacewing.api.problem import Problem
from lacewing.common.errors import LacewingError
from lacewing.common.waiting import POLL_SECONDS
from lacewing.inference.chain import Chain
from lacewing.inference.pool import Pool, Rows, one_blas_thread
from lacewing.inference.progress import Progress
from lacewing.inference.state import State, chain_from, restore_chain, save_chain
from lacewing.target.plan import SamplerChoice
from lacewing.target.quantities import Quantity
from lacewing.target.target import Target

SMALL_BYTES = 50_000  # a larger model is sent only to a worker that asks for it
MOST_KEPT_TARGETS = 4

_targets: OrderedDict[tuple[str, int], Target] = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class Order:
    """What a worker needs to compile a run's target for its own CPU."""

    name: str
    max_depth: int
    recipe: bytes | None
    widenings: int = 0

    @staticmethod
    def of(model: Problem, recorded: list[Quantity], choice: SamplerChoice, max_depth: int) -> "Order":
        return Order(uuid4().hex, max_depth, pickle.dumps((model._remade(Problem, model.data), recorded, choice)))

    def target(self) -> Target | None:
        key = self.name, self.widenings
        with _lock:
            if key not in _targets:
                if self.recipe is None:
                    return None
                model, recorded, choice = pickle.loads(self.recipe)
                target = model._target(recorded, choice)
                _targets[key] = target.widened(self.widenings) if self.widenings else target
                if len(_targets) > MOST_KEPT_TARGETS:
                    _targets.popitem(last=False)
            _targets.move_to_end(key)
            return _targets[key]


def draw_round(order: Order, state: State, size: int, widths: list[int | None], thin: int) -> tuple[State, Rows] | None:
    """On a worker. Gives None to ask for the recipe."""
    if (target := order.target()) is None:
        return None
    chain, rows = chain_from(target, state, order.max_depth), Rows.allocate(1, size, *widths).part(0)
    with one_blas_thread:
        chain.advance(*rows, thin)
    return save_chain(chain), rows


class RemotePool(Pool):
    """Starts, scouts and the adaptation between windows stay on this machine's threads."""

    least_round_seconds = 2.0  # long beside the cost of a task

    def __init__(self, workers: Executor, order: Order, threads: ThreadPoolExecutor, progress: Progress) -> None:
        super().__init__(threads, progress)
        self.workers, self.order = workers, order

    @contextmanager
    def working_on(self, chains: list[Chain], widenings: int, cores: int) -> Iterator[None]:
        self.order = replace(self.order, widenings=widenings)
        yield

    def advance(self, chains: list[Chain], rows: Rows, thin: int) -> None:
        size, widths = rows.stats.shape[1], [None if part is None else part.shape[2] for part in rows[1:]]
        brief = self.order if len(self.order.recipe or b"") <= SMALL_BYTES else replace(self.order, recipe=None)
        pending: dict[Future, int] = {}

        def send(number: int, order: Order) -> None:
            # Within a partial, Dask does not search the arguments for tasks.
            task = partial(draw_round, order, save_chain(chains[number]), size, widths, thin)
            pending[self.workers.submit(task)] = number

        try:
            for number in range(len(chains)):
                send(number, brief)
            while pending:
                self.progress.show([size * (number not in pending.values()) for number in range(len(chains))])
                for future in wait(pending, POLL_SECONDS, FIRST_COMPLETED).done:
                    number = pending.pop(future)
                    if (result := future.result()) is None:
                        send(number, self.order)
                    else:
                        restore_chain(chains[number], result[0])
                        rows.part(number).assign(result[1])
        except LacewingError:
            raise
        except Exception as error:  # each kind of executor fails in its own ways
            mend = "Workers need the same version of lacewing. A run that has an output can be resumed."
            raise LacewingError(f"the executor failed: {describe(error)}", mend=mend) from error
        finally:
            for future in pending:
                future.cancel()
        self.progress.complete([size] * len(chains))
