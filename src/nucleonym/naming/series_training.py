"""Building an atlas that changes with time, and calibrating it at several stages.

Frames are named by atlases that have not seen their series: whole, damaged, and as decoys.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nucleonym.atlas import Atlas, AtlasInfo
from nucleonym.atlas.calibration import Expectation, fit_claims
from nucleonym.atlas.development.paths import learn_paths
from nucleonym.atlas.development.series import FEWEST_SERIES, Series, Tracks, learn_lineage
from nucleonym.atlas.development.stills import overview_fields
from nucleonym.errors import InputError
from nucleonym.naming.loop.stage_fit import StageFit
from nucleonym.naming.loop.turns import run_loop
from nucleonym.naming.parameters import LOOP
from nucleonym.naming.pose.developing import fewest_nuclei
from nucleonym.naming.sampling.marginals import sample
from nucleonym.naming.stages.search import find_stage
from nucleonym.naming.target import Target
from nucleonym.naming.verdict.judgement import net_evidence
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore

_MOST_FOLDS = 8
_BAND_RATIO = 2.0  # the ratio between the numbers of cells at which the atlas is calibrated
_SPOILT = 0.05  # the share of a damaged frame's nuclei that are lost, and that are false
_EVENNESS = 20  # places tried for each nucleus of a stranger, of which the emptiest is taken
_PRIOR_TRIALS, _USUAL_SPREAD = 3, 0.4


class _Trial(NamedTuple):
    """How one frame scored, and a decoy of its shape."""

    minutes: float
    evidence: float
    chance: float
    claims: np.ndarray
    right: np.ndarray


def build_developing_atlas(
    series: Sequence[Series],
    info: AtlasInfo | None = None,
    *,
    titles: Sequence[str] = (),
    calibrated: bool = True,
    on_progress: Listener = ignore,
) -> Atlas:
    """Learn an atlas that changes with time from three or more series, in any pose.

    Each series lists the time in minutes and the named nuclei of its frames. A mother's name
    ends when those of her daughters begin. `titles` name the series in errors.
    """
    if len(series) < FEWEST_SERIES:
        raise InputError(f"An atlas needs {FEWEST_SERIES} series, and there are {len(series)}.")
    titles = titles or [f"Series {number + 1}" for number in range(len(series))]
    on_progress(Progress("Aligning the series", 0.0))
    lineage, tracks = learn_lineage(series, titles)
    course = learn_paths(lineage, tracks)
    info = (info or AtlasInfo()).model_copy(update={"specimens": len(series)})
    atlas = Atlas(**overview_fields(course), info=info, development=course)
    if not calibrated:
        return atlas
    bands, trials = _bands(atlas), list[tuple[int, _Trial]]()
    folds = range(min(len(series), _MOST_FOLDS))
    for fold in folds:
        on_progress(Progress("Setting limits by cross-validation", (fold + 1) / (len(folds) + 1)))
        rest = [each for index, each in enumerate(series) if index % len(folds) != fold]
        try:
            others = learn_paths(*learn_lineage(rest, [""] * len(rest)))
        except InputError:  # the rest have too little in common
            continue
        unseen = Atlas(**overview_fields(others), info=info, development=others)
        for band, (first, last) in enumerate(bands):
            minutes = first + (last - first) * (fold + 0.5) / len(folds)
            truth = _frame(tracks[fold], lineage.names, minutes, damaged=(fold + band) % 3 == 0)
            trials += [(band, trial) for trial in _trial(unseen, truth, minutes)]
    by_band = ([trial for own, trial in trials if own == band] for band in range(len(bands)))
    # One line serves all stages. A lost pose shows in the evidence, and would flatten the line.
    placed = [trial for _, trial in trials if trial.right.mean() > 0.5]
    claims = np.concatenate([np.empty(0), *(trial.claims for trial in placed)])
    line = fit_claims(claims, np.concatenate([np.empty(0), *(trial.right for trial in placed)]))
    expectations = tuple(_expectation(each, *line) for each in by_band if each)
    course = replace(course, expectations=expectations)
    usual = course.expectation_at(course.times.mean())
    overall = {"with_features": usual, "by_position": usual, "specimens": len(folds)}
    return replace(
        atlas, development=course, calibration=atlas.calibration.model_copy(update=overall)
    )


def _bands(atlas: Atlas) -> list[tuple[float, float]]:
    """Return the spans of time over which the number of cells about doubles."""
    course = atlas.development
    assert course is not None
    counts = np.maximum.accumulate(course.counts)
    fewest = max(counts[0], fewest_nuclei(atlas, True))
    count = max(round(np.log(counts[-1] / fewest) / np.log(_BAND_RATIO)), 1)
    edges = np.interp(np.geomspace(fewest, counts[-1], count + 1), counts, course.times)
    return list(pairwise(edges))


def _frame(tracks: Tracks, names: Sequence[str], minutes: float, damaged: bool) -> Nuclei:
    """Return the frame that is nearest to a time; if `damaged`, with nuclei lost and false."""
    frame = np.abs(tracks.times - minutes).argmin()
    seen = tracks.seen[frame]
    nuclei = Nuclei.at(tracks.centres[frame, seen], names=np.array(names, object)[seen])
    rng = np.random.default_rng(len(nuclei))
    lost, false = rng.random((2, len(nuclei))) < _SPOILT * damaged
    return nuclei.take(~lost).extended(Nuclei.at(_stranger(nuclei.centres, 1)[false]))


def _trial(atlas: Atlas, truth: Nuclei, minutes: float) -> Iterator[_Trial]:
    """Yield how a frame fares, unless it has too few nuclei to be named."""
    if len(truth) < fewest_nuclei(atlas, True):
        return
    own = find_stage(Target(Nuclei.at(truth.centres), atlas))
    stranger = find_stage(Target(Nuclei.at(_stranger(truth.centres, _EVENNESS)), atlas))
    if own and stranger:
        target, placement = own
        fit = run_loop(StageFit.placed(target, placement.poses[0]), LOOP.turns)[0]
        given, claims = sample(fit).labels
        judged = given != ""
        evidence = net_evidence(placement), net_evidence(stranger[1])
        yield _Trial(minutes, *evidence, claims[judged], (given == truth.names)[judged])


def _stranger(centres: np.ndarray, evenness: int) -> np.ndarray:
    """Return as many random points, in the ellipsoid that these (n, 3) centres fill."""
    rng, shape = np.random.default_rng(len(centres)), (len(centres), evenness)
    ball = rng.normal(size=(*shape, 3))
    ball *= (np.cbrt(rng.random(shape)) / np.linalg.norm(ball, axis=2))[..., None]
    variances, axes = np.linalg.eigh(np.cov(centres.T))
    offers = centres.mean(axis=0) + ball * np.sqrt(5 * variances.clip(0)) @ axes.T
    points = offers[:, 0].copy()
    for row in range(1, len(points)):
        gaps = np.linalg.norm(offers[row, :, None] - points[:row], axis=2).min(axis=1)
        points[row] = offers[row, gaps.argmax()]
    return points


def _expectation(trials: list[_Trial], slope: float, intercept: float) -> tuple[float, Expectation]:
    """Return the mean time of these trials, and what they lead one to expect."""
    minutes, evidence, chance, _, right = zip(*trials, strict=True)
    squares = np.square(evidence - np.median(evidence)).sum() + _PRIOR_TRIALS * _USUAL_SPREAD**2
    return float(np.mean(minutes)), Expectation(
        evidence=float(np.median(evidence)),
        spread=np.sqrt(squares / (len(trials) - 1 + _PRIOR_TRIALS)),
        chance=float(np.mean(chance)),
        accuracy=np.mean([each.mean() for each in right]),
        slope=slope,
        intercept=intercept,
    )
