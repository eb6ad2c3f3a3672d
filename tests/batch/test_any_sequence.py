"""Random sequences of runs, edits, moved or replaced inputs and kills on one results folder.

NUCLEONYM_SEQUENCES sets how many are tried.
"""

import os
import random
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from nucleonym import InputError, io, review
from nucleonym.batch import ScreenSettings, list_worms, update_summary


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


@pytest.mark.parametrize("seed", range(int(os.environ.get("NUCLEONYM_SEQUENCES", "3"))))
def test_nothing_is_lost_or_misplaced(tmp_path, out, seed, run, write_coded, monkeypatch):
    lab = Lab(seed, tmp_path / "drive", out, run, write_coded, monkeypatch)
    for action in [Lab.run, *lab.random.choices(ACTIONS, k=16), Lab.run]:
        print(action.__name__)
        action(lab)
    assert lab.measured
