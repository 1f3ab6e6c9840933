"""Files to tables, and formulas to design matrices."""

from modelsel.data.design import Design, Term, build_design
from modelsel.data.encoder import Encoder
from modelsel.data.examples import example
from modelsel.data.files import read_table

__all__ = ["Design", "Encoder", "Term", "build_design", "example", "read_table"]
