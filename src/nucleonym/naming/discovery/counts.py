"""Which cells there are: those that few specimens have go, and nuclei that recur become cells."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import binom

from nucleonym.atlas import Atlas
from nucleonym.atlas.alignment import align
from nucleonym.atlas.straightening import in_view
from nucleonym.naming.discovery.labelling import Labelling
from nucleonym.naming.parameters import LEARNING


def shares(labellings: Sequence[Labelling], atlas: Atlas) -> np.ndarray:
    """Return the (N,) share of specimens that have each cell, among those that show its place."""
    named = np.array([labelling.matches(atlas) >= 0 for labelling in labellings])
    places = np.where(named[..., None], atlas.mean, np.nan)
    shown = in_view(np.concatenate([places, atlas.mean[None]]))[:-1] | named
    return named.sum(axis=0) / shown.sum(axis=0).clip(1)


def without_rare_cells(
    labellings: Sequence[Labelling], atlas: Atlas, least: float, kept: Collection[str]
) -> list[Labelling]:
    """Drop the cells with less than `least` of the usual share, but not two rivals at once."""
    share, dropped = shares(labellings, atlas), list[int]()
    rare = (share < least * np.median(share)) | (share * len(labellings) < 1.5)
    for cell in sorted(np.flatnonzero(rare), key=lambda cell: share[cell]):
        gaps = np.linalg.norm(atlas.mean[dropped] - atlas.mean[cell], axis=1)
        spared = share[cell] >= LEARNING.rarest and (gaps < LEARNING.rivals * atlas.spacing).any()
        if not spared and atlas.names[cell] not in kept:
            dropped.append(cell)
    blanks = {atlas.names[cell]: "" for cell in dropped}
    return [labelling.renamed(blanks) for labelling in labellings]


def with_new_cells(
    labellings: Sequence[Labelling], atlas: Atlas, fresh_names: Iterator[str]
) -> list[Labelling]:
    """Make a cell wherever more specimens have a spare nucleus than chance would explain."""
    spare = [np.flatnonzero(labelling.cells == "") for labelling in labellings]
    places = np.concatenate([_spare_places(labelling, atlas) for labelling in labellings])
    owners = np.repeat(np.arange(len(spare)), [len(rows) for rows in spare])
    cells, rows = [labelling.cells.copy() for labelling in labellings], np.concatenate(spare)
    for members in _recurring(places / atlas.spacing, owners, len(labellings), atlas):
        name = next(fresh_names)
        for member in members:
            cells[owners[member]][rows[member]] = name
    return [replace(old, cells=new) for old, new in zip(labellings, cells, strict=True)]


def _spare_places(labelling: Labelling, atlas: Atlas) -> np.ndarray:
    """Return where each nucleus without a cell lies in the atlas."""
    matches, centres = labelling.matches(atlas), labelling.straight.centres
    model = np.full_like(centres, np.nan)
    model[matches[matches >= 0]] = atlas.mean[matches >= 0]
    return align(centres, model)[labelling.cells == ""]


def _recurring(
    places: np.ndarray, owners: np.ndarray, specimens: int, atlas: Atlas
) -> Iterator[np.ndarray]:
    """Yield groups of places with at most one per specimen, the tightest and fullest first."""
    tree, free = KDTree(places), np.ones(len(places), bool)
    volume = np.prod(np.sqrt(12) * atlas.mean.std(axis=0) / atlas.spacing)
    for radius in LEARNING.radii:
        strays = free.sum() / specimens / volume * 4 / 3 * np.pi * radius**3
        by_chance = binom.isf(LEARNING.chance, specimens - 1, -np.expm1(-strays))
        fewest = max(by_chance + 2, LEARNING.rarest * specimens)
        counts = tree.query_ball_point(places, radius, return_length=True)
        for seed in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= fewest)]:
            if not free[seed]:
                continue
            near = np.array(tree.query_ball_point(places[seed], radius))
            centre = places[near[free[near]]].mean(axis=0)
            near = np.array(tree.query_ball_point(centre, radius), int)
            near = near[free[near]]
            near = near[np.argsort(np.linalg.norm(places[near] - centre, axis=1))]
            members = near[np.unique(owners[near], return_index=True)[1]]
            if len(members) >= fewest:
                free[members] = False
                yield members
