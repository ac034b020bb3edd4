"""The distributions of nimbleEcology, written out with the latent states that they sum over.

The planner sums the states out again. Those of `y` are called `y.state`, and have its indices.
"""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from lacewing.common.errors import LacewingError
from lacewing.languages.bugs.syntax import Apply, Bounds, Loop, Name, Node, Number, Relation

Index = Node | None  # None keeps a range as it is


def _is_range(index: Index) -> bool:
    return index is None or (isinstance(index, Apply) and index.name == ":")


class _Writer:
    """Writes relations in place of one, whose arguments are `given` by name."""

    def __init__(self, relation: Relation, name: str, given: dict[str, Node]) -> None:
        self.relation, self.name, self.at = relation, name, relation.value.location
        self.nodes = given | {
            "y": relation.target,
            "state": replace(relation.target, name=f"{relation.target.name}.state"),
        }
        self.one, self.t, self.j = (
            Number(1.0, self.at),
            Name("the occasion", (), self.at),
            Name("the visit", (), self.at),
        )
        self.before = self.call("-", self.t, self.one)

    def call(self, name: str, *args: Node) -> Apply:
        return Apply(name, args, self.at)

    def get(self, key: str, *positions: Index) -> Name:
        """An element or a row of an array, by its positions within the ranges that are written."""
        node, remaining = self.nodes[key], iter(positions)
        indices = node.indices or (None,) * len(positions) if isinstance(node, Name) else ()
        if not isinstance(node, Name) or sum(map(_is_range, indices)) != len(positions):
            role = "the node" if key in ("y", "state") else f"the {key}"
            cause = f"{role} of {self.name} must be an array with {len(positions)} range{'s' * (len(positions) > 1)}"
            raise LacewingError(cause, node.location, "Write it with its ranges, as in p[i, 1:n].")

        def chosen(index: Index) -> Index:
            if not _is_range(index) or (position := next(remaining)) is None:
                return index
            return (
                self.call("+", self.call("-", index.args[0], self.one), position)
                if isinstance(index, Apply)
                else position
            )

        return replace(node, indices=tuple(map(chosen, indices)))

    def parameter(self, key: str, kind: str, *positions: Node) -> Node:
        """Its name's letter says whether it is a scalar, a vector or a matrix."""
        return self.nodes[key] if kind == "s" else self.get(key, *positions[: 1 + (kind == "m")])

    def occasions(self, first: float = 1.0) -> Loop:
        ranges = [index for index in self.relation.target.indices if _is_range(index)]
        if not ranges or not isinstance(ranges[0], Apply):
            raise LacewingError(f"the node of {self.name} needs its range", self.at, "Write it as in y[i, 1:n].")
        count = self.call("+", self.call("-", *ranges[0].args[::-1]), self.one)
        return Loop(self.t.name, self.call(":", Number(first, self.at), count))

    def draw(self, target: Name, law: str, *args: Node, loops: tuple[Loop, ...] = ()) -> Relation:
        return Relation(target, self.call(law, *args), (*self.relation.loops, *loops), is_stochastic=True)


def _occupancy(kind: str, w: _Writer) -> Iterator[Relation]:
    yield w.draw(state := w.get("state", w.one), "dbern", w.nodes["probOcc"])
    yield w.draw(
        w.get("y", w.t), "dbern", w.call("*", state, w.parameter("probDetect", kind, w.t)), loops=(w.occasions(),)
    )


def _abundance(kind: str, w: _Writer) -> Iterator[Relation]:
    """The limits only cut the sum short, and -1 leaves one open."""
    count = w.draw(state := w.get("state", w.one), "dpois", w.nodes["lambda"])
    least, most = (w.nodes.get(key, w.call("-", w.one)) for key in ("Nmin", "Nmax"))
    upper = w.call("ifelse", w.call("<", most, Number(0.0, w.at)), Number(float("inf"), w.at), most)
    yield count if least == most == w.call("-", w.one) else replace(count, bounds=Bounds("C", least, upper))
    yield w.draw(w.get("y", w.t), "dbin", w.parameter("prob", kind, w.t), state, loops=(w.occasions(),))


def _survival(kinds: str, w: _Writer) -> Iterator[Relation]:
    """A history starts with the first capture."""
    state, later = w.get("state", w.t), (w.occasions(2),)
    yield Relation(w.get("state", w.one), w.one, w.relation.loops)
    yield w.draw(w.get("y", w.one), "dbern", w.one)
    survives = w.call("*", w.get("state", w.before), w.parameter("probSurvive", kinds[0], w.before))
    yield w.draw(state, "dbern", survives, loops=later)
    yield w.draw(w.get("y", w.t), "dbern", w.call("*", state, w.parameter("probCapture", kinds[1], w.t)), loops=later)


def _dynamic_occupancy(kinds: str, w: _Writer) -> Iterator[Relation]:
    state, earlier = w.get("state", w.t, w.one), w.get("state", w.before, w.one)
    stays, arrives = (
        w.parameter(key, k, w.before) for key, k in zip(("probPersist", "probColonize"), kinds, strict=False)
    )
    chance = w.call("+", w.call("*", earlier, stays), w.call("*", w.call("-", w.one, earlier), arrives))
    visits = w.occasions(), Loop(w.j.name, w.call(":", w.get("start", w.t), w.get("end", w.t)))
    yield w.draw(w.get("state", w.one, w.one), "dbern", w.nodes["init"])
    yield w.draw(state, "dbern", chance, loops=(w.occasions(2),))
    yield w.draw(w.get("y", w.t, w.j), "dbern", w.call("*", state, w.parameter("p", kinds[2], w.t, w.j)), loops=visits)


def _hidden_markov(moves_vary: bool, emissions_vary: bool, w: _Writer) -> Iterator[Relation]:
    state = w.get("state", w.t)
    moves = w.get("probTrans", w.get("state", w.before), None, *[w.before] * moves_vary)
    yield w.draw(w.get("state", w.one), "dcat", w.nodes["init"])
    yield w.draw(state, "dcat", moves, loops=(w.occasions(2),))
    yield w.draw(
        w.get("y", w.t), "dcat", w.get("probObs", state, None, *[w.t] * emissions_vary), loops=(w.occasions(),)
    )


def _kinds(*letters: str) -> list[str]:
    return ["".join(kinds) for kinds in itertools.product(*letters)]


# The parameters that must be given, the others, and what writes the relations.
ECOLOGY: dict[str, tuple[str, str, Callable[[_Writer], Iterator[Relation]]]] = {
    **{f"dOcc_{kind}": ("probOcc probDetect", "len", partial(_occupancy, kind)) for kind in "sv"},
    **{f"dCJS_{kinds}": ("probSurvive probCapture", "len", partial(_survival, kinds)) for kinds in _kinds("sv", "sv")},
    **{
        f"dNmixture{version}_{kind}": ("lambda prob", "Nmin Nmax len", partial(_abundance, kind))
        for version in ("", "AD")
        for kind in "sv"
    },
    **{
        f"dDynOcc_{kinds}": ("init probPersist probColonize p start end", "", partial(_dynamic_occupancy, kinds))
        for kinds in _kinds("sv", "sv", "svm")
    },
    **{
        f"d{'D' * moves}HMM{'o' * emissions}": (
            "init probObs probTrans",
            "len checkRowSums",
            partial(_hidden_markov, moves, emissions),
        )
        for moves in (False, True)
        for emissions in (False, True)
    },
}


def written_out(relation: Relation, name: str, given: dict[str, Node]) -> list[Relation]:
    if relation.bounds:
        raise LacewingError(f"{relation.bounds.kind}(,) cannot be used with {name}", relation.value.location)
    return list(ECOLOGY[name][2](_Writer(relation, name, given)))
