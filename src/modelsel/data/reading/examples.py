"""The tables that come with the package."""

from importlib.resources import files

import pandas as pd

from modelsel.errors import OptionError, suggestion

NAMES = (
    "birthwt",
    "cement",
    "coal",
    "goals",
    "growth",
    "mtcars",
    "pbc",
    "pima",
    "quine",
    "salamanders",
    "sleepstudy",
    "uscrime",
    "veteran",
)


def example(name: str) -> pd.DataFrame:
    """Load a bundled table.

    Parameters
    ----------
    name : str
        The table's name, in any letter case: birthwt, cement, coal, goals, growth, mtcars, pbc, pima, quine,
        salamanders, sleepstudy, uscrime or veteran.

    Returns
    -------
    pandas.DataFrame
        A fresh copy.

    Examples
    --------
    >>> import modelsel as ms
    >>> ms.example("cement").shape
    (13, 5)
    """
    key = str(name).casefold()
    if key not in NAMES:
        raise OptionError(f"There is no example called {name!r}. {suggestion(name, NAMES)}")
    with (files("modelsel.data") / "tables" / f"{key}.csv").open("rb") as file:
        table = pd.read_csv(file, index_col=0 if key == "mtcars" else None)
    if key == "birthwt":
        # The textbooks compare the other groups with white mothers.
        table["race"] = pd.Categorical(table["race"], ["white", "black", "other"])
    if key == "veteran":
        table["celltype"] = pd.Categorical(table["celltype"], ["squamous", "smallcell", "adeno", "large"])
    return table
