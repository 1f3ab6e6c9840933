"""Compiled numerics: arrays in, arrays out.

Kernels release the GIL, allocate nothing and do a bounded amount of work in one call, so that the
layers above can thread them, show progress and answer Ctrl-C.
"""
