"""When `advise` has simulated enough."""

import pandas as pd
import pytest

import modelsel as ms
from modelsel.decision.advising import simulating
from modelsel.simulation.loss import as_loss


@pytest.mark.parametrize(
    ("gap", "gap_se", "decided"),
    [(0.5, 0.1, True), (0.5, 0.4, False), (0.001, 0.001, True), (0.001, 0.4, False)],
)
def test_a_rival_must_be_clearly_behind_or_clearly_close(gap, gap_se, decided):
    ranking = pd.DataFrame({"eligible": True, "loss": [1, 1 + gap, 3], "gap": [0, gap, 2], "gap_se": [0, gap_se, 0.1]})
    assert simulating._decided(ranking, as_loss("per-term")) == decided


def test_an_undecided_contest_gets_more_replicates(monkeypatch):
    def replicates():
        return ms.advise("low ~ .", "example:birthwt", blind=True, methods=["bic", "full"], workers=1).replicates

    clear = replicates()
    monkeypatch.setattr(simulating, "_decided", lambda ranking, loss: False)
    assert replicates() >= 2 * clear
