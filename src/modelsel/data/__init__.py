"""Files to tables, and formulas to design matrices."""

from modelsel.data.design import Design, Term, build_design
from modelsel.data.encoder import Encoder
from modelsel.data.examples import example
from modelsel.data.files import read_table
from modelsel.data.frames import as_frame

__all__ = ["Design", "Encoder", "Term", "as_frame", "build_design", "example", "read_table"]
