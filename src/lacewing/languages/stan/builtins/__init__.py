"""Stan's built-in functions, as tables from their names onto `lacewing.library`.

Each entry takes the `Site` of the call, which has the types, and then the values of the arguments.
"""

from collections.abc import Callable

from lacewing.languages.stan.builtins import (
    constraints,
    constructors,
    distributions,
    higher_order,
    linear_algebra,
    reductions,
    reshaping,
    scalar,
    statistical,
)
from lacewing.languages.stan.runtime.values import Value

_TABLES = (constraints, constructors, distributions, higher_order, linear_algebra, reductions, reshaping, statistical)
FUNCTIONS: dict[str, Callable[..., Value]] = {
    name: function for table in (scalar, *_TABLES) for name, function in table.FUNCTIONS.items()
}
