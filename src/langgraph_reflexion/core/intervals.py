"""95% confidence intervals for rates."""

import math

_Z = 1.96


def wilson(passes: int, total: int) -> tuple[float, float]:
    if not total:
        return 0.0, 1.0
    centre = (passes + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(passes * (total - passes) / total + _Z**2 / 4) / (total + _Z**2)
    return max(centre - half, 0.0), min(centre + half, 1.0)


def difference(
    passes: int, total: int, other_passes: int, other_total: int, correlation: float = 0.0
) -> tuple[float, float, float]:
    """One rate minus another, with the low and high ends of Newcombe's interval. Paired samples have a correlation."""
    a, b = passes / total, other_passes / other_total
    (a_low, a_high), (b_low, b_high) = wilson(passes, total), wilson(other_passes, other_total)

    def spread(x: float, y: float) -> float:
        return math.sqrt(max(x * x - 2 * correlation * x * y + y * y, 0.0))

    return a - b, a - b - spread(a - a_low, b_high - b), a - b + spread(a_high - a, b - b_low)
