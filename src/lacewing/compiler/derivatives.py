"""The derivative of each pure operation."""

from collections.abc import Callable

from lacewing.compiler.algebra import apply
from lacewing.compiler.ir import KernelError, Node, Scalar

Primal = Callable[[Scalar], Scalar]


def partial(node: Node, position: int, primal: Primal) -> Scalar:
    """The derivative of a node with respect to one argument. `primal` fetches values of the forward sweep."""
    args = node.args
    match node.op:
        case "add" | "with_logs":
            return 1.0
        case "sub":
            return -1.0 if position else 1.0
        case "neg":
            return -1.0
        case "mul":
            return primal(args[1 - position])
        case "div":
            reciprocal = primal(node) if args[0] == 1 else apply("div", 1.0, primal(args[1]))
            return -(primal(node) * reciprocal) if position else reciprocal
        case "abs":
            return apply("select", primal(args[0]) < 0, -1.0, apply("select", primal(args[0]) > 0, 1.0, 0.0))
        case "sqrt":
            # As in Stan, a root of what has underflowed to 0 has no slope; an infinite one would end as NaN.
            return apply("select", apply("eq", primal(node), 0.0), 0.0, 0.5 * apply("div", 1.0, primal(node)))
        case "exp":
            return primal(node)
        case "log":
            return apply("div", 1.0, primal(args[0]))
        case "log1p" | "log1p_unit":
            return apply("div", 1.0, 1.0 + primal(args[0]))
        case "lgamma":
            return apply("digamma", primal(args[0]))
        case "with_partials":
            return primal(args[position + 1])
    raise KernelError(f"{node.attr or node.op} has no derivative; state one with with_partials")
