"""Distributions beyond JAGS's core, each with a point and what another implementation gives there."""

import numpy as np
from scipy import linalg, stats

# The density, from density(y, x) in OpenBUGS 3.2.3.
OF_OPENBUGS = {
    "df(4, 10, 0.2, 4)": (0.9, 0.5977603), "dgev(1, 2, 0.3)": (0.9, 0.1865), "dgpar(0.2, 2, 0.3)": (0.9, 0.3243895),
    "dgeom(0.3)": (2, 0.21), "dgeom0(0.3)": (2, 0.147),
    "dburrXII(0.7, 1.6)": (0.9, 0.371213), "dexp.power(0.7, 1.6)": (0.9, 0.2616056),
    "dexp.weib(0.7, 1.6)": (0.9, 0.3377436), "dext.exp(0.7, 1.6)": (0.9, 0.3075217),
    "dext.weib(0.7, 1.6)": (0.9, 0.2983969), "dflex.weib(0.7, 1.6)": (0.9, 0.6181314),
    "dgen.exp(0.7, 1.6)": (0.9, 0.2877824), "dgp.weib(0.7, 1.6)": (0.9, 0.2666683), "dgpz(0.7, 1.6)": (0.9, 0.4041523),
    "dinv.gauss(0.7, 1.6)": (0.9, 0.5496584), "dinv.weib(0.7, 1.6)": (0.9, 0.2606701),
    "dlin.fr(0.7, 1.6)": (0.9, 0.596191), "dlogistic.exp(0.7, 1.6)": (0.9, 0.3117179),
    "dlog.logis(0.7, 1.6)": (0.9, 0.1867675), "dlog.weib(0.7, 1.6)": (0.9, 0.2280587),
    "dweib.modified(0.7, 1.6, 0.4)": (0.9, 0.7908658),
    "dbs(0.7, 1.6)": (0.9, 0.9322483 / 2), "dburrX(0.7, 1.6)": (0.9, 0.2111223 * 2),  # its constants are wrong
}  # fmt: skip

RATES = np.array([[-0.5, 0.4, 0.1], [0.2, -0.9, 0.7], [0, 0, 0]])


def wiener_density(x, separation, delay, bias, drift):
    """Feller's series, with terms enough for any time."""
    bias, drift = (1 - bias, -drift) if x > 0 else (bias, drift)
    k, time = np.arange(1, 400), abs(x) - delay
    modes = k * np.sin(k * np.pi * bias) * np.exp(-((k * np.pi / separation) ** 2) * time / 2)
    return np.pi / separation**2 * np.exp(-drift * separation * bias - drift**2 * time / 2) * modes.sum()


# The first two are the same law, and from logdensity.scaled.gamma in JAGS 4.3.1.
OF_MODULES = {
    "dscaled.gamma(2, 4)": (0.7, np.exp(-1.3527695)),
    "dscaled.wishart(2, 4)": (0.7, np.exp(-1.3527695)),
    "dmstate(2, 1.5, rates)": (3, linalg.expm(1.5 * RATES)[1, 2]),
    "dwiener(1.4, 0.2, 0.4, 0.8)": (-0.7, wiener_density(-0.7, 1.4, 0.2, 0.4, 0.8)),
    "dwieners(0.14, 0.2, 0.4, 0.08, 0.1)": (1.9, wiener_density(1.9, 1.4, 0.2, 0.4, 0.8)),
    "dordered.logit(0.5, c(-1, 1))": (2, np.diff(stats.logistic.cdf([-1, 1], 0.5))[0]),
    "dordered.probit(0.5, c(-1, 1))": (3, stats.norm.sf(1, 0.5)),
    "dordered.cloglog(0, c(-1, 1))": (1, stats.gumbel_l.cdf(-1)),
    "dpois.conv(c(0.5, 2))": (3, stats.poisson.pmf(3, 2.5)),
    "dpar2(3, 2, -1)": (0.9, stats.lomax.pdf(0.9, 3, -1, 2)),
    "dlomax(3, 2)": (0.9, stats.lomax.pdf(0.9, 3, 0, 2)),
    "dmouch(2)": (0.9, 2 / (0.9 + 2) ** 2),
    "dgenpar(2, -1, 0.3)": (0.9, stats.genpareto.pdf(0.9, 0.3, -1, 2)),
    "dhalfcauchy(2)": (0.9, stats.halfcauchy.pdf(0.9, 0, 2)),
}
