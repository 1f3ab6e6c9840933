"""The expansion of a mixed model's likelihood, at the variances of its reference model."""

from dataclasses import dataclass

import numpy as np

from modelsel.arrays import Floats
from modelsel.models.mixed.problem import MixedProblem
from modelsel.selection.posterior.expansion import Expansion, Reference


@dataclass
class MixedExpansion(Expansion):
    """Design effects then allow for those variances being estimated, and for overdispersion."""

    problem: MixedProblem

    def reference(self) -> Reference:
        """The drop in deviance is at fixed variances, since one that lets them move overstates terms on few groups."""
        problem, sets = self.problem, np.arange(len(self.problem))
        evidence = [problem.evidence(b) for b in sets.tolist()]
        fits = problem.fit(np.array([own.mask for own in evidence]), sets)
        baseline, drop = np.zeros((len(sets), problem.parameters)), np.zeros(len(sets))
        information = np.full(len(sets), float(problem.n))
        if not problem.continuous:  # A Gaussian likelihood is its own expansion.
            baseline = np.nan_to_num(problem.finite_coefficients(problem.fit(problem.space.smallest(len(sets)), sets)))
            for b, (model, own) in enumerate(zip(problem.models, evidence, strict=True)):
                fit = own.reference.likelihood
                best = model.condition(np.nan_to_num(fits.coefficients[b]), fit.variances)[0]
                least, work = model.condition(baseline[b], fit.variances)
                drop[b], information[b] = np.nan_to_num(2 * (best - least)), max(work.at[2].sum(), 1e-8)
        return Reference(fits, baseline, information, drop, np.ones(len(sets)), None)

    def least_squares(self, reference: Reference | None) -> tuple[Floats, Floats]:
        """The information comes from differences, whose errors must not give an aliased column a direction."""
        problem = self.problem
        fits = [problem.evidence(b).reference.likelihood for b in range(len(problem))]
        x, y = Expansion(problem.at_variances(fits)).least_squares(reference)
        for b, model in enumerate(problem.models):
            present = problem.evidence(b).places(np.ones(len(problem.space), bool))
            if len(aliased := np.setdiff1d(np.arange(problem.parameters), present)):
                known = model.columns_of(present)
                others = np.setdiff1d(np.arange(len(model.x)), known)
                parts = np.linalg.lstsq(model.x[known].T, model.x[others].T)[0]
                x[b, aliased] = parts.T @ x[b, np.delete(present, list(model.may_diverge))]
        return x, y
