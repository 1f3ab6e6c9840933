"""`study`: compare selection methods on artificial data (Karhunen 2025)."""

import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from modelsel import options
from modelsel.decision.candidate_methods import CandidateMethod, candidate_methods, check_floors, has_standard, left_out
from modelsel.decision.database import open_database
from modelsel.decision.executors import batch_pool, check_portable
from modelsel.decision.plan import Plan
from modelsel.decision.planfile import located, read_plan
from modelsel.decision.running import Run
from modelsel.decision.studying.result import Study, findings
from modelsel.display.origin import recorded
from modelsel.display.progress import Progress
from modelsel.errors import OptionError
from modelsel.focused.methods import FOCUSED
from modelsel.models.problem import Problem
from modelsel.selection.fit_cache import Method
from modelsel.selection.methods import STANDARD
from modelsel.simulation.generating import Source, Target
from modelsel.simulation.loss import AnyLoss, named_losses, plain_loss
from modelsel.simulation.replicates import MOST_REPLICATES, streams
from modelsel.simulation.scenario import Scenario


@recorded
def study(
    scenarios: Scenario | Iterable[Scenario] | str | PathLike[str],
    *,
    methods: Any = None,
    replicates: int | None = None,
    loss: Any = None,
    prediction: bool | None = None,
    shrunken: bool | None = None,
    target: Target = None,
    max_terms: int | None = None,
    effort: float | None = None,
    seed: int | None = None,
    store: str | PathLike[str] | None = None,
    workers: int | None = None,
    executor: Any = None,
    scheduler: str | None = None,
) -> Study:
    """Simulate selection methods, and measure how often each finds the truth and raises false alarms.

    Every method sees the same simulated data sets, and they are ranked by the expected cost of their mistakes (Karhunen
    2025).

    Parameters
    ----------
    scenarios : Scenario, list of Scenario, or path
        A path is a TOML study file, or "example:karhunen". The other arguments override what it says.
    methods : list, optional
        Each is a name, a function or a scikit-learn selector as for `register_method`, or a dict that names some.
        The default, "standard", is nine methods and "none", without the lassos if the model class has none. With a
        target it is "full", "aic", "bic", "fic", "smoothed-fic" and "composite". "calibrated" and "floor" use the main
        loss; write "calibrated:detect" for another. "bayes" uses the main loss if one is given, or else "per-term".
    replicates : int
        1,000 by default. Each draws the covariates once, and two responses: with effects and without.
    loss : loss, str or list of them
        The main loss, by default "identify", and any others to show. `Study.rank` takes more.
    prediction : bool
        Measure the prediction loss too. That is done anyway if a loss needs it.
    shrunken : bool
        Score a lasso's own estimates in place of the refitted ones.
    target : str or list of float, optional
        Measure the error in a covariate's coefficient, such as "x1", or in the linear predictor at these values.
    store : path, optional
        An SQLite file that keeps each replicate's outcomes. What it has already is not simulated again.
    executor : concurrent.futures.Executor or Dask client, optional
        Runs the batches, in place of threads. The result does not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler to run them on.

    Returns
    -------
    Study
        Each method's `rates` in each scenario, and the `winners`. `rank` applies another loss without simulating again.

    Examples
    --------
    >>> import modelsel as ms
    >>> runs = ms.study(ms.Scenario(n=200, effect_size=0.5), methods=["aic", "bic"], replicates=100)
    >>> runs.rates.set_index("method")["spec"].idxmax()  # which raises fewer false alarms
    'bic'
    """
    given = {
        "methods": methods,
        "replicates": replicates,
        "loss": loss,
        "prediction": prediction,
        "shrunken": shrunken,
        "target": target,
        "max_terms": max_terms,
        "effort": effort,
        "seed": seed,
        "store": store,
    }
    from_file = isinstance(scenarios, str | PathLike)
    values: dict[str, Any] = read_plan(scenarios) if isinstance(scenarios, str | PathLike) else {"scenarios": scenarios}
    values |= {name: value for name, value in given.items() if value is not None}
    with located(scenarios) if from_file else contextlib.nullcontext():
        loss_given = "loss" in values or values.get("target") is not None
        losses = named_losses(values.pop("loss", "identify" if values.get("target") is None else "estimate"))
        replicates = options.whole("replicates", values.pop("replicates", 1000), 1, MOST_REPLICATES)
        prediction = options.flag("prediction", values.pop("prediction", False))
        methods, store = values.pop("methods", None), values.pop("store", None)
        plan = Plan(tuple(options.several(values.pop("scenarios"))), **values)
        entered, notes = _enter(plan, methods, losses, loss_given)
    check_portable(executor, [plan, *(one.own for one in entered[0] if isinstance(one, Method))])

    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(batch_pool(workers, executor, scheduler))
        database = None if store is None else stack.enter_context(open_database(store, plan))
        prediction = prediction or any("kl" in loss.slopes for loss in losses.values())
        if database:  # Once some outcomes have the prediction loss, all later ones do.
            prediction = prediction or bool(database.setting("prediction"))
            database.set("prediction", prediction)
            database.set("losses", [plain_loss(loss) | {"name": name} for name, loss in losses.items()])
        run = Run(plan, entered, replicates, prediction, pool, database)
        summaries = run.play(stack.enter_context(Progress("Simulating")).reach)
    return findings(plan, losses, dict(enumerate(summaries)), dict(enumerate(run.tunings)), run.causes, notes)


def _enter(
    plan: Plan, methods: Any, losses: Mapping[str, AnyLoss], loss_given: bool
) -> tuple[list[list[CandidateMethod]], list[str]]:
    """Each scenario's methods, and notes on any left out. Whatever could stop the run half way is checked."""
    if plan.target is None and any("mse" in loss.slopes for loss in losses.values()):
        raise OptionError("The loss 'estimate' needs a target, such as target='x1'.")
    targeted = plan.target is not None
    usual = ["full", "aic", "bic", *FOCUSED] if targeted else ["standard"]
    entered, notes, known = [], list[str](), dict[Any, list[CandidateMethod]]()
    for scenario in plan.scenarios:
        wide = sum(scenario.widths) > scenario.n * scenario.trials
        if (key := (scenario.family, scenario.baseline, wide)) not in known:
            problem, listed = _small_problem(plan, scenario), [*usual, "ebic"] if wide else usual
            listed = listed if methods is None else methods
            known[key] = candidate_methods(listed, losses, problem, targeted, loss_given)
            if has_standard(listed):
                notes += left_out(STANDARD, problem)
        check_floors(known[key], scenario)
        entered.append(known[key])
    return entered, list(dict.fromkeys(notes))


def _small_problem(plan: Plan, scenario: Scenario) -> Problem:
    """A few rows of a scenario, which tell what its model class can do."""
    source = Source(replace(scenario, n=max(4, scenario.fewest_rows), generator=None), target=plan.target)
    return source(streams(plan.seed, 0, range(1))).problem
