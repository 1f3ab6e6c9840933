"""The text and pictures of a `Study`."""

from modelsel.decision.pictures import ranking_methods, ranking_pictures
from modelsel.decision.ranking_text import leader_sentence, legend, loss_text, ranking_blocks
from modelsel.decision.studying.fields import StudyFields
from modelsel.display.document import Account, Block, Heading, Note, Paragraph, Table, counted
from modelsel.display.picture import Picture
from modelsel.errors import listing
from modelsel.simulation.scenario import brief

_MOST_SHOWN = 6  # scenarios that get a table each


def pictures(result: StudyFields) -> dict[str, Picture]:
    return ranking_pictures(result.ranking, result.rates, result.loss, result._summaries)


def account(result: StudyFields) -> Account:
    methods = ranking_methods(result.ranking, result.replicates, result.loss, "of each scenario")
    wins = result.ranking.groupby("scenario")["method"].first().value_counts()
    summary = listing(f"{method} in {count:,}" for method, count in wins.items())
    verdict = f"Of {len(result._summaries):,} scenarios, the least expected loss is that of {summary}."
    assumptions = ("The ranking holds for data like the scenarios', and for this loss.",)
    return Account("A study of selection methods", methods, assumptions, verdict if len(result._summaries) > 1 else "")


def blocks(result: StudyFields) -> list[Block]:
    most = max(summary.replicates for summary in result._summaries.values())
    span = counted(most, "replicate")
    if most > result.replicates:
        span = f"{result.replicates:,} to {span}"
    blocks: list[Block] = [Paragraph(f"{span} with seed {result.seed}. Loss: {result.loss}."), *map(Note, result.notes)]
    if unrun := len(result.scenarios) - len(result._summaries):
        blocks.append(Note(f"Not yet simulated: {counted(unrun, 'scenario')}."))
    if len(result._summaries) <= _MOST_SHOWN:
        blocks += [
            *(block for number in result._summaries for block in _scenario_blocks(result, number)),
            legend(result.loss),
        ]
    if len(result._summaries) > _MOST_SHOWN or len(result.losses) > 1:
        blocks += _winner_blocks(result)
    return blocks


def _scenario_blocks(result: StudyFields, number: int) -> list[Block]:
    ranking, rates = (frame[frame["scenario"] == number] for frame in (result.ranking, result.rates))
    return [
        Heading(f"Scenario {number}: {result.scenarios[number]}"),
        *ranking_blocks(ranking, rates, result.loss, result._summaries[number].replicates, result.causes),
        *(Note(tuning.sentence(name)) for name, tuning in result._tunings[number].items()),
        Paragraph(leader_sentence(ranking), strong=True),
    ]


def _winner_blocks(result: StudyFields) -> list[Block]:
    cells, blocks = [list(map(brief, row)) for row in result.grid.itertuples(index=False)], list[Block]()
    header = [name.replace("_", " ") for name in (*result.grid.columns, "the best is", "loss", "ties")]
    for name, winners in result.winners.groupby("under", sort=False):
        rows = [
            [*cells[row.scenario], row.method, loss_text(row.loss, row.loss), str(len(row.tied) or "")]
            for row in winners.itertuples()
        ]
        blocks += [Heading(f"The best method under the loss {name}"), Table(header, rows, len(header) - 2)]
    return [*blocks, Note("ties counts the other methods that are too close to tell from the best.")]
