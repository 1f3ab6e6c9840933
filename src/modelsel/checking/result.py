"""What a result gains from its checks of fit."""

import pandas as pd

from modelsel.checking.checker import Checker
from modelsel.display.result import Result

_COLUMNS = {"passed": bool, "p_value": float, "columns": object, "finding": str, "mend": str}


class CheckedResult(Result):
    """A result with `checks`, which are among its tables and its plain data."""

    _checker: Checker

    @property
    def checks(self) -> pd.DataFrame:
        """The checks of fit that apply, by name: passed, p_value, the columns at fault, the finding and its mend.

        They are computed when first asked for. A check fails if its departure is both clear and large enough to matter.
        """
        found = self._checker.checks.by_name
        rows = [[getattr(check, column) for column in _COLUMNS] for check in found.values()]
        return pd.DataFrame(rows, pd.Index(list(found), name="check"), list(_COLUMNS)).astype(_COLUMNS)

    def _derived(self) -> tuple[str, ...]:
        return (*super()._derived(), "checks")
