"""Files to tables, and formulas to design matrices."""

from modelsel.data.design import Design, Term, build_design, columns_for
from modelsel.data.encoder import Encoder
from modelsel.data.examples import example
from modelsel.data.files import read_table
from modelsel.data.frames import as_frame
from modelsel.data.profile import Profile

__all__ = ["Design", "Encoder", "Profile", "Term", "as_frame", "build_design", "columns_for", "example", "read_table"]
