"""A covariance matrix made of sds and a correlation matrix with the LKJ prior."""

from lacewing.models.priors import Prior, number
from lacewing.models.script import Script, comment, loop


def lkj_covariance(script: Script, matrix: str, sds: str, size: int, tag: str = "") -> list[str]:
    """Lines that define `matrix` from the vector `sds`. `tag` keeps the helpers of several matrices apart."""
    (shape,) = script.priors.of_matrix("cor", Prior("lkj", (1,)), "1 is uniform over correlation matrices").args
    share, root, left = (f"{name}{tag}" for name in ("share", "root", "left"))
    if size == 2:
        return [
            f"{share} ~ dbeta({number(shape)}, {number(shape)})  # the correlation, moved to (0, 1)",
            f"{matrix}[1, 1] <- {sds}[1]^2",
            f"{matrix}[2, 2] <- {sds}[2]^2",
            f"{matrix}[1, 2] <- (2 * {share} - 1) * {sds}[1] * {sds}[2]",
            f"{matrix}[2, 1] <- {matrix}[1, 2]",
        ]
    # Lewandowski, Kurowicka and Joe's vine: independent betas for the partial correlations.
    weight = f"{number(shape + (size - 1) / 2)} - c / 2"
    return [
        comment(f"LKJ({number(shape)}): partial correlations, moved to (0, 1), fill a Cholesky factor row by row"),
        loop(
            f"r in 1:{size}",
            f"{left}[r, 1] <- 1",
            loop(
                "c in 1:(r - 1)",
                f"{share}[r, c] ~ dbeta({weight}, {weight})",
                f"{root}[r, c] <- (2 * {share}[r, c] - 1) * sqrt({left}[r, c])",
                f"{root}[c, r] <- 0",
                f"{left}[r, c + 1] <- {left}[r, c] * 4 * {share}[r, c] * (1 - {share}[r, c])",
            ),
            f"{root}[r, r] <- sqrt({left}[r, r])",
            loop(f"c in 1:{size}", f"{matrix}[r, c] <- {sds}[r] * {sds}[c] * inprod({root}[r, ], {root}[c, ])"),
        ),
    ]
