"""A stand-in for CmdStan, so that CmdStanPy, cmdstanr and brms run on lacewing.

`folder` writes the installation, whose scripts all lead to `__main__`. Clients start a process for each step and each
chain, so every module here imports only what its own step needs.
"""
