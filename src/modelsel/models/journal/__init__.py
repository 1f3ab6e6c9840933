"""The table of effects that goes into a paper: `counts` and `entries` have its numbers, and `layout` its text."""
