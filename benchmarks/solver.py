"""The graph-matching solver against pylibmgm, on problems from real worms and real images."""

from dataclasses import replace

import numpy as np
import pylibmgm
import tifffile

import nucleonym as nn
from benchmarks.common import DATA, print_table, run_parts, sample, timed, worms
from benchmarks.dd import OPTIMA, read_dd
from nucleonym import detection
from nucleonym.matching import Problem, solve
from nucleonym.naming.inputs.found import hypothesis_target
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.paper_fit import PaperFit
from nucleonym.naming.loop.turns import problem_of, run_loop
from nucleonym.naming.pose.search import find_pose
from nucleonym.naming.target import Target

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


def first_problem(target, method):
    start = FieldFit.placed(target, find_pose(target).poses[0])
    fit = run_loop(start, 1)[0]
    paper = PaperFit(target, fit.transform, start.matches, method == "paper-hungarian", fit)
    return problem_of(fit if method == "auto" else paper)


def peer_row(title, method, targets):
    results = [compare(first_problem(target, method)) for target in targets]
    excess, gap, seconds, peer_seconds = np.transpose(results)
    lower, higher = (excess < -SAME_ENERGY).sum(), (excess > SAME_ENERGY).sum()
    ratios = seconds / peer_seconds
    return (
        title,
        f"`{method}`",
        f"{lower} / {len(excess) - lower - higher} / {higher}",
        f"{np.median(gap):.3%}",
        f"{1000 * np.median(seconds):.0f}",
        f"{np.median(ratios):.3f} ({ratios.max():.3f})",
    )


def peer():
    atlas = nn.Atlas.builtin()
    tables = [Target(worm, atlas) for worm in sample(worms("dev"))]
    groups = {f"{len(tables)} worms": tables}
    for name in IMAGES:
        evidence = detection.prepare(tifffile.imread(DATA / "l1-images" / f"{name}.tif"))
        target = hypothesis_target(detection.find_hypotheses(evidence), atlas)
        # pylibmgm cannot express that hypotheses exclude each other.
        groups[f"`{name}`"] = [replace(target, conflicts=target.conflicts[:0])]
    header = ["Problems", "Method", "Energy lower / same / higher", "Gap", "ms"]
    print_table(
        [*header, "÷ pylibmgm's time (worst)"],
        (peer_row(title, method, group) for title, group in groups.items() for method in METHODS),
    )


def optima():
    def row(name):
        solution = solve(Problem.from_terms(*read_dd(DATA / "matching-problems" / name)))
        return name, *(f"{value:.4f}" for value in (OPTIMA[name], solution.energy, solution.bound))

    print_table(["Problem", "Known optimum", "Energy", "Bound"], map(row, OPTIMA))


if __name__ == "__main__":
    run_parts(peer, optima)
