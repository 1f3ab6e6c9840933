"""Default `advise` beside another release of modelsel, whose checkout BASELINE names.

Each call is timed warm, in a process of its own, by its processor time on one thread.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import HERE, ONE_THREAD, report, simulate
from quick_search import awkward

_ADVISE = """
import json, sys, time, pandas, modelsel
data = pandas.read_csv(sys.argv[1])
modelsel.advise("y ~ .", data, family=sys.argv[2], replicates=2, workers=1)
start = time.process_time()
advice = modelsel.advise("y ~ .", data, family=sys.argv[2], workers=1)
print(json.dumps([time.process_time() - start, advice.replicates, advice.selection.terms, modelsel.__version__]))
"""
TABLES = [  # family, rows, terms, effects, their size, and what is done to the table
    ("binomial", 1000, 20, 5, 0.4, None),
    ("binomial", 2000, 40, 5, 0.4, None),
    ("gaussian", 500, 100, 5, 0.3, None),
    ("gaussian", 100, 2000, 5, 1, None),
    ("gaussian", 500, 100, 12, 0.15, None),
    ("gaussian", 100, 2000, 6, 0.55, None),
    ("binomial", 400, 60, 4, 0.6, None),
    ("binomial", 1500, 25, 6, 0.3, awkward),
    ("poisson", 600, 30, 4, 0.15, awkward),
    ("negative-binomial", 500, 15, 3, 0.3, None),
    ("gaussian", 3000, 60, 15, 0.1, awkward),
]


def advising(tables=TABLES):
    for family, n, terms, true, effect, change in tables:
        data = simulate(n, terms, true, effect, family)
        with tempfile.TemporaryDirectory() as folder:
            (change(data) if change else data).to_csv(table := Path(folder) / "table.csv", index=False)
            ours, replicates, chosen, _ = _advise(HERE.parent, table, family)
            theirs, version, answers = None, "", f"{replicates} replicates"
            if "BASELINE" in os.environ:
                theirs, count, other, version = _advise(Path(os.environ["BASELINE"]), table, family)
                answers = (
                    f"{'same' if chosen == other else 'different'} terms; {replicates} and {count} replicates, "
                    f"so {theirs / count / (ours / replicates):.1f}× for each"
                )
        work = f"advise, {family}, {n:,} × {terms:,}{', awkward columns' if change else ''}"
        report(work, ours, f"modelsel {version}", theirs, answers)


def _advise(checkout, table, family):
    environment = ONE_THREAD | {"PYTHONPATH": str(checkout / "src")}
    command = [sys.executable, "-c", _ADVISE, table, family]
    return json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
