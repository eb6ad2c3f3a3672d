"""The annealer and its soft assignment, against known answers."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import multivariate_t

import nucleonym as nn
from nucleonym.naming.pose.balancing import FREEDOM, balance
from nucleonym.naming.pose.search import find_pose
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform


@pytest.mark.parametrize("seed", range(4))
def test_balancing_comes_near_the_sum_over_all_matchings(seed):
    rng = np.random.default_rng(seed)
    places = rng.uniform(0, 6, (5, 3))
    points = np.vstack([places[:4] + rng.normal(0, 0.3, (4, 3)), [[3, 3, 40]]])
    whitening, pair_odds = np.tile(np.eye(3) / 0.2**0.5, (5, 1, 1)), rng.uniform(0.5, 2, (5, 5))
    densities = [multivariate_t(place, 0.2, df=FREEDOM).pdf(points) for place in places]
    likelihoods = np.column_stack([100 * pair_odds * densities, np.ones(5)])
    total = sum(
        likelihoods[range(5), rows].prod()
        for rows in product(range(6), repeat=5)
        if all(rows.count(row) < 2 for row in range(5))
    )
    odds, guess = np.full((1, 5), 100.0), np.full((1, 5), 0.1)
    shares = balance(places[None], whitening, points[None], odds, pair_odds.astype("f4"), guess)
    assert shares.log_odds[0] == pytest.approx(np.log(total), abs=0.8)
    assert shares.likeliest[0].tolist() == [0, 1, 2, 3, -1]


@pytest.mark.parametrize("name", ["l1", "adult-head"])
def test_a_pose_that_is_off_is_drawn_onto_the_truth(name):
    atlas = nn.Atlas.builtin(name)
    turn = Rotation.from_rotvec([0.4, -1, 2]).as_matrix()
    centres = 3 * atlas.mean @ turn.T + 50
    start = np.eye(4)
    start[:3, :3] = 3.05 * turn @ Rotation.from_rotvec([0, 0, 0.25]).as_matrix()
    start[:3, 3] = 50 + atlas.spacing
    pose = find_pose(Target(nn.Nuclei.at(centres), atlas), [Transform(start)]).poses[0]
    fitted = pose.transform.to_input(atlas.mean + pose.displacements)
    assert np.median(np.linalg.norm(fitted - centres, axis=1)) < 0.15 * 3 * atlas.spacing
    assert np.mean(pose.matches == np.arange(len(centres))) > 0.85


def test_evidence_does_not_depend_on_units_and_is_none_without_the_cells():
    atlas, rng = nn.Atlas.builtin(), np.random.default_rng(0)
    worm = atlas.sample(rng)
    across = (worm[:, :2] @ [1, 1j]) * np.exp(2j * np.pi * rng.random(len(worm)))
    stranger = np.column_stack([across.real, across.imag, worm[:, 2]])
    plain, scaled, none = (
        find_pose(Target(nn.Nuclei.at(centres), atlas)).evidence
        for centres in (worm, 1e-3 * worm, stranger)
    )
    assert plain == pytest.approx(scaled, abs=0.05)
    assert none < 0.2 < 1.5 < plain
