"""Numba code for mixed models. It is compiled only when a formula has random effects."""
