"""Models independent of language: variables, statements and rewrites of them."""
