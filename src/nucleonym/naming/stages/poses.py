"""The best poses at one stage: compare many starts roughly, and improve the better ones."""

from collections.abc import Sequence

import numpy as np

from nucleonym.naming.parameters import STAGING
from nucleonym.naming.pose import developing
from nucleonym.naming.stages.propagation import Guess, Propagator
from nucleonym.naming.target import Target
from nucleonym.naming.transform import Transform

_SAME_POSE = 0.2  # the mean distance between two poses' nuclei, in spacings
_ROUGH_STEPS, _STEPS = 2, 5
_EARLY = 3.0  # times the final lead: the true pose may be stuck while its mirror image is not
_PROGRESS = 2.0  # the gain in log likelihood for which a pose is turned again


def best_guesses(target: Target, starts: Sequence[Transform] = ()) -> list[Guess]:
    """Return the best poses of each handedness, from these starts or else the body plan's."""
    rough, fine = (Propagator(target, modes) for modes in STAGING.modes)
    few, lead = len(target.landmarks) < STAGING.few, STAGING.lead

    def turned(guess: Guess) -> Guess:
        """Return the guess after small turns, for as long as they help. It can stick one off."""
        for _ in range(STAGING.variations):
            turns = developing.variations(guess.transform, target.atlas)
            best = max((rough.improved(turn, _ROUGH_STEPS + 1) for turn in turns), key=_score)
            best = fine.improved(fine.improved(best.transform, _STEPS).transform, _STEPS)
            if best.log_likelihood < guess.log_likelihood + _PROGRESS:
                break
            guess = best
        return guess

    maps = starts or next(developing.starts(target))
    allowed = (each for each in maps if target.mirrored in (None, each.mirrored))
    guesses = [rough.improved(each, _ROUGH_STEPS) for each in allowed]
    for count in STAGING.finalists[few]:
        guesses = [
            fine.improved(g.transform, _STEPS)
            for g in _leaders(guesses, count, _EARLY * lead, target)
        ]
    if not (few or starts):
        guesses = list(map(turned, _leaders(guesses, count, _EARLY * lead, target)))
    return _leaders(guesses, count, lead, target)


def refined(target: Target, guess: Guess) -> Guess:
    """Return a guess after a longer run with all the modes of the atlas."""
    return Propagator(target, len(target.atlas.modes)).improved(guess.transform, 2 * _STEPS)


def _leaders(guesses: list[Guess], count: int, lead: float, target: Target) -> list[Guess]:
    """Return up to `count` distinct guesses of each handedness, within `lead` of the best."""
    guesses, kept = sorted(guesses, key=_score, reverse=True), list[tuple[Guess, np.ndarray]]()
    for guess in guesses:
        better = [at for other, at in kept if other.transform.mirrored == guess.transform.mirrored]
        if len(better) < count and guess.log_likelihood > guesses[0].log_likelihood - lead:
            points = guess.transform.to_atlas(target.landmarks)
            gaps = (np.linalg.norm(points - other, axis=1).mean() for other in better)
            if all(gap > _SAME_POSE * target.atlas.spacing for gap in gaps):
                kept.append((guess, points))
    return [guess for guess, _ in kept]


def _score(guess: Guess) -> float:
    return guess.log_likelihood
