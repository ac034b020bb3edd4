"""Stan's static checks. `check` turns a parsed program into the typed tree that `syntax` describes."""

from lacewing.languages.stan.checker.program import check

__all__ = ["check"]
