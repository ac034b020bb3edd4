"""Users' own distributions and functions, under the names that their BUGS text calls."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from lacewing.common.errors import LacewingError, Location
from lacewing.compiler.ir import KernelError, is_scalar
from lacewing.graph.expression_builder import ExpressionBuilder
from lacewing.graph.expressions import Expr, Function
from lacewing.languages.bugs import functionals
from lacewing.languages.bugs.dialects import NIMBLE, Reading
from lacewing.languages.bugs.distributions import LAWS, Law, hypergeometric_in
from lacewing.languages.bugs.functions import ANY_COUNT, BUILTINS, Builtin, equals_in
from lacewing.languages.bugs.kriging import KRIGING_LAWS
from lacewing.languages.bugs.maps import BOUNDS
from lacewing.languages.bugs.modifiers import MODIFIED_LAWS
from lacewing.languages.bugs.nimble_laws import NIMBLE_LAWS
from lacewing.languages.bugs.r_functions import AS_IN_NIMBLE, R_FUNCTIONS
from lacewing.library.distribution import Distribution
from lacewing.library.special import log1m_exp

_KERNELS = ("log_density", "draw", "log_cdf", "log_ccdf", "quantile")


def tables_with(extensions: Mapping[str, object], reading: Reading) -> tuple[dict[str, Builtin], dict[str, Law]]:
    builtins = BUILTINS | R_FUNCTIONS | BOUNDS | functionals.BUILTINS
    builtins |= AS_IN_NIMBLE if reading.dialect == NIMBLE else {"equals": equals_in(reading)}
    laws = LAWS | MODIFIED_LAWS | NIMBLE_LAWS | KRIGING_LAWS | {"dhyper": hypergeometric_in(reading)}
    for name, extension in extensions.items():
        if isinstance(extension, Distribution):
            laws[name] = _own_law(name, extension)
        elif callable(extension):
            builtins[name] = _own_function(name, extension)
        else:
            raise LacewingError(f"the extension {name} is neither a kernel nor a Distribution")
    return builtins, laws


def _guarded(name: str, kernel: Callable[..., Any], location: Location | None = None) -> Callable[..., Any]:
    """A kernel is first run when code is made, so that is when its faults show."""

    def call(*args: Any) -> Any:
        try:
            return kernel(*args)
        except (KernelError, TypeError, AttributeError) as error:
            mend = "Check that it is marked with @lw.kernel, and the number and shapes of its arguments."
            raise LacewingError(f"{name} cannot be compiled: {error}", location, mend) from error

    return call


def _own_function(name: str, kernel: Callable[..., Any]) -> Builtin:
    def make(builder: ExpressionBuilder, *args: Expr) -> Expr:
        def scalar(*values: Any) -> Any:
            if not is_scalar(result := kernel(*values)):
                raise KernelError("it must give a single number")
            return result

        return builder.call(Function(name, _guarded(name, scalar, builder.location), may_be_infinite=True), *args)

    return Builtin(make, ANY_COUNT)


def _own_law(name: str, distribution: Distribution) -> Law:
    """Either tail gives the other."""
    kernels = {field: _guarded(name, kernel) for field in _KERNELS if (kernel := getattr(distribution, field))}
    if tail := kernels.get("log_cdf") or kernels.get("log_ccdf"):
        kernels = dict.fromkeys(("log_cdf", "log_ccdf"), lambda *args: log1m_exp(tail(*args))) | kernels
    marks = ("", "[]", "[,]")
    words = [role.replace(" ", "_") + marks[distribution.rank_of(k)] for k, role in enumerate(distribution.parameters)]
    return Law(replace(distribution, **kernels), " ".join(words))  # type: ignore[arg-type]
