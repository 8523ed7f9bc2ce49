"""Student's t distribution."""

import functools
import math


@functools.cache
def critical_t(freedom: int, level: float = 0.95) -> float:
    """How many standard errors a two-sided interval of this level reaches to each side."""
    low, high = 0.0, math.pi / 2
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _coverage(middle, freedom) < level else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _coverage(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) * tan(angle)), which is a finite series for whole degrees of freedom."""
    is_odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if is_odd else 1.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return 2 / math.pi * (angle + total) if is_odd else total
