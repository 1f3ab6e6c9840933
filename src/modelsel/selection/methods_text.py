"""Sentences for a report's methods paragraph and its list of assumptions."""

from collections.abc import Iterable

from modelsel.arrays import Ints
from modelsel.display.document import Account, counted, sentence, with_article
from modelsel.errors import listing
from modelsel.models import shapes
from modelsel.models.regression import Regression
from modelsel.models.survey.reading import independence, survey_notes
from modelsel.selection.fit_cache import Method
from modelsel.selection.methods import METHODS
from modelsel.selection.posterior.methods import BAYES
from modelsel.selection.wording import candidate_terms

_NAMED = 30  # terms
_SOURCES = {
    "aic": "Akaike 1974",
    "aicc": "Hurvich and Tsai 1989",
    "bic": "Schwarz 1978",
    "bicc": "McQuarrie 1999",
    "ebic": "Chen and Chen 2008",
    "hq": "Hannan and Quinn 1979",
    "qaic": "Burnham and Anderson 2002",
    "qaicc": "Burnham and Anderson 2002",
    "tic": "Burnham and Anderson 2002",
    "caic": "Vaida and Blanchard 2005",
    "cp": "Mallows 1973",
    "loo": "Stone 1974",
    "cv": "Stone 1974",
    "lasso": "Tibshirani 1996",
    "lasso-1se": "Friedman et al. 2010",
    "adaptive-lasso": "Zou 2006",
    "relaxed-lasso": "Meinshausen 2007",
    "elastic-net": "Zou and Hastie 2005",
    "ridge": "Hoerl and Kennard 1970",
    "boosting": "Bühlmann and Hothorn 2007",
    "qbic": "Burnham and Anderson 2002",
    "qebic": "Chen and Chen 2008",
    "bicg": "Schwarz 1978",
    "ebicc": "Chen and Chen 2008",
    "g": "Zellner 1986",
    "laplace": "Zellner 1986",
    "hyper-g": "Liang et al. 2008",
    "zellner-siow": "Liang et al. 2008",
    "stacking": "Wolpert 1992",
}
_OWN_ESTIMATES = {
    "blended": "Its coefficients mix those of ridge regression (Hoerl and Kennard 1970) and the lasso "
    "(Tibshirani 1996), each tuned by cross-validation, and of a Bayesian model average (Wit et al. 2012).",
    "posterior mean": "The estimates are the chosen model's posterior means.",
    "model-averaged": "The estimates are posterior means over all the models.",
    "elastic net": "The estimates are shrunken, by the lasso's penalty and ridge's in equal parts.",
    "relaxed lasso": "The estimates mix the lasso's with those of its unpenalised refit, in a ratio tuned likewise.",
}
NO_TESTS = "Tests and intervals from that fit would ignore the selection (Freedman 1983), so they are not given."
POSTERIOR = (
    "Each term's probability of an effect was found by weighing the models (Wit et al. 2012). The share of real terms "
    "was given a prior (Scott and Berger 2010), and each effect a heavy-tailed mixture of moment priors (Johnson and "
    "Rossell 2010)."
)
INDEPENDENCE = "The observations are independent, given the covariates."
INDEPENDENCE_IN_GROUPS = "The observations are independent, given the covariates and their groups' effects."
AT_RANDOM = "Whether a value is missing does not depend on it, given the response and the observed covariates."
COMPLETE_ROWS = "Whether a row has a gap does not depend on its response, given the covariates."


def cite(name: str, title: str | None = None) -> str:
    """A method's or a prior's title, and its source if it has one."""
    title = title or (METHODS[name].title if name in METHODS else name)
    return f"{title} ({_SOURCES[name]})" if name in _SOURCES else title


def cite_all(names: Iterable[str]) -> str:
    return listing(map(cite, dict.fromkeys(names)), most=40)


def rows_used(n: int, dropped: int, unit: str = "observation") -> str:
    gaps = f"after dropping {counted(dropped, 'row')} with" if dropped else "and no row was dropped for"
    return f"There were {counted(n, unit)}, {gaps} missing values."


def of_regression(regression: Regression, method: Method | None = None) -> Account:
    """The model space and the data: the start of the account of any verb that takes a formula."""
    design, problem, family = regression.design, regression.problem, regression.problem.description
    free = [design.names[term] for block in regression.candidates[:_NAMED] for term in block]
    count = sum(map(len, regression.candidates))
    forced = regression.forced_names
    names = f" ({listing(free, most=_NAMED)})" if 0 < count <= _NAMED else ""
    strata = f" for each level of {design.encoder.strata.name}" if design.encoder.strata else ""
    events = (
        "" if regression.response.survival.events is None else f" They had {counted(round(problem.events), 'event')}."
    )
    if problem.partial_likelihood:
        events += " The likelihood was the partial one, with Efron's method for tied times."
    if design.groupings:
        events += f" {_random_effects(regression)}"
    methods = (
        f"We used {with_article(family.title)} of {regression.outcome}, "
        f"with {candidate_terms(regression)}{names}. "
        f"Every model had {family.baseline}{strata}{' and ' if forced else ''}{listing(forced, most=_NAMED)}. "
        f"{rows_used(problem.n, design.dropped)}{events}"
        f"{regression.imputation.methods if regression.imputation else ''}"
    )
    if design.curves:
        methods += f" {shapes.METHODS}"
    methods = " ".join([methods, *survey_notes(problem)])
    quasi = method and (method.quasi or (method.name == BAYES and problem.overdispersion() > 1))
    scale = f" on the {family.link or 'linear predictor'} scale" if family.scale else ""
    independent = INDEPENDENCE_IN_GROUPS if design.groupings else INDEPENDENCE
    assumptions = (
        independence(problem.survey) if problem.survey else independent,
        f"The variance is a constant multiple of the {family.name} one." if quasi else family.assumption,
        f"The terms add up{scale}, and nothing that matters is missing from them.",
        COMPLETE_ROWS if design.dropped else "",
        AT_RANDOM if len(problem.completed) > 1 else "",
    )
    return Account(sentence(family.title), methods, tuple(filter(None, assumptions)))


def _random_effects(regression: Regression) -> str:
    """The random part of a mixed model, and how it was fitted."""
    design = regression.design
    groups = listing(f"{len(own.levels):,} groups of {own.name}" for own in design.groupings)
    if regression.problem.continuous:
        fitting = "Likelihoods were maximised without restriction, and variances were estimated by REML"
    else:
        fitting = "Likelihoods were maximised with Laplace's approximation to the integral over those effects"
    return (
        f"The random effects, {design.random_text}, were normally distributed over {groups}. {fitting} (Bates et al. "
        "2015). The criteria's n was the number of rows. R² is given for the fixed effects alone, and with the random "
        "ones (Nakagawa et al. 2017)."
    )


def of_selection(
    regression: Regression, method: Method, exact: bool, estimator: str, folds: Ints | None = None
) -> Account:
    """The same, and how the terms were chosen and estimated. `folds` are those that chose a place on a path."""
    cited = cite(method.name, method.title)
    if method.criterion:
        cited += ", whose minimum was found exactly" if exact else ", with a search that did not prove its minimum"
    if folds is not None:
        source = "" if method.name in ("boosting", "lasso-1se") else " (Friedman et al. 2010)"
        cited += f", tuned by {folds.max() + 1}-fold cross-validation of the deviance{source}"
    sentences = [f"Terms were chosen by {cited}." if method.refits else f"The model was fitted by {cited}."]
    if method.name == "full":
        sentences = ["No terms were selected: the model has them all."]
    if method.name == BAYES:
        sentences.append(POSTERIOR)
    if method.note:
        sentences.append(sentence(method.note))
    if estimator == method.estimator:
        sentences.append(_OWN_ESTIMATES.get(estimator, "The estimates are the shrunken ones."))
        sentences.append("They are biased by design, so no tests or intervals are given.")
    elif regression.design.groupings and regression.problem.continuous:
        sentences.append(
            "The chosen model was refitted by REML, with approximate degrees of freedom (Satterthwaite 1946)."
        )
        sentences.append(NO_TESTS)
    else:
        sentences.append(
            "The data are separated, so the estimates are penalised (Firth 1993)."
            if estimator == "Firth"
            else "The chosen model was fitted by maximum likelihood."
        )
        sentences.append(NO_TESTS)
    if method.name == "full":
        sentences = [own for own in sentences if own != NO_TESTS]
    return of_regression(regression, method).extended("Variable selection", " ".join(sentences))
