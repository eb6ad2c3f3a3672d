"""Random sequences of runs, edits, moved or replaced inputs and kills on one results folder.

`Lab` works on images that are moved and replaced. `FieldLab` works on fields whose animals change,
with atlases that are renamed and rebuilt. NUCLEONYM_SEQUENCES sets how many are tried.
"""

import os
import random
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nucleonym import Atlas, InputError, io, pipeline, review
from nucleonym.batch import ScreenSettings, list_worms, update_summary
from nucleonym.batch.atlases.rebuilding import with_numbers_of

SEEDS = range(int(os.environ.get("NUCLEONYM_SEQUENCES", "3")))


class Lab:
    """Does what users do, and remembers what they must still have. Levels encode their origin."""

    def __init__(self, seed, drive, out, run, write_coded, monkeypatch):
        self.random, self.drive, self.out = random.Random(seed), drive, out
        self.run_screen, self.write_coded, self.monkeypatch = run, write_coded, monkeypatch
        self.images = {}  # the image that each input holds
        self.corrections = {}  # the name given to each (image, nucleus)
        self.measured = {}  # the image of each worm in the last summary
        self.count = 0
        self.add_input()

    def choose(self, options):
        return self.random.choice(sorted(options))

    def new_number(self):
        self.count += 1
        return self.count

    def write(self, path):
        self.images[path] = self.new_number()
        self.write_coded(path, self.count)

    def add_input(self):
        if len(self.images) < 3 and (self.drive.exists() or not self.images):
            self.write(self.drive / f"plate{self.count}" / "worm.ano")

    def replace_input(self):
        if self.drive.exists():
            self.write(self.choose(self.images))

    def move_input(self):
        if self.drive.exists():
            old = self.choose(self.images)
            new = self.drive / f"moved{self.new_number()}" / self.choose([old.name, "other.ano"])
            new.parent.mkdir()
            self.images[old.rename(new)] = self.images.pop(old)

    def exchange_inputs(self):
        if self.drive.exists():
            one, other = self.choose(self.images), self.choose(self.images)
            self.images[one], self.images[other] = self.images[other], self.images[one]
            for path in (one, other):
                self.write_coded(path, self.images[path])

    def plug_or_unplug(self):
        away = self.drive.with_name("unplugged")
        self.drive.rename(away) if self.drive.exists() else away.rename(self.drive)

    def correct(self):
        """Exchange two names, in the project or in the table."""
        if not (worms := self.finished()):
            return
        worm = self.choose(worms)
        table, pair = self.out / f"{worm}.names.csv", self.random.sample(range(1, 71), 2)
        opened = review.open_results(table, image=False)
        names = [opened.now.names[id] for id in reversed(pair)]
        if not all(names):
            return
        if opened.path.exists() or self.random.random() < 0.5:
            opened.swap(*pair)
            review.save_project(opened, opened.path)
        else:
            rows = io.read_csv(table).set_index("id")
            rows.loc[pair, "name"], rows.loc[pair, "pinned"] = names, True
            io.write_csv(rows.reset_index(), table)
        for id, name in zip(pair, names, strict=True):
            self.corrections[self.measured[worm], id] = name

    def renumber_masks(self):
        if worms := self.finished():
            path = self.out / f"{self.choose(worms)}.labels.tif"
            numbers = np.array([0, *self.random.sample(range(1, 71), 70)], "u1")
            io.write_labels(numbers[io.read_masks(path)], path)

    def finished(self):
        return self.measured.keys() & {worm.name for worm in list_worms(self.out)}

    def start(self):
        settings = ScreenSettings(export=self.choose(["none", "none", "apo"]))
        self.run_screen(sorted(self.images), settings)

    def run(self):
        self.start()
        worms = self.check()
        for path, image in self.images.items() if self.drive.exists() else ():
            own = [worm for worm in worms if worm.input == path and worm.name in self.measured]
            former = [worm for worm in own if self.measured[worm.name] != image]
            assert all("input has changed" in " ".join(worm.notes) for worm in former)
            if len(own) != len(former) + 1:  # Only corrections keep an image from being named.
                assert own == former
                assert "corrected" in {worm.status for worm in own}

    def update(self):
        with suppress(InputError):  # before the first run
            update_summary(self.out)
            self.check()

    def kill(self):
        """Stop a run just before one of its files would appear, and let it tidy nothing."""
        replace, left = Path.replace, iter(range(self.random.randrange(25)))

        def replace_or_die(path, target):
            if next(left, None) is None:
                raise SystemExit
            return replace(path, target)

        with self.monkeypatch.context() as patch, suppress(SystemExit):
            patch.setattr(Path, "replace", replace_or_die)
            patch.setattr("nucleonym.batch.results.files.shutil.rmtree", self.rmtree(left))
            self.start()
        self.update()

    @staticmethod
    def rmtree(left):
        from shutil import rmtree

        return lambda path, **options: left.__length_hint__() and rmtree(path, **options)

    def check(self):
        found, before, self.measured = {}, self.measured, {}
        if (self.out / "summary/cells.csv").exists():
            cells = io.read_csv(self.out / "summary/cells.csv", text=("worm", "cell", "channel"))
            for worm, rows in cells[cells["channel"] == "GFP"].groupby("worm"):
                images, nuclei = np.divmod(rows["mean"].to_numpy(int), 100)
                assert len(set(images)) == 1
                assert list(nuclei) == list(rows["id"])
                result = review.open_results(self.out / f"{worm}.names.csv", image=False)
                assert set(rows["cell"]) == set(result.annotation.nuclei.names) - {""}
                self.measured[worm] = images[0]
                found |= dict(zip(zip(images, nuclei, strict=True), rows["cell"], strict=True))
        assert self.corrections.items() <= found.items()
        assert before.keys() <= self.measured.keys()
        return list_worms(self.out)


ACTIONS = [
    *[Lab.run, Lab.correct] * 3,
    *[Lab.kill, Lab.replace_input, Lab.update] * 2,
    *[Lab.add_input, Lab.move_input, Lab.exchange_inputs, Lab.plug_or_unplug, Lab.renumber_masks],
]


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_is_lost_or_misplaced(tmp_path, out, seed, run, write_coded, monkeypatch):
    lab = Lab(seed, tmp_path / "drive", out, run, write_coded, monkeypatch)
    for action in [Lab.run, *lab.random.choices(ACTIONS, k=16), Lab.run]:
        print(action.__name__)
        action(lab)
    assert lab.measured


class FieldLab(Lab):
    """Has two fields. Each of its atlases has the same cells in the same order, under any names."""

    def __init__(self, seed, out, run, write_field, models, monkeypatch):
        self.random, self.out, self.monkeypatch = random.Random(seed), out, monkeypatch
        self.run_screen, self.write_field, self.models = run, write_field, models
        self.count, self.fields, self.paths = 4, {"a": [1, 2], "b": [3, 4]}, {}
        self.corrections = {}  # the worm in which each level was given a name, and that name
        self.midlines = {}  # the line that was drawn for each worm
        self.measured = {}  # the animal of each worm in the last summary
        self.ever = {}  # the same for every summary so far
        self.open = []
        self.atlas = self.numbered(models[0])
        for field in self.fields:
            self.write(field)

    def write(self, field):
        self.paths[field] = self.write_field(f"in/{field}.csv", self.fields[field])

    def numbered(self, model):
        numbers = self.random.sample(range(1, 71), 70)
        return replace(model, names=tuple(f"cell{number:03}" for number in numbers))

    def change_animals(self):
        field = self.choose(self.fields)
        kept = self.random.sample(self.fields[field], self.random.choice([1, 2]))
        self.fields[field] = [self.new_number(), *kept]
        self.write(field)

    def rename_cell(self):
        self.atlas = self.atlas.renamed({self.choose(self.atlas.names): f"Q{self.new_number()}"})

    def exchange_cells(self):
        one, other = self.random.sample(range(70), 2)
        names = list(self.atlas.names)
        names[one], names[other] = names[other], names[one]
        self.atlas = replace(self.random.choice(self.models), names=tuple(names))

    def rebuild_atlas(self):
        rebuilt = with_numbers_of(self.numbered(self.random.choice(self.models)), self.atlas)
        assert rebuilt.names == self.atlas.names
        self.atlas = rebuilt

    def replace_atlas(self):
        self.atlas = self.numbered(self.random.choice(self.models))

    def open_review(self):
        if worms := self.finished():
            self.open.append(review.open_results(self.out / f"{self.choose(worms)}.names.csv"))

    def save_review(self):
        """Name a nucleus in a review that may have been open for some runs."""
        if not self.open:
            return
        opened, name = self.open.pop(0), f"mine{self.new_number()}"
        row = self.random.randrange(len(opened.now.nuclei))
        opened.rename(int(opened.now.nuclei.ids[row]), name, own=True)
        with suppress(review.SavedElsewhereError):  # The user is asked, and saves it elsewhere.
            review.save_project(opened, opened.path)
            self.corrections[opened.now.nuclei.features["GFP_mean"][row]] = opened.path, name

    def correct(self):
        self.open_review()
        self.open.reverse()
        self.save_review()

    def draw_midline(self):
        if worms := {w for w in self.finished() if not (self.out / f"{w}.nucleonym").exists()}:
            worm = self.choose(worms)
            old = review.open_results(self.out / f"{worm}.names.csv").annotation
            if pipeline.load(old.source.path).matching(old.source.fingerprint):
                line, number = old.midline[::12], old.source.animal
                drawn = pipeline.annotate_along(old.source.path, line, old.atlas, animal=number)
                review.save_project(review.Review(drawn), self.out / f"{worm}.nucleonym")
                self.midlines[self.out / f"{worm}.nucleonym"] = line

    def take_back_corrections(self):
        gone = list(self.out.glob(f"{self.choose(self.fields)}.*.nucleonym"))
        for path in gone:
            path.unlink()
            self.midlines.pop(path, None)
        self.corrections = {k: own for k, own in self.corrections.items() if own[0] not in gone}
        self.measured = {
            w: n for w, n in self.measured.items() if self.out / f"{w}.nucleonym" not in gone
        }

    def start(self):
        # A run may name these anew, and so drop the animals that have gone.
        free = [field for field in self.fields if not any(self.out.glob(f"{field}.*.nucleonym"))]
        given = self.random.sample(sorted(self.fields), self.random.choice([1, 2, 2]))
        self.renewed = [field for field in given if field in free]
        self.measured = {w: n for w, n in self.measured.items() if w[0] not in self.renewed}
        assert not self.run_screen(
            [self.paths[field] for field in given], atlas=self.atlas
        ).failures

    def run(self):
        self.start()
        self.check()
        for field in self.renewed:
            own = [animal for worm, animal in self.measured.items() if worm[0] == field]
            assert sorted(own) == sorted(self.fields[field])

    def check(self):
        cells = io.read_csv(self.out / "summary/cells.csv", text=("worm", "cell"))
        before, self.measured, meanings = self.measured, {}, {}
        for worm, rows in cells.groupby("worm"):
            [self.measured[worm]] = set(rows["mean"] // 100)
            assert self.ever.setdefault(worm, self.measured[worm]) == self.measured[worm]
            now = review.open_results(self.out / f"{worm}.names.csv", image=False).now
            for id, label in zip(rows["id"], rows["cell"], strict=True):
                if id not in now.own_names:
                    cell = now.annotation.atlas.index(now.names[id])
                    assert meanings.setdefault(label, cell) == cell
        assert len(set(self.measured.values())) == len(self.measured)
        assert before.items() <= self.measured.items()
        names = dict(zip(cells["mean"], cells["cell"], strict=True))
        assert {
            level: name for level, (_, name) in self.corrections.items()
        }.items() <= names.items()
        corrected = {worm.name for worm in list_worms(self.out) if worm.status == "corrected"}
        assert corrected == {path.stem for path in self.out.glob("*.nucleonym")}
        for path, line in self.midlines.items():
            exported = review.open_results(path.with_suffix(".names.csv"), image=False)
            assert np.array_equal(exported.annotation.given_midline, line)


FIELD_ACTIONS = [
    *[FieldLab.run] * 5,
    *[FieldLab.change_animals] * 3,
    *[FieldLab.open_review, FieldLab.save_review, FieldLab.kill] * 2,
    *[FieldLab.correct, FieldLab.draw_midline, FieldLab.take_back_corrections, FieldLab.update],
    *[
        FieldLab.rename_cell,
        FieldLab.exchange_cells,
        FieldLab.rebuild_atlas,
        FieldLab.replace_atlas,
    ],
]


@pytest.fixture(scope="module")
def models(sparse_atlas, sparse_worm):
    return [sparse_atlas, Atlas.train([sparse_worm(seed) for seed in range(200, 220)])]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_animal_or_name_is_lost_or_mixed(out, seed, run, write_field, models, monkeypatch):
    lab = FieldLab(seed, out, run, write_field, models, monkeypatch)
    middle = lab.random.choices(FIELD_ACTIONS, k=18)
    for action in [FieldLab.run, FieldLab.open_review, *middle, FieldLab.save_review, FieldLab.run]:
        print(action.__name__)
        action(lab)
    assert lab.measured
