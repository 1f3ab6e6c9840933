"""A model class in words."""

from typing import NamedTuple


class Description(NamedTuple):
    """What text and pictures say of a model class.

    Attributes
    ----------
    name, title : as in ``family="poisson"``, and "Poisson regression".
    link : its name; empty if the class has no choice of one.
    ratio : what the exponential of a coefficient is called, if it means anything.
    assumption : a sentence on the response's distribution.
    scale : what a coefficient changes; empty if that is the response itself.
    predicted : what a prediction is, with {} for the response.
    baseline : what every model has, such as "an intercept".
    events : what `Problem.events` counts, after the word "events".
    """

    name: str
    title: str
    link: str
    ratio: str | None
    assumption: str
    scale: str
    predicted: str
    baseline: str = "an intercept"
    events: str = ""

    @property
    def gaussian(self) -> bool:
        """Whether the errors are normal, with or without random effects. Weights are then precisions."""
        return self.name == "gaussian"

    @property
    def poisson(self) -> bool:
        """Whether the response is a count whose variance is its mean."""
        return self.name == "poisson"

    @property
    def with_dispersion(self) -> str:
        """The family that adds a dispersion to these counts; empty if there is none."""
        return self.name.replace("poisson", "negative-binomial") if self.name.endswith("poisson") else ""

    @property
    def with_zeros(self) -> str:
        """The family that adds extra zeros to these counts; empty if there is none."""
        return f"zero-inflated-{self.name}" if self.name in ("poisson", "negative-binomial") else ""
