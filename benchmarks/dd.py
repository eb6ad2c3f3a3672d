"""The `.dd` graph-matching problems, for the solver's benchmark and its tests."""

import numpy as np

OPTIMA = {"opengm1.dd": -170.6371, "qap_000.dd": -94.1772}


def read_dd(path):
    """The arguments of `Problem.from_terms`."""
    lines = [line.split() for line in path.read_text().splitlines()]
    singles = np.array([line[1:] for line in lines if line[:1] == ["a"]], float)
    pairs = np.array([line[1:] for line in lines if line[:1] == ["e"]], float)
    singles = singles[np.argsort(singles[:, 0])]
    return singles[:, 1:3].astype(int), singles[:, 3], pairs[:, :2].astype(int), pairs[:, 2]
