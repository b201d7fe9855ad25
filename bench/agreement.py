"""Decide whether a model computed the same on Softwarp as on the CPU."""

import math
import sys

# For each quantity, such as "gradient", the sampled elements of each tensor, by its name.
Samples = dict[str, dict[str, list[float]]]

# Some gradients are zero but for rounding, such as that of a bias before batch norm. So a tensor
# counts as no smaller than this fraction of the root mean square of its whole quantity.
NOISE_FLOOR = 0.01


def relative_errors(
    actual: dict[str, list[float]], expected: dict[str, list[float]]
) -> dict[str, float]:
    """For each tensor, the Euclidean norm of its error over that of its expected value."""
    elements = [element for tensor in expected.values() for element in tensor]
    floor = NOISE_FLOOR * math.hypot(*elements) / math.sqrt(len(elements))
    return {
        name: math.dist(actual[name], tensor)
        / max(math.hypot(*tensor), floor * math.sqrt(len(tensor)))
        for name, tensor in expected.items()
    }


def require_agreement(what: str, actual: Samples, expected: Samples, tolerance: float) -> float:
    """Ends the benchmark if any tensor's error exceeds `tolerance`. Returns the largest error."""
    largest = 0.0
    for quantity, tensors in expected.items():
        if not any(map(any, tensors.values())):
            sys.exit(f"bench: {what}: every {quantity} is zero on the CPU")
        for name, error in relative_errors(actual[quantity], tensors).items():
            if not error <= tolerance:  # NaN fails too.
                sys.exit(
                    f"bench: {what}: the {quantity} of {name} differs from the CPU's by "
                    f"{error:.2g} of its norm; the limit is {tolerance:g}"
                )
            largest = max(largest, error)
    return largest
