"""Files to tables, and formulas to design matrices."""

from modelsel.data.frames import as_frame
from modelsel.data.matrix.curves import continuous_terms, with_curves
from modelsel.data.matrix.design import Design, Term, build_design, columns_for
from modelsel.data.matrix.encoder import Encoder
from modelsel.data.matrix.groups import Grouping
from modelsel.data.matrix.profile import Profile
from modelsel.data.reading.examples import example
from modelsel.data.reading.files import read_table

__all__ = [
    "Design",
    "Encoder",
    "Grouping",
    "Profile",
    "Term",
    "as_frame",
    "build_design",
    "columns_for",
    "continuous_terms",
    "example",
    "read_table",
    "with_curves",
]
