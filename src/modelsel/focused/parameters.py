"""θ: the user's coefficients, with the baseline parameters moved to the columns' means.

That keeps the digits of a predictor far from zero.
"""

import numpy as np

from modelsel.arrays import Flags, Floats
from modelsel.models.basis import standardise, within_strata
from modelsel.models.coordinates import coordinates
from modelsel.models.regression import Regression
from modelsel.models.rotation import triangle


class Parameters:
    """The way from the working basis to θ = `matrix`·β + `constant`, and what the rows can tell about θ.

    Attributes
    ----------
    baseline, equations : the numbers of baseline parameters and of linear predictors.
    uncentre : the matrix that takes θ to the user's coefficients.
    units : for each element of θ, its column's standard deviation, or 1 for a baseline parameter.
    positions : for each element of θ, its term's position in the design, or −1 for a baseline parameter.
    """

    def __init__(self, regression: Regression) -> None:
        design, self._weights, self._regression = regression.design, regression.problem.weights, regression
        self.coordinates = known = coordinates(regression)
        self.baseline, self.equations = baseline, equations = known.shifts.shape
        self.matrix, self.constant = known.coefficient_rows()
        self.matrix[:baseline, baseline:] = 0
        self.uncentre = np.eye(len(self.matrix))
        self.uncentre[:baseline, baseline:] = np.kron(-known.centre, known.shifts)
        columns = np.array(design.columns_of(known.terms), int)
        self._x = np.vstack([np.ones(len(self._weights)), design.matrix.T[columns]])
        deviation = standardise(self._x[1:], self._weights)[1]
        units = np.where(deviation > 0, deviation, np.abs(known.centre) + 1)
        self.units = np.append(np.ones(baseline), units.repeat(equations))
        positions = np.repeat(np.arange(len(design.names)), np.diff(design.start))[columns]
        self.positions = np.append(np.full(baseline, -1), positions.repeat(equations))
        if design.strata is not None:
            self._x[1:] = within_strata(self._x[1:], design.strata)

    @property
    def names(self) -> tuple[str, ...]:
        return self.coordinates.names

    @property
    def typical(self) -> slice:
        """The working parameters that are informed as a standardised column is: a lone intercept, or else the rest."""
        return slice(1) if self.baseline == 1 or self.baseline == len(self.names) else slice(self.baseline, None)

    def theta(self, beta: Floats) -> Floats:
        return beta @ self.matrix.T + self.constant

    def of_terms(self, mask: Flags) -> Flags:
        """Which elements of θ belong to these terms of the space. The baseline goes with the forced terms."""
        return np.append(self._regression.by_position(mask.astype(float)) > 0, mask[0])[self.positions]

    def unseen(self, among: Flags) -> Floats:
        """Orthonormal directions of θ·`units` that change no row, `among` these elements and the constant columns."""
        used = np.append(True, among[self.baseline :: self.equations]) | ~self._x.any(axis=1)
        x = self._x[None, used]
        _, singular, directions = np.linalg.svd(triangle(x, x[:, :0], self._weights[None])[0])
        unseen = directions[np.count_nonzero(singular > 1e-12 * singular[0]) :] @ np.eye(len(used))[used]
        return np.pad(np.kron(unseen[:, 1:], np.eye(self.equations)), ((0, 0), (self.baseline, 0)))
