"""Why a run has not converged, and what to try. These are guesses from the draws, and are worded so."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from lacewing.common.arrays import Floats
from lacewing.common.wording import listing
from lacewing.inference.convergence import FEW_VALUES, MAX_SHORTFALL, Verdict, divergent, flags
from lacewing.inference.mixing import FEWEST_DRAWS
from lacewing.results import patterns
from lacewing.results.record import RunRecord
from lacewing.results.table import Positions, Table, indices

EXAMINED_SUSPECTS = 20
EXAMINED_SCALES = 100
EXAMINED_DRAWS = 2000  # a chain, evenly spaced
FEWEST_FOR_PATTERNS = 40  # draws a chain
MOST_COMPONENTS = 20  # of a mixture
SATURATED_SHARE = 0.1  # of draws at the greatest tree depth
SHOWN_FINDINGS = 4
VAST = 1e300
FAR_ORDERS = 30.0  # natural logs


@dataclass(frozen=True)
class Finding:
    """A likely cause of a failure to converge.

    It is time, version, overflow, stuck, labels, warmup, funnel, modes, ridge, drift, discrete, divergences, depth,
    slow or unmonitored.
    """

    cause: str
    quantities: list[str]
    evidence: str
    advice: str

    def __str__(self) -> str:
        return f"{self.evidence} {self.advice}"


def diagnose(table: Table, verdict: Verdict, run: RunRecord) -> list[Finding]:
    if verdict.converged or run.approximation:
        return []
    findings = _from_draws(table, verdict) if table.draws.length >= FEWEST_DRAWS else []
    if run.unmonitored and verdict.failing:
        evidence = f"The chains also differ in unknowns that are not monitored: {listing(run.unmonitored)}."
        advice = "They may be what holds the rest back. Add them to `monitor` to see how they move."
        findings.append(Finding("unmonitored", run.unmonitored, evidence, advice))
    if run.timed_out:
        advice = "Go on from there with `extend`, or with `lacewing resume` if the fit was saved."
        findings.append(Finding("time", [], "The run was stopped by `max_time` before it had finished.", advice))
    return findings


def _from_draws(table: Table, verdict: Verdict) -> list[Finding]:
    """The most specific findings come first. A quantity that one explains is not offered to the next."""
    if verdict.changed:
        evidence = "The other version may have had a fault that touched this model, or its chains had not converged."
        return [Finding("version", verdict.changed, evidence, "Fit the model afresh, without the old draws.")]
    case = _Case(table, verdict)
    tests = [_overflow, _cut_off, _stuck]
    if table.draws.values.shape[1] >= FEWEST_FOR_PATTERNS:
        tests += [_switched_labels, _short_warmup, _funnel, _separate_modes, _ridge, _drift, _rare_jumps]
    with np.errstate(all="ignore"):
        findings = [finding for test in [*tests, _divergences, _tree_depth] for finding in test(case)]
    if verdict.failing and (case.suspects or not findings):
        findings.append(_slow(case))
    return findings[:SHOWN_FINDINGS]


class _Case:
    """The draws under examination, and the failing columns that nothing has explained yet."""

    def __init__(self, table: Table, verdict: Verdict) -> None:
        self.table, self.verdict = table, verdict
        draws = table.draws
        every = ceil(draws.values.shape[1] / EXAMINED_DRAWS)
        self.values = draws.values[:, ::every]
        longest = max((draws.statistic("lp")[:, span] for span in draws.spans), key=np.size)
        self.log_density = longest[:, ::every].astype(float)
        self.diverged = divergent(draws)
        self.discrete = flags(draws, "discrete")
        unknown = flags(draws, "unknown")
        self.continuous = unknown & ~self.discrete
        # Derived quantities only inherit their trouble, so they are examined where no unknown fails.
        failing = table.columns_of(verdict.failing)
        self.suspects = [column for column in failing if unknown[column]] or failing
        self.divergences_explained = not verdict.too_many_divergences

    def examined(self) -> list[int]:
        """The continuous come first, since a mixture's many indicators only follow its components."""
        suspects = sorted(self.suspects, key=self.discrete.__getitem__)
        return [c for c in suspects[:EXAMINED_SUSPECTS] if np.isfinite(self.values[:, :, c]).all()]

    def explain(self, columns: list[int] | Positions) -> list[str]:
        """Clear these columns of suspicion, and return their labels."""
        cleared = set(columns)
        self.suspects = [column for column in self.suspects if column not in cleared]
        return [self.table.labels[column] for column in columns]

    def arrays(self) -> Iterator[tuple[str, Positions]]:
        """The continuous unknowns of each variable that has several."""
        for name, pick in self.table.variables.items():
            if len(columns := pick.columns[self.continuous[pick.columns]]) > 2:
                yield name, columns

    def scale_candidates(self) -> list[int]:
        """Continuous unknowns, from the smallest variables first."""
        leading = self.table.leading(EXAMINED_SCALES, self.examined())
        return [column for column in leading if self.continuous[column]]

    def fibres(self, column: int) -> Iterator[Positions]:
        """The short rows, columns and so on of an array that pass through one element."""
        pick = next(pick for pick in self.table.variables.values() if column in pick.columns)
        same = [index == index[column - pick.columns[0]] for index in indices(pick.quantity)]
        for axis in range(len(same)):
            along = np.all([self.continuous[pick.columns], *same[:axis], *same[axis + 1 :]], axis=0)
            if 2 <= along.sum() <= MOST_COMPONENTS:
                yield pick.columns[along]


def _overflow(case: _Case) -> Iterator[Finding]:
    vast = [c for c in case.suspects if case.continuous[c] and (np.abs(case.values[:, :, c]) > VAST).any()]
    if names := case.explain(vast):
        yield Finding(
            "drift",
            names,
            f"The draws of {listing(names)} grow until they overflow: the posterior may be improper.",
            "Check that the data bear on it, and give it a proper prior on a plausible scale.",
        )


def _cut_off(case: _Case) -> Iterator[Finding]:
    if not case.verdict.too_many_overflows:
        return
    stopped, values = case.table.draws.stats["overflowed"], case.table.draws.values
    candidates = case.scale_candidates()
    # The culprit spans the most orders of magnitude, or else the most of the real line.
    sizes = np.abs(values[:, :, candidates]).clip(np.finfo(float).tiny).reshape(stopped.size, -1)
    reach = np.fmax(np.ptp(np.log(sizes), axis=0), np.log(sizes).max(axis=0) + FAR_ORDERS / 2)
    names, evidence = [], "The arithmetic gives out where the density is still high."
    if candidates and np.nanmax(reach, initial=0) > FAR_ORDERS / 2:
        column = candidates[int(np.nanargmax(reach))]
        names, own = case.explain([column]), values[:, :, column]
        evidence = f"The draws of {names[0]} range from {own.min():.3g} to {own.max():.3g}, and are cut off there."
    advice = (
        "If the posterior may be improper, use a proper prior on a plausible scale. Otherwise write ratios of "
        "exponentials or of tiny numbers on the log scale, or with the built-in links."
    )
    yield Finding("overflow", names, evidence, advice)


def _stuck(case: _Case) -> Iterator[Finding]:
    still = [c for c in case.suspects if case.continuous[c] and (case.values[:, :, c] == case.values[:, :1, c]).all()]
    if names := case.explain(still):
        yield Finding(
            "stuck",
            names,
            f"Every chain stayed at one value of {listing(names)}, so all proposals were refused.",
            "Look for a constraint that leaves no room to move, or a starting value on the edge of the support.",
        )


def _switched_labels(case: _Case) -> Iterator[Finding]:
    names = []
    for column in case.examined():
        for fibre in case.fibres(column) if column in case.suspects else ():
            if patterns.swap_places(case.values[:, :, fibre]):
                names += case.explain(fibre)
    if names:
        case.suspects = []  # every other parameter of the components switches with them
        yield Finding(
            "labels",
            names,
            f"{listing(names)} trade places, but agree once they are sorted: the labels of the components switch.",
            "Order the components in the model (`sort` in BUGS, `ordered` in Stan), "
            "or report only what does not depend on their labels.",
        )


def _short_warmup(case: _Case) -> Iterator[Finding]:
    if patterns.climbs_then_settles(case.log_density):
        yield Finding(
            "warmup",
            case.explain(case.suspects),
            "The log density was still climbing in the first draws, so a chain had not yet reached the posterior.",
            "Give a longer `warmup`, or better `inits`.",
        )


def _funnel(case: _Case) -> Iterator[Finding]:
    candidates = case.scale_candidates()
    for name, effects in case.arrays():
        scales = [column for column in candidates if column not in effects]
        found = patterns.governing_scale(case.values[:, :, effects[:EXAMINED_SCALES]], case.values[:, :, scales])
        if found is None:
            continue
        scale, neck = scales[found[0]], found[1]
        gathered = patterns.gathering(case.table.draws.values[:, :, scale], case.diverged)
        diverges_in_neck = gathered * neck > patterns.GATHERED
        if diverges_in_neck or scale in case.suspects:
            case.divergences_explained = True
            case.explain(effects)
            (label,) = case.explain([scale])
            yield Finding(
                "funnel",
                [label, name],
                f"The elements of {name} squeeze together where {label} is {'large' if neck > 0 else 'small'}"
                f"{', and the divergences gather there' if diverges_in_neck else ''}: probably a funnel.",
                f"Write {name} as its mean plus its sd times a standard normal, give {label} a prior that keeps it "
                "from that extreme, or raise `target_accept`.",
            )


def _separate_modes(case: _Case) -> Iterator[Finding]:
    apart = [c for c in case.examined() if not case.discrete[c] and patterns.settle_apart(case.values[:, :, c])]
    if not (names := case.explain(apart)):
        return
    case.suspects = []  # all else differs between the modes too
    places = listing([f"{place:.3g}" for place in np.median(case.values[:, :, apart[0]], axis=1)], 8)
    evidence = f"Each chain is steady, but they settle in different places ({names[0]} near {places}): separate modes."
    heights = np.median(case.log_density, axis=1)
    if np.ptp(heights) > 3 * np.median(case.log_density.std(axis=1)):
        evidence += f" The log density of chain {heights.argmin() + 1} is {np.ptp(heights):.1f} below the best."
    yield Finding(
        "modes",
        names,
        evidence,
        "More draws will not weigh the modes. Rule out those that make no sense with a prior or a constraint, "
        "such as a fixed sign, or study each by giving `inits`.",
    )


def _ridge(case: _Case) -> Iterator[Finding]:
    suspects = [column for column in case.examined() if case.continuous[column]]
    if not suspects:
        return
    # An intercept trades against the mean of a set of effects, more than against any one of them.
    partners = [(case.table.labels[c], np.array([c])) for c in dict.fromkeys([*suspects, *case.scale_candidates()])]
    partners += [(f"the mean of {name}", columns) for name, columns in case.arrays()]
    series: Floats = np.stack([case.values[:, :, columns].mean(axis=2) for _, columns in partners], axis=2)
    for column in suspects:
        if column not in case.suspects:
            continue
        correlations = patterns.lockstep(case.values[:, :, column], series)
        correlations[[column in columns for _, columns in partners]] = 0
        best = int(np.abs(correlations).argmax())
        if abs(correlations[best]) > patterns.RIDGE_CORRELATION:
            partner, columns = partners[best]
            label = case.explain([column, *columns])[0]
            endless = patterns.wanders(case.values[:, :, column])
            yield Finding(
                "ridge",
                [label, partner.removeprefix("the mean of ")],
                f"{label} and {partner} move together (correlation {correlations[best]:.3f}): a ridge, "
                "on which the data fix a combination of the two and hardly either one."
                + (" The chains drift along it without settling, so the posterior may be improper." if endless else ""),
                "Centre the covariates, drop or fix one of the two, or give one an informative prior.",
            )


def _drift(case: _Case) -> Iterator[Finding]:
    drifting = [c for c in case.examined() if not case.discrete[c] and patterns.wanders(case.values[:, :, c])]
    if names := case.explain(drifting):
        values = case.values[:, :, drifting[0]]
        yield Finding(
            "drift",
            names,
            f"The draws of {listing(names)} drift without settling ({names[0]} ranges from {values.min():.3g} to "
            f"{values.max():.3g}): the posterior may be improper, or nearly so.",
            "Check that the data bear on it (a covariate that separates the outcomes does not bound its coefficient), "
            "and give it a proper prior on a plausible scale.",
        )


def _rare_jumps(case: _Case) -> Iterator[Finding]:
    if not (columns := [column for column in case.suspects if case.discrete[column]]):
        return
    if len(np.unique(case.values[:, :, columns[0]])) > FEW_VALUES:
        advice = (
            f"{_more_draws(case)} Counts move slowly where they pin one another or their rates, or where the data "
            "hardly bound them, so narrow any vague prior on those rates."
        )
    else:
        advice = (
            "Take more draws. Where an indicator switches a parameter on, a vague prior on that parameter "
            "makes switches rare, so narrow it."
        )
    names = case.explain(columns)
    yield Finding("discrete", names, f"The chains move slowly between the discrete values of {listing(names)}.", advice)


def _divergences(case: _Case) -> Iterator[Finding]:
    if case.divergences_explained:
        return
    gathered = {c: patterns.gathering(case.table.draws.values[:, :, c], case.diverged) for c in case.scale_candidates()}
    column = max(gathered, key=lambda c: abs(gathered[c]), default=0)
    names, evidence = [], "The divergences have no clear place: somewhere the posterior bends too sharply, or jumps."
    if abs(gathered.get(column, 0)) > patterns.GATHERED:
        names = [case.table.labels[column]]
        side = "large" if gathered[column] > 0 else "small"
        evidence = f"The divergences gather where {names[0]} is {side}: the posterior narrows there, as in a funnel."
    advice = "Raise `target_accept` towards 0.99, tighten vague priors, and look at the pairs plot."
    yield Finding("divergences", names, evidence, advice)


def _tree_depth(case: _Case) -> Iterator[Finding]:
    share = np.mean(case.table.draws.stats.get("reached_max_treedepth", 0))
    if case.verdict.failing and share > SATURATED_SHARE:
        evidence = f"In {share:.0%} of the draws the sampler stopped at its longest path."
        yield Finding("depth", [], evidence, "Put the covariates on similar scales, or raise `max_depth`.")


def _more_draws(case: _Case) -> str:
    if (shortfall := case.verdict.shortfall) >= MAX_SHORTFALL:
        return "More draws are unlikely to be enough; look at the trace plot."
    wanted = float(f"{1.1 * shortfall * case.table.draws.length:.2g}")
    return f"About {wanted:,.0f} draws a chain may be enough."


def _slow(case: _Case) -> Finding:
    names, advice = case.explain(case.suspects), _more_draws(case)
    if not names:
        evidence = "The log density fails though no monitored quantity does, so an unmonitored unknown may mix badly."
        return Finding("slow", [], evidence, advice)
    return Finding("slow", names, f"No particular cause shows for the slow mixing of {listing(names)}.", advice)
