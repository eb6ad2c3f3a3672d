"""Solving again only what an edit bears on, so that names and confidences elsewhere hold still."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from nucleonym.naming.annotation import Annotation
from nucleonym.naming.loop.field_fit import FieldFit
from nucleonym.naming.loop.turns import run_loop
from nucleonym.naming.sampling.marginals import sample_once
from nucleonym.naming.stage_atlas import StageAtlas
from nucleonym.naming.stages.results import in_whole_atlas
from nucleonym.naming.verdict.confidence import Names, names_of
from nucleonym.naming.verdict.rivals import Doubt

# Counts of nearest nuclei: those that are given new confidences, and those that are free to move.
_AFFECTED, _FREE = 12, 100
_ALONG = 0.5  # weight of distances along the body, where nuclei vary most
_RIVAL = 0.02  # probability from which an alternative name links two nuclei
_FOREGONE = 0.99  # confirming so sure a name can change no other by more than the rest
_CYCLES, _MOST_PASSES = 5, 4


def solve_near_edits(start: FieldFit, edited: Annotation, unedited: Annotation) -> Annotation:
    """Return `edited` with new names and confidences near whatever differs from `unedited`.

    The fit has the `edited` nuclei as its target. Where names change, the region grows to follow.
    """
    tree = KDTree(start.points * [1, 1, _ALONG])

    def around(points: np.ndarray, count: int) -> np.ndarray:
        near = np.zeros(tree.n, bool)
        near[tree.query(points * [1, 1, _ALONG], min(count, tree.n))[1]] = True
        return near

    places, names = _edits(start, edited, unedited)
    rivals = _rivals(edited, unedited, names)
    places = np.concatenate([places, start.points[rivals]])
    result, fit = edited, start
    for _ in range(_MOST_PASSES if len(places) else 0):
        free = around(places, _FREE)
        marginals = sample_once(_turn_of(fit, free), _CYCLES, previous=fit.matches)
        near = around(places, _AFFECTED)
        matches, changed = _linked_changes(fit.matches, marginals.fit.matches, near)
        places = np.concatenate([places, start.points[changed]])
        affected = around(places, _AFFECTED)
        rows = np.flatnonzero(affected & free)
        marginals = replace(marginals, fit=replace(marginals.fit, target=start.target))
        result = _with_rows(result, rows, names_of(rows, marginals, matches, Doubt()))
        fit = fit.refitted(matches)
        if not (affected & ~free).any():
            break
    pinned = edited.nuclei.pinned
    result = replace(
        result,
        confidence=np.where(pinned, 1.0, result.confidence),
        alternatives=np.where(pinned[:, None], "", result.alternatives),
        alternative_probabilities=result.alternative_probabilities * ~pinned[:, None],
        expected=fit.transform.to_input(fit.expected),
        misfit=fit.misfit,
    )
    atlas = start.target.atlas
    return in_whole_atlas(result, atlas) if isinstance(atlas, StageAtlas) else result


def _edits(fit: FieldFit, edited: Annotation, unedited: Annotation) -> tuple[np.ndarray, set[str]]:
    """Return the places, in the atlas's frame, and the names that the edits touch."""
    known = set(fit.target.atlas.names)

    def facts(result: Annotation) -> dict[tuple[tuple[float, ...], str, bool], float]:
        nuclei = result.nuclei
        names = [name if name in known else "" for name in nuclei.names]
        keys = zip(map(tuple, nuclei.centres.tolist()), names, nuclei.pinned.tolist(), strict=True)
        return dict(zip(keys, result.confidence, strict=True))

    old, new = facts(unedited), facts(edited)
    differing = [
        (centre, name)
        for centre, name, _ in old.keys() ^ new.keys()
        if not ((centre, name, True) in new and old.get((centre, name, False), 0) > _FOREGONE)
    ]
    names = ({name for _, name in differing} | (edited.absent ^ unedited.absent)) & known
    centres = fit.transform.to_atlas(np.reshape([centre for centre, _ in differing], (-1, 3)))
    expected = fit.expected[[fit.target.atlas.index(name) for name in names]]
    return np.concatenate([centres, expected]), names


def _rivals(edited: Annotation, unedited: Annotation, names: set[str]) -> np.ndarray:
    """Return the (n,) nuclei whose names might have been confused with these."""
    rows, ranks = np.nonzero(unedited.alternative_probabilities > _RIVAL)
    links = zip(unedited.nuclei.names[rows], unedited.alternatives[rows, ranks], strict=True)
    linked = {name for link in links if names.intersection(link) for name in link} - {""}
    return np.array([name in linked for name in edited.nuclei.names])


def _turn_of(fit: FieldFit, free: np.ndarray) -> FieldFit:
    """Run one turn of the loop, with all but the `free` nuclei pinned to their names."""
    target, named = fit.target, fit.matches >= 0
    names = np.full(len(free), "", object)
    names[fit.matches[named]] = np.array(target.atlas.names, object)[named]
    nuclei = target.nuclei.replace(names=names, pinned=target.nuclei.pinned | ~free)
    return run_loop(replace(fit, target=replace(target, nuclei=nuclei)), 1)[0]


def _linked_changes(
    old: np.ndarray, new: np.ndarray, affected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the matches with only the chains of changes that reach an `affected` row; and rows.

    The others are toss-ups that sampling happened to turn over.
    """
    count, moved = len(affected), (old != new) & (old >= 0) & (new >= 0)
    links = sparse.coo_array((np.ones(moved.sum()), (old[moved], new[moved])), (count, count))
    chains = connected_components(links, directed=False)[1]
    taken = (old != new) & np.isin(chains[np.maximum(old, new)], chains[affected])
    rows = np.union1d(old[taken], new[taken])
    return np.where(taken, new, old), rows[rows >= 0]


def _with_rows(result: Annotation, rows: np.ndarray, columns: Names) -> Annotation:
    merged = {}
    for title, values in columns._asdict().items():
        merged[title] = getattr(result.nuclei if title == "names" else result, title).copy()
        merged[title][rows] = values
    return replace(result, nuclei=result.nuclei.replace(names=merged.pop("names")), **merged)
