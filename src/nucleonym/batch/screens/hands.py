"""Settling whether doubtful animals are mirrored from the others, which share their microscope."""

from dataclasses import replace

from nucleonym import naming
from nucleonym.batch.screens.jobs import Job, Outcome

_DOUBTFUL_LOG_ODDS = 2.2  # 90%, which is what the pooled evidence must reach


def jobs_for_pooled_hands(jobs: list[Job], outcomes: dict[str, list[Outcome]]) -> list[Job]:
    """The jobs to do again with the hand that their batch shows. Corrected worms are left alone."""
    evidence = [
        (job, outcome.worm.mirrored_log_odds)
        for job in jobs
        for outcome in outcomes[job.name]
        if job.requested and outcome.worm.mirrored_log_odds is not None
    ]
    doubtful = {job.name: job for job, odds in evidence if abs(odds) < _DOUBTFUL_LOG_ODDS}
    if not doubtful or len(evidence) < 2:
        return []
    pooled: dict[str, set[bool | None]] = {job.name: set() for job, _ in evidence}
    hands = naming.pool_hands([odds for _, odds in evidence])
    for (job, _), hand in zip(evidence, hands, strict=True):
        pooled[job.name].add(hand)
    return [
        replace(job, mirrored=hand)
        for name, job in doubtful.items()
        for hand in pooled[name] - {None}
        if len(pooled[name]) == 1 and hand != job.state().mirrored and job.state().automatic
    ]
