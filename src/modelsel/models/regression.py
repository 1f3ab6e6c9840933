"""A user's formula and table as a problem, with the names that lead back from it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from os import PathLike
from typing import Any, TypedDict, Unpack

import numpy as np
import pandas as pd

from modelsel import options
from modelsel.arrays import Flags, Floats
from modelsel.data import Design, build_design, columns_for, with_curves
from modelsel.data.width import read_for
from modelsel.display.document import counted
from modelsel.errors import OptionError, listing, suggestion
from modelsel.models.auxiliary import NO_AUXILIARY, Auxiliary, with_auxiliary
from modelsel.models.basis import new_directions, runs, standardise, working_basis
from modelsel.models.classes import CLASSES, find_class, with_zero_parts
from modelsel.models.constraints import correlated_pairs, link_blocks, read_rules
from modelsel.models.general.problem import ModelProblem
from modelsel.models.glm.families import Family, log_choose
from modelsel.models.glm.problem import GLMProblem, as_glm
from modelsel.models.imputation import Imputation
from modelsel.models.imputation.gaps import complete_case_notes
from modelsel.models.interface import Covariates, Model, Outcome
from modelsel.models.mixed.building import mixed_model
from modelsel.models.mixed.problem import MixedProblem
from modelsel.models.pooling.basis import CommonBasis
from modelsel.models.pooling.problem import require_one_table
from modelsel.models.pooling.tables import Pooling, is_imputed
from modelsel.models.problem import Problem
from modelsel.models.response import Response, read_response, refuse_rows, some_levels
from modelsel.models.space import Space, most_terms
from modelsel.models.survey.reading import check_options, read_survey, survey_notes
from modelsel.models.user_class import check_user_class
from modelsel.threads import lazy


class ModelOptions(TypedDict, total=False):
    """The options of every verb that takes a formula and a table. `shared_options` describes them."""

    family: str | type[Model]
    zero: str | None
    link: str | None
    event: object
    weights: str | None
    frequencies: str | None
    impute: int | None
    cluster: str | None
    sampling_weights: str | None
    keep: str | Sequence[str]
    exclude: Sequence[Sequence[str]]
    require: Mapping[str, str | Sequence[str]] | Sequence[Sequence[str]]
    max_correlation: float | None
    max_terms: int | None
    curves: bool | None


@dataclass(frozen=True, eq=False)
class Regression:
    """A design and a response, and the problem that they make.

    Attributes
    ----------
    forced, candidates : positions in `design.terms`. Block i of the candidates is term i + 1 of the space.
    problem : the table's own rows, in the working basis.
    centre, scale : what was taken off a Gaussian response, and what it was then divided by.
    constant : the part of the log-likelihood that is the same for every model and lies outside the family's.
    auxiliary : the columns that are in every model and outside its linear predictor.
    pooling : the completed copies of the table, if it was imputed. The design is then that of the first.
    """

    design: Design
    response: Response
    forced: tuple[int, ...]
    candidates: tuple[tuple[int, ...], ...]
    problem: Problem
    centre: float
    scale: float
    constant: float
    data_notes: tuple[str, ...]
    auxiliary: Auxiliary = NO_AUXILIARY
    pooling: "Pooling[Regression] | None" = field(default=None, kw_only=True)

    @property
    def imputation(self) -> Imputation | None:
        return self.pooling.imputation if self.pooling else None

    @property
    def given_table(self) -> pd.DataFrame:
        """The table with all its rows and gaps. Of the user's own completed tables, it is the first."""
        imputation = self.imputation
        return self.design.table if imputation is None or imputation.table is None else imputation.table

    @property
    def outcome(self) -> str:
        """The response's name, and of a binary one its event, as in "low = 1"."""
        name, event = self.design.response_name, self.response.event
        return name if event is None else f"{name} = {event}"

    @property
    def effect_scale(self) -> str:
        """What a coefficient changes, such as "the log odds" or the response itself."""
        return self.problem.description.scale or self.design.response_name

    @property
    def notes(self) -> tuple[str, ...]:
        """What a reader should know of the data, and of what criteria do with them."""
        if not self.problem.space.capped:
            return self.data_notes
        return (
            *self.data_notes,
            f"There are more columns ({self.problem.parameters:,}) than observations ({self.problem.n:,}), where "
            "a large model can fit even noise almost perfectly. So max_terms allows at most "
            f"{counted(self.problem.space.most - 1 + len(self.forced), 'term')}.",
        )

    def positions(self, mask: Flags) -> list[int]:
        """A model's terms as positions in the design, forced ones included."""
        return sorted(chain(self.forced, *[self.candidates[i] for i in mask[1:].nonzero()[0].tolist()]))

    def names(self, mask: Flags) -> tuple[str, ...]:
        return tuple([self.design.names[term] for term in self.positions(mask)])

    def mask_of(self, names: Collection[str]) -> Flags:
        """The model that has the terms with these names."""
        wanted = set(names)
        return np.array([True, *(self.design.names[block[0]] in wanted for block in self.candidates)])

    def all_names(self, masks: Flags) -> list[tuple[str, ...]]:
        return list(map(self.names, masks))

    @property
    def forced_names(self) -> tuple[str, ...]:
        return tuple(self.design.names[term] for term in self.forced)

    def by_position(self, values: Floats) -> Floats:
        """A value for each term of the space, spread over the formula's terms. A barred term gets zero."""
        blocks, spread = (self.forced, *self.candidates), np.zeros(len(self.design.names))
        spread[list(chain.from_iterable(blocks))] = np.repeat(values, list(map(len, blocks)))
        return spread

    def by_name(self, values: Floats, name: str | None = None) -> pd.Series:
        """A value for each term of the space, as a series over the formula's terms."""
        return pd.Series(self.by_position(values), self._index.view(), name=name, copy=False)

    @lazy
    def _index(self) -> pd.Index:
        return pd.Index(self.design.names)

    def working_dispersion(self, given: float | None) -> float | None:
        """A user's dispersion in the problem's units."""
        return given and given / self.scale**2

    def loglik(self, deviance: Floats) -> Floats:
        """The log-likelihood of the response in its own units."""
        return self.problem.loglik(deviance) + self.constant


@dataclass(frozen=True, eq=False)
class GLMRegression(Regression):
    """A regression whose problem the kernels can take."""

    problem: GLMProblem


def require_glm(regression: Regression, subject: str) -> GLMRegression:
    """The regression, unless it is of another class, for which the `subject` is not worked out."""
    require_one_table(regression.problem, subject, "Give one table, without impute.")
    as_glm(regression.problem, subject)
    assert isinstance(regression, GLMRegression)
    return regression


def named_columns(model: Mapping[str, Any]) -> list[str]:
    """The columns that these options name, which a formula's dot leaves out."""
    names = map(model.get, ("weights", "frequencies", "cluster", "sampling_weights"))
    return [name for name in names if isinstance(name, str)]


def build_regression(
    formula: str,
    data: Any,
    complete: Sequence[str] = (),
    common: CommonBasis | None = None,
    /,
    *,
    seed: int = 0,
    **model: Unpack[ModelOptions],
) -> Regression:
    """Work out the options that the verbs share. A gap in one of the columns `complete` also drops a row.

    `seed` fixes any imputation, whose completed tables all take the columns of a `common` basis.
    """
    for name in (name for name in model if name not in ModelOptions.__annotations__):
        hint = suggestion(name, ModelOptions.__annotations__)
        raise OptionError(f"There is no option {name!r} here. {hint if hint.endswith('?') else 'help() lists them.'}")
    cluster, sampled = model.get("cluster"), model.get("sampling_weights")
    check_options(model.get("weights"), cluster, sampled)
    named = {"weights": model.get("weights"), "frequencies": model.get("frequencies"), "sampling_weights": sampled}
    columns = {kind: name for kind, name in named.items() if name is not None}
    for kind, name in columns.items():
        if not isinstance(name, str):
            raise OptionError(f"{kind} must name a column of the table.")
    if isinstance(data, str | PathLike):
        data = read_for([formula], data, named_columns(model))
    if is_imputed(data, model.get("impute")):
        pooling = Pooling.of(formula, data, complete, build_regression, model, seed)
        fields = vars(pooling.first) | pooling.fields()
        return (type(pooling.first) if len(fields["problem"].completed) == 1 else Regression)(**fields)

    def design_of(formula: str, complete: Sequence[str]) -> Design:
        aside = [] if cluster is None else [cluster]
        return build_design(formula, data, list(columns.values()), complete, model.get("frequencies"), set_aside=aside)

    design = design_of(formula, complete)
    levels, lost = some_levels(design), complete_case_notes(design, design_of)
    family = find_class(design, len(levels), model.get("family", "auto"), model.get("link"))
    design, auxiliary = with_auxiliary(design, family, model.get("zero"), complete, design_of)
    if model.get("curves") is not None and options.flag("curves", model["curves"]) and not common:
        design = with_curves(design)
    design = common.design_on(design, data) if common else design
    response = read_response(design, levels, family, model.get("event"), guessed=model.get("family", "auto") == "auto")
    gaussian = isinstance(family, Family) and family.gaussian
    counts, weights, constant = _weigh(design, response, dict(zip(columns, design.weights, strict=True)), gaussian)
    n, survey = round(counts.sum()), read_survey(design, cluster, sampled, response.trials)
    laid_out = common.lay_out(design) if common and common.shared else _lay_out(design, weights, n, model)
    x, space, forced, blocks, notes = laid_out
    notes = design.notes + lost + response.notes + notes

    y, offset = response.values[None].copy(), np.zeros(len(counts)) if design.offset is None else design.offset
    labels, covariates = design.response.index, Covariates(x[1:], offset, auxiliary.values)
    outcome = Outcome(design.response_name, y[0], response.levels, weights, counts, labels, *response.survival)
    if design.groupings:
        if survey:
            raise OptionError(
                "cluster and sampling_weights are for models without random effects. Use one or the other."
            )
        grouped = mixed_model(family, outcome, covariates, auxiliary.names, design.groupings, response.trials)
        mixed = MixedProblem.of(space, [grouped])
        return Regression(design, response, forced, blocks, mixed, 0, 1, constant, notes, auxiliary)
    if not isinstance(family, Family):
        bound = family(outcome, covariates, auxiliary.names)
        if family in CLASSES.values():
            bound.check()
        else:
            check_user_class(bound)
        general = replace(ModelProblem.of(space, [bound]), survey=survey)
        return Regression(design, response, forced, blocks, general, 0, 1, 0, notes + weight_notes(general), auxiliary)

    centre, scale = 0.0, 1.0
    if gaussian:
        y, offset = y - offset, np.zeros(len(counts))
        centre, scale = (float(value[0]) for value in standardise(y, weights))
        scale = scale or 1.0
    groups = np.arange(len(counts)) if response.trials is not None and response.trials.max() > 1 else None
    problem = GLMProblem(family, space, x[None], y, weights, counts, offset, None, groups, 1 + abs(centre) / scale)
    problem = replace(problem, survey=survey)
    notes += weight_notes(problem)
    return GLMRegression(design, response, forced, blocks, problem, centre, scale, constant - n * np.log(scale), notes)


def weight_notes(problem: Problem) -> tuple[str, ...]:
    """A sentence if the weights make the rows count for far more or far fewer than they are, or on their design."""
    if problem.survey:
        return survey_notes(problem)
    total = problem.weights.sum()
    if problem.least_squares or 0.5 < total / problem.n < 2:
        return ()
    return (
        f"The weights multiply the log-likelihood, so these {problem.n:,} observations count as {total:,.0f}. "
        "If only their ratios are meant, divide them by their mean.",
    )


def on_common_rows(
    formulas: Sequence[str], data: Any, families: Sequence[str | type[Model]], model: ModelOptions
) -> list[Regression]:
    """Each formula on the rows that all can use, with one family for all or one for each."""
    if not formulas:
        return []
    if len(families) not in (1, len(formulas)):
        raise OptionError(f"family must be one name, or one for each of the {len(formulas)} formulas.")
    table = data if isinstance(data, Imputation) else columns_for(formulas, data, named_columns(model))
    pairs = list(zip(formulas, list(families) * len(formulas), strict=False))

    inflated = with_zero_parts(families)

    def options_for(family: str | type[Model]) -> ModelOptions:
        own = model | {"family": family}
        return own | {"zero": None} if inflated and family not in inflated else own

    def build(complete: Sequence[str]) -> list[Regression]:
        return [build_regression(formula, table, complete, **options_for(family)) for formula, family in pairs]

    regressions = build(())
    gappy = list(dict.fromkeys(name for regression in regressions for name in regression.design.missing))
    return build(gappy) if gappy and len(formulas) > 1 else regressions


def _weigh(
    design: Design, response: Response, given: Mapping[str, Floats], relative: bool
) -> tuple[Floats, Floats, float]:
    """Each row's count of observations and its weight, and the constant that they add to the log-likelihood.

    Of `relative` weights only the ratios matter.
    """
    ones = np.ones(len(response.values))
    counts, precision, constant = given.get("frequencies", ones), given.get("weights", ones), 0.0
    refuse_rows(design, counts % 1 > 0, counts, "Frequencies count rows, unlike precision weights, but one")
    if "sampling_weights" in given:  # Only their ratios matter.
        sizes = counts if response.trials is None else response.trials
        precision = given["sampling_weights"] / given["sampling_weights"].max()
        precision *= sizes.sum() / (precision @ sizes)
    if response.trials is not None:
        if "frequencies" in given:
            raise OptionError("cbind counts trials already. Multiply its two parts by the frequencies.")
        counts, successes = response.trials, np.rint(response.values * response.trials)
        constant = float(precision @ log_choose(counts, successes))
    if relative and "weights" in given:
        precision = precision * counts.sum() / (precision @ counts)
        constant = counts @ np.log(precision) / 2
    return counts, counts * precision, float(constant)


def _lay_out(
    design: Design, weights: Floats, n: int, model: ModelOptions
) -> tuple[Floats, Space, tuple[int, ...], tuple[tuple[int, ...], ...], tuple[str, ...]]:
    """The working basis in the order of the space, the space, its forced terms and blocks, and notes on it."""
    rules = read_rules(design, model.get("keep"), model.get("require"), model.get("exclude"))
    forced, free = list(rules.forced), np.ones(len(design.names), bool)
    free[forced] = False
    x, first, given = working_basis(design, np.argsort(free, kind="stable"), weights)
    if (limit := model.get("max_correlation")) is not None:
        limit = options.number("max_correlation", limit, 0, 1)
        rules.exclusions.update(correlated_pairs(x, first, given, weights, limit))
    blocks, needs, conflicts = link_blocks(rules)
    base = 1 + given[forced].sum()
    if len(forced) + len(blocks) == len(free):
        widths, names = given[free], list(compress(design.names, free.tolist()))
    else:
        parts = [x[runs(first[list(block)], given[list(block)])] for block in blocks]
        parts = [
            new_directions(part, x[:0], weights / weights.sum()) if len(block) > 1 else part
            for part, block in zip(parts, blocks, strict=True)
        ]
        x, widths = np.concatenate([x[:base], *parts]), np.array([len(part) for part in parts], int)
        names = [" + ".join([design.names[term] for term in block]) for block in blocks]

    most = most_terms(model.get("max_terms"), len(forced), n, len(x))
    capped = most is not None and model.get("max_terms") is None
    space = Space.of(np.append(base, widths), most, ["the forced terms", *names], needs, conflicts, capped)
    notes = []
    if len(blocks) < len(rules.blocks):
        barred = [design.names[term] for block in sorted(set(rules.blocks) - set(blocks)) for term in block]
        notes.append(f"Excluded by a forced or a required term, and so in no model: {listing(barred)}.")
    return x, space, rules.forced, tuple(blocks), tuple(notes)
