"""Where random numbers may be drawn, and where the log density may be touched."""

from lacewing.common.errors import LacewingError, Location
from lacewing.languages.stan.checker.scope import Scope


def require_permitted(function: str, location: Location, scope: Scope) -> None:
    """A function's suffix says what it does, and so where it can be called."""
    if function.endswith("_rng"):
        if scope.in_block_declaration:
            mend = "Draw the value in transformed data, and give it a name."
            raise LacewingError(
                f"{function} cannot be used in the sizes or bounds of a block's variable.", location, mend
            )
        _require(function, location, scope, ("transformed data", "generated quantities"), ("_rng",))
    elif function.endswith("_lp") or function == "target":
        _require(function, location, scope, ("transformed parameters", "model"), ("_lp",))
    elif function.endswith(("_lupdf", "_lupmf")):
        _require(function, location, scope, ("model",), ("_lpdf", "_lpmf"))
    elif changes_jacobian(function, scope):
        require_jacobian_access(function, location, scope)


def changes_jacobian(function: str, scope: Scope) -> bool:
    """The suffix had no meaning before Stan 2.36, so a user's function has it only if it goes on to use it."""
    return function.endswith("_jacobian") and function not in scope.plain_jacobians


def require_target_access(what: str, location: Location, scope: Scope) -> None:
    _require(what, location, scope, ("model",), ("_lp",))


def require_jacobian_access(what: str, location: Location, scope: Scope) -> None:
    _require(what, location, scope, ("transformed parameters",), ("_jacobian",))


def _require(what: str, location: Location, scope: Scope, blocks: tuple[str, ...], suffixes: tuple[str, ...]) -> None:
    if scope.block not in blocks and not scope.in_function(*suffixes):
        here = f"the function {scope.function.name}" if scope.function else f"the {scope.block} block"
        mend = f"It belongs in {' or '.join(blocks)}, or in a function whose name ends in {' or '.join(suffixes)}."
        raise LacewingError(f"{what} cannot be used in {here}.", location, mend)
