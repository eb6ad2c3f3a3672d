"""Building or adapting an atlas from a lab's specimens, and reporting how far to trust it."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nucleonym.atlas import Atlas, AtlasInfo
from nucleonym.atlas.training import FEWEST_SPECIMENS, learn
from nucleonym.batch.atlas_settings import AtlasDescription, Check
from nucleonym.batch.label_checks import Finding, check_labels, without_findings
from nucleonym.batch.named_specimens import NamedSpecimen
from nucleonym.batch.trials import Trial, run_trials
from nucleonym.compiled import in_threads
from nucleonym.errors import InputError
from nucleonym.nuclei import Nuclei
from nucleonym.progress import Listener, Progress, ignore, portion

_QUICK_TRIALS = 10
# Reading and training on many specimens leaves less of the ten seconds that building may take.
_MANY, _QUICK_TRIALS_OF_MANY = 50, 6


@dataclass(frozen=True, eq=False)
class Recipe:
    """Named specimens, and how to make an atlas of them."""

    specimens: Sequence[NamedSpecimen]
    findings: Sequence[Finding]
    base: Atlas | None = None
    """The atlas to adapt, if any."""
    inpaint_from: Nuclei | None = None

    @classmethod
    def of(
        cls,
        specimens: Sequence[NamedSpecimen],
        base: Atlas | None = None,
        inpaint_from: Nuclei | None = None,
    ) -> "Recipe":
        """Look for specimens and labels that are wrong, so that they can be left out."""
        fewest = 1 if base else FEWEST_SPECIMENS
        if len(specimens) < fewest:
            raise InputError(f"This needs {fewest} or more specimens, not {len(specimens)}.")
        if base and inpaint_from:
            raise InputError("An atlas that is adapted keeps its nuclei, so cannot be in-painted.")
        with _titled(specimens):
            findings = [
                dataclasses.replace(finding, problem=_with_titles(finding.problem, specimens))
                for finding in check_labels([specimen.nuclei for specimen in specimens], base)
            ]
        recipe = cls(specimens, findings, base, inpaint_from)
        if len(recipe.usable) < fewest:
            wrong = [f for f in findings if not f.name and f.left_out]
            causes = "; ".join(f"{specimens[f.specimen].title}: {f.problem}" for f in wrong)
            raise InputError(f"Fewer than {fewest} of the specimens can be used. {causes}.")
        return recipe

    @property
    def usable(self) -> dict[int, Nuclei]:
        """What is learned from, by position in `specimens`."""
        return without_findings([specimen.nuclei for specimen in self.specimens], self.findings)

    def atlas(self, *without: int, on_progress: Listener = ignore) -> Atlas:
        """The atlas of the usable specimens, less those at the positions `without`."""
        usable = {index: nuclei for index, nuclei in self.usable.items() if index not in without}
        sources = list(usable.values())
        with _titled([self.specimens[index] for index in usable]):
            if self.base is None:
                # Unlike Atlas.train this takes two, so that one of three can be left out.
                atlas = Atlas(**learn(sources, AtlasInfo(), self.inpaint_from, on_progress))
            elif sources:
                atlas = self.base.adapted(sources)
            else:
                return self.base
        learned = np.delete(list(usable), np.array(atlas.info.left_out, int))
        left_out = np.setdiff1d(range(len(self.specimens)), learned)
        return _described(atlas, left_out=tuple(left_out.tolist()))


@dataclass(frozen=True, eq=False)
class AtlasCheck:
    """How an atlas did on specimens that it had not seen."""

    trials: Sequence[Trial]
    fold_size: int
    """How many specimens were left out at a time."""
    before: Sequence[Trial] = ()
    """The same specimens with the atlas as it was before adapting."""


def build_atlas(
    recipe: Recipe,
    path: Path,
    description: AtlasDescription | None = None,
    *,
    on_progress: Listener = ignore,
) -> Atlas:
    """Make the atlas and write it. Only another atlas is ever overwritten."""
    if path.is_file() and path.stat().st_size:
        try:
            Atlas.load(path)
        except InputError:
            raise InputError(f"{path} exists and is not an atlas. Choose another name.") from None
    given = (description or AtlasDescription()).model_dump(exclude_none=True)
    atlas = _described(recipe.atlas(on_progress=on_progress), **{"title": path.stem} | given)
    on_progress(Progress("Writing the atlas", 1.0))
    path.parent.mkdir(parents=True, exist_ok=True)
    atlas.save(path)
    return atlas


def check_atlas(
    recipe: Recipe, check: Check = "quick", *, on_progress: Listener = ignore
) -> AtlasCheck | None:
    """Name usable specimens, shuffled and turned, each with an atlas made without it.

    The quick check takes up to ten, spread over the list, and leaves out about a tenth of all
    specimens at a time. Labels that look wrong are scored as they stand.
    """
    if check == "none":
        return None
    chosen, size = list(recipe.usable), 1
    if check == "quick" and len(chosen) > _QUICK_TRIALS:
        count = _QUICK_TRIALS_OF_MANY if len(chosen) > _MANY else _QUICK_TRIALS
        size = min(round(len(chosen) / 10), count)
        chosen = [chosen[i * len(chosen) // count] for i in range(count)]
    on_progress(Progress("Checking the atlas", 0.0))
    groups = [chosen[start : start + size] for start in range(0, len(chosen), size)]
    shared = in_threads(lambda group: recipe.atlas(*group), groups) if size > 1 else []

    def unseen(position: int) -> Atlas:
        return shared[position // size] if shared else recipe.atlas(chosen[position])

    specimens, share = [recipe.specimens[index] for index in chosen], 0.5 if recipe.base else 1.0
    trials = run_trials(specimens, unseen, on_progress=portion(on_progress, 0, share))
    if recipe.base is None:
        return AtlasCheck(trials, size)
    before = run_trials(specimens, recipe.base, on_progress=portion(on_progress, share, 1))
    return AtlasCheck(trials, size, before)


def _described(atlas: Atlas, **fields: object) -> Atlas:
    return dataclasses.replace(atlas, info=atlas.info.model_copy(update=fields))


def _with_titles(message: str, specimens: Sequence[NamedSpecimen]) -> str:
    return re.sub(r"Specimen (\d+)", lambda match: specimens[int(match[1]) - 1].title, message)


@contextmanager
def _titled(specimens: Sequence[NamedSpecimen]) -> Iterator[None]:
    """Training knows specimens only by number, and users only by file."""
    try:
        yield
    except InputError as error:
        raise InputError(_with_titles(str(error), specimens)) from error
