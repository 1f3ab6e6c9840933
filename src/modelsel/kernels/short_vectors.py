"""Arithmetic on vectors of a few numbers, where LLVM's own loops spend longer on their set-up than on the work.

Each is written on the SIMD operations of `vectors`, and as a plain loop for where those cannot be used.
"""

from modelsel.arrays import Floats
from modelsel.kernels.compiling import EXTENDED, inlined
from modelsel.kernels.linalg import aligned

if EXTENDED:
    from modelsel.kernels import vectors


RUN = 16  # numbers


def padded(rows: int, length: int) -> Floats:
    """Rows of zeros, each a whole number of runs that starts on a cache line."""
    zeros = aligned(rows, length + -length % RUN)
    zeros[:] = 0
    return zeros


def _combine_rows_plain(matrix: Floats, weights: Floats, out: Floats) -> None:
    """out = Σ weights[a]·matrix[a], in as many places as there are weights. The rest of the last run may be set too."""
    for i in range(len(weights)):
        out[i] = 0.0
        for a in range(len(weights)):
            out[i] += weights[a] * matrix[a, i]


def _combine_rows_simd(matrix: Floats, weights: Floats, out: Floats) -> None:
    """out = Σ weights[a]·matrix[a], in as many places as there are weights. The rest of the last run may be set too."""
    for i in range(0, len(weights), RUN):
        sums = vectors.zeros(out)
        for a in range(len(weights)):
            sums = vectors.multiply_add(weights[a], vectors.load(matrix[a], i, i + RUN), sums)
        vectors.store(sums, out, i, i + RUN)


def _multiply_by_mixture_plain(first: Floats, second: Floats, share: float, target: Floats) -> None:
    """target *= (1 − share)·first + share·second, over one run."""
    for i in range(RUN):
        target[i] *= (1 - share) * first[i] + share * second[i]


def _multiply_by_mixture_simd(first: Floats, second: Floats, share: float, target: Floats) -> None:
    """target *= (1 − share)·first + share·second, over one run."""
    zeros = vectors.zeros(target)
    mixture = vectors.multiply_add(1 - share, vectors.load(first, 0, RUN), zeros)
    mixture = vectors.multiply_add(share, vectors.load(second, 0, RUN), mixture)
    vectors.store(vectors.multiply_add(mixture, vectors.load(target, 0, RUN), zeros), target, 0, RUN)


combine_rows = inlined(_combine_rows_simd if EXTENDED else _combine_rows_plain)
multiply_by_mixture = inlined(_multiply_by_mixture_simd if EXTENDED else _multiply_by_mixture_plain)
