"""The graph-matching solver against pylibmgm, on problems from real worms and real images.

python -m benchmarks.solver [WORMS]
"""

import sys
from dataclasses import replace

import numpy as np
import pylibmgm
import tifffile

import nucleonym as nn
from benchmarks.common import DATA, print_table, timed, worm_tables
from benchmarks.dd import OPTIMA, read_dd
from nucleonym import detection
from nucleonym.matching import Problem, solve
from nucleonym.naming.joint import hypothesis_target
from nucleonym.naming.loop import problem_of
from nucleonym.naming.target import Target
from nucleonym.naming.trials import first_fit

METHODS = ("paper", "auto")
IMAGES = ("aha-1", "ada-2a")
SAME_ENERGY = 1e-6


def blocks_of(problem):
    """The arguments of `Problem.from_blocks` that gave this problem, less its constraints."""
    edges, _, stride, values = problem.blocks
    shape = (len(problem.required), stride[0])
    real = np.arange(shape[1]) < np.bincount(problem.left)[:, None] - 1
    candidates, costs = np.full(shape, -1), np.zeros(shape)
    candidates[real] = problem.right[problem.right >= 0]
    costs[real] = problem.costs[problem.right >= 0]
    return candidates, costs, edges, values.reshape(len(edges), shape[1], shape[1])


def terms_of(candidates, costs, edges, pair_costs):
    """The same problem as the arguments of `Problem.from_terms`."""
    real = candidates >= 0
    number = np.cumsum(real).reshape(real.shape) - 1
    first, second = candidates[edges[:, 0], :, None], candidates[edges[:, 1], None, :]
    edge, s, t = np.nonzero((first >= 0) & (second >= 0) & (first != second))
    assignments = np.column_stack([np.nonzero(real)[0], candidates[real]])
    pairs = np.column_stack([number[edges[edge, 0], s], number[edges[edge, 1], t]])
    return assignments, costs[real], pairs, pair_costs[edge, s, t]


def run_peer(assignments, costs, pairs, pair_costs):
    """pylibmgm's matches and time, with its defaults. Filling its model is not timed."""
    graphs = [pylibmgm.Graph(side, assignments[:, side].max() + 1) for side in range(2)]
    model = pylibmgm.GmModel(*graphs, len(assignments), len(pairs))
    for term in zip(*assignments.T.tolist(), costs.tolist(), strict=True):
        model.add_assignment(*term)
    for term in zip(*pairs.T.tolist(), pair_costs.tolist(), strict=True):
        model.add_edge(*term)
    solution, seconds = timed(lambda: pylibmgm.QAPSolver(model).run(), repeats=1)
    return np.array(solution.labeling()), seconds


def compare(problem):
    """Our energy less the peer's, our relative gap, our time and the peer's."""
    blocks = blocks_of(problem)
    ours, seconds = timed(lambda: solve(Problem.from_blocks(*blocks)))
    matches, peer_seconds = run_peer(*terms_of(*blocks))
    excess = ours.energy - problem.energy_of(problem.labels_of(matches))
    return excess, (ours.energy - ours.bound) / abs(ours.energy), seconds, peer_seconds


def peer_row(title, method, targets):
    results = [compare(problem_of(first_fit(target, method))) for target in targets]
    excess, gap, seconds, peer_seconds = np.transpose(results)
    lower, higher = (excess < -SAME_ENERGY).sum(), (excess > SAME_ENERGY).sum()
    ratios = seconds / peer_seconds
    return (
        title,
        method,
        f"{lower} / {len(excess) - lower - higher} / {higher}",
        f"{excess.mean():.2f}",
        f"{np.median(gap):.3%}",
        f"{1000 * np.median(seconds):.0f}",
        f"{1000 * np.median(peer_seconds):.0f}",
        f"{np.median(ratios):.3f} ({ratios.max():.3f})",
    )


def effort_row(title, problem, effort):
    solution, seconds = timed(lambda: solve(problem, effort=effort))
    return title, effort, f"{solution.energy:.1f}", f"{solution.bound:.1f}", f"{1000 * seconds:.0f}"


def dd_row(name):
    terms = read_dd(DATA / "matching-problems" / name)
    solution, seconds = timed(lambda: solve(Problem.from_terms(*terms)))
    figures = (f"{value:.4f}" for value in (OPTIMA[name], solution.energy, solution.bound))
    return name, *figures, f"{1000 * seconds:.0f}"


def size_row(problems):
    """Several problems side by side as one, at the default method's low effort."""
    candidates, costs, edges, pair_costs = zip(*map(blocks_of, problems), strict=True)
    nodes, rights = len(costs[0]), max(table.max() for table in candidates) + 1
    candidates = [np.where(table < 0, -1, table + k * rights) for k, table in enumerate(candidates)]
    edges = [table + k * nodes for k, table in enumerate(edges)]
    blocks = [np.concatenate(parts) for parts in (candidates, costs, edges, pair_costs)]
    problem, building = timed(lambda: Problem.from_blocks(*blocks))
    _, solving = timed(lambda: solve(problem, effort=2))
    return len(blocks[0]), len(blocks[2]), f"{1000 * building:.1f}", f"{1000 * solving:.1f}"


def main(worm_count=98):
    atlas = nn.Atlas.builtin()
    worms = [Target(nn.read_nuclei(path), atlas) for path in worm_tables("dev")[:worm_count]]
    images = {}
    for name in IMAGES:
        evidence = detection.prepare(tifffile.imread(DATA / "l1-images" / f"{name}.tif"))
        images[name] = hypothesis_target(detection.find_hypotheses(evidence), atlas)

    # pylibmgm cannot express that hypotheses exclude each other.
    groups = {f"{len(worms)} worms": worms} | {
        name: [replace(target, conflicts=target.conflicts[:0])] for name, target in images.items()
    }
    header = ["Problems", "Method", "Energy lower / same / higher", "Mean difference", "Gap"]
    print_table(
        [*header, "Ours, ms", "pylibmgm, ms", "Time ratio (worst)"],
        (peer_row(title, method, group) for title, group in groups.items() for method in METHODS),
    )
    print_table(["Problem", "Optimum", "Energy", "Bound", "ms"], map(dd_row, OPTIMA))
    efforts = {"paper": (2, 20, 100), "auto": (2, 20, 100), "paper-hungarian": (20,)}
    print_table(
        ["Method", "Effort", "Energy", "Bound", "ms"],
        (
            effort_row(method, problem_of(first_fit(images["aha-1"], method)), effort)
            for method in efforts
            for effort in efforts[method]
        ),
    )
    problems = [problem_of(first_fit(worm, "auto")) for worm in worms[:10]]
    print_table(
        ["Left nodes", "Edges", "`from_blocks`, ms", "`solve`, ms"],
        map(size_row, (problems[:1], problems)),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
