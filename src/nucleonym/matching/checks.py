"""Turn what a caller passed into arrays, or say what is wrong with it."""

import numpy as np
from numpy.typing import ArrayLike

from nucleonym.errors import InputError

LARGEST_COST = 1e30  # sums of such costs still fit in float32
MOST_NODES = 10_000_000
MOST_PAIR_COSTS = 500_000_000  # 4 GB, with each stored twice

Shape = tuple[int | None, ...]


def as_numbers(name: str, values: ArrayLike, shape: Shape) -> np.ndarray:
    """Return values as an array of this shape, in which None stands for any length."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length.") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold numbers.")
    if array.ndim == len(shape) and all(
        wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        return array
    if array.size == 0 and not all(shape):
        return array.reshape([length or 0 for length in shape])
    expected = str(shape).replace("None", "any")
    raise InputError(f"{name} must have the shape {expected}, not {array.shape}.")


def as_indices(
    name: str, values: ArrayLike, shape: Shape, lowest: int = 0, below: int = 2**63
) -> np.ndarray:
    """Return values as int64, checked to be at least `lowest` and less than `below`."""
    array = as_numbers(name, values, shape)
    if array.dtype.kind == "f" and (array != np.round(array)).any():
        raise InputError(f"{name} must hold whole numbers.")
    if array.size and array.min().item() < lowest:
        raise InputError(f"{name} holds {array.min()}, but the lowest allowed is {lowest}.")
    if array.size and array.max().item() >= below:
        raise InputError(f"{name} holds {array.max()}, but the highest allowed is {below - 1}.")
    return array.astype(np.int64, copy=False)


def as_costs(name: str, values: ArrayLike, count: int) -> np.ndarray:
    """Return `count` costs as float64, checked to be finite and not too large."""
    costs = as_numbers(name, values, (count,)).astype(np.float64, copy=False)
    if not -LARGEST_COST <= costs.min(initial=0) <= costs.max(initial=0) <= LARGEST_COST:
        raise unusable_costs(name)
    return costs


def unusable_costs(name: str) -> InputError:
    """Return the error for costs that are NaN, infinite or nearly so."""
    return InputError(f"{name} must be finite numbers within ±{LARGEST_COST:g}.")


def check_size(pair_costs: int) -> None:
    """Refuse a problem before it exhausts memory."""
    if pair_costs > MOST_PAIR_COSTS:
        raise InputError(
            f"The matching problem has {pair_costs:,} pairs of candidates on its edges, and the "
            f"limit is {MOST_PAIR_COSTS:,}. Use fewer candidates or fewer edges."
        )
