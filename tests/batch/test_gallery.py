import math

import numpy as np
import pytest

from nucleonym import Atlas, io, review
from nucleonym.batch import GroupSettings, list_worms, update_summary
from nucleonym.batch.gallery import Gallery, Scoring
from nucleonym.batch.gallery.scoring import ChangedMeanwhileError
from nucleonym.batch.results.outline import Outline, Subject

WORMS = {"a": "mutant", "b": "wt", "c": "mutant", "d": "wt"}


@pytest.fixture
def cell(out, run, write_coded):
    """The name of nucleus 1, whose level is 101 in worm a, 201 in b, and so on."""
    inputs = [write_coded(f"{WORMS[name]}/{name}.ano", n) for n, name in enumerate(WORMS, 1)]
    run(inputs, groups=GroupSettings(group_by="folder"))
    return opened(out, "a").now.names[1]


def opened(out, worm):
    return review.open_results(out / f"{worm}.names.csv", image=False)


def gallery_of(out, cell, channel="GFP", **options):
    subject = Subject(cell=cell, channel=channel, **options)
    return Gallery(out, list_worms(out), Outline.stored(out), subject)


def titles(sections):
    return [(title, "".join(worm for worm, _ in keys)) for title, keys in sections]


def mark_off(worm, tile):
    worm.mark_expression(tile.id, "GFP", False)


def edit(scoring, tile, change=mark_off):
    scoring.edit(scoring.open(tile.worm), [tile], change, step=[])


def undo(scoring):
    (change,) = scoring.steps[-1]
    scoring.undo(scoring.open(change.worm), change)


def test_tiles_have_the_summarys_levels_in_groups_or_shuffled(out, cell, gfp):
    gallery = gallery_of(out, cell)
    for (worm, _), tile in gallery.tiles.items():
        assert tile.light.level == pytest.approx(gfp(worm)[cell], rel=1e-4)
        assert gallery.picture(tile.key, 40).size == (40, 40)
    assert titles(gallery.sections("name")) == [("wt", "bd"), ("mutant", "ac")]
    assert titles(gallery.sections("level")) == [("wt", "db"), ("mutant", "ca")]
    blind = {titles(gallery_of(out, cell).sections(None))[0] for _ in range(12)}
    assert len(blind) > 2
    assert {(title, *sorted(order)) for title, order in blind} == {("", *"abcd")}


def test_an_edit_shows_at_once_reaches_the_summary_and_is_taken_back(out, cell):
    scoring, tile = Scoring(out), gallery_of(out, cell).tiles["b", cell]

    def calls():
        cells = io.read_csv(out / "summary/cells.csv", text=("worm", "cell"))
        own = cells[(cells["cell"] == cell) & (cells["channel"] == "GFP")]
        return own.set_index("worm")["on"].to_dict()

    edit(scoring, tile)
    assert gallery_of(out, cell).tiles["b", cell].light.on == 0
    update_summary(out)
    assert calls() == {"a": 1, "b": 0, "c": 1, "d": 1}
    assert gallery_of(out, cell).tiles["b", cell].light.marked == 0
    undo(scoring)
    assert gallery_of(out, cell).tiles["b", cell].light.on == 1
    update_summary(out)
    assert set(calls().values()) == {1}


def test_a_tile_follows_its_name_to_another_nucleus(out, cell):
    scoring, before = Scoring(out), gallery_of(out, cell)
    tile, other = before.tiles["a", cell], tuple(opened(out, "a").now.position(2))
    edit(scoring, tile, lambda worm, _: worm.rename(2, cell))
    after = gallery_of(out, cell)
    assert (after.tiles[tile.key].id, after.tiles[tile.key].pinned) == (2, True)
    assert after.picture(tile.key, 32) == after.picture_at(tile.worm, other, 32)
    assert after.picture(tile.key, 32) != after.picture_at(tile.worm, tile.centre, 32)
    with pytest.raises(ChangedMeanwhileError):
        edit(scoring, tile)

    edit(scoring, after.tiles[tile.key], lambda worm, _: worm.mark_absent(cell))
    assert gallery_of(out, cell).tiles[tile.key].reason == "absent"
    for _ in range(2):
        undo(scoring)
    assert not scoring.steps
    assert not list(out.glob("*.nucleonym"))


def test_a_moved_nucleus_is_not_shown_with_its_old_picture(out, cell):
    worm = opened(out, "a")
    worm.confirm(1)
    worm.move(1, worm.now.position(1) + np.array([0, 0, 4]))
    review.save_project(worm, worm.path)
    assert gallery_of(out, cell).picture(("a", cell), 32) is None


def test_undo_never_drops_work_that_was_done_elsewhere(out, cell):
    scoring, tile = Scoring(out), gallery_of(out, cell).tiles["a", cell]
    edit(scoring, tile)
    elsewhere = opened(out, "a")
    elsewhere.set_note(5, "dividing")
    review.save_project(elsewhere, elsewhere.path)
    edit(scoring, tile, lambda worm, tile: worm.confirm(tile.id))
    undo(scoring)
    with pytest.raises(ChangedMeanwhileError):
        undo(scoring)
    now = opened(out, "a").now
    assert (now.note(5), now.pinned(1), now.marks) == ("dividing", False, {(1, "GFP"): False})


def test_a_damaged_worm_spoils_only_its_own_tile(out, cell):
    (out / "a.nucleonym").write_bytes(b"cut short")
    tiles = gallery_of(out, cell).tiles
    assert [tile.reason for tile in tiles.values()] == ["unreadable", "", "", ""]


def test_calls_are_those_of_the_summary_with_a_blank(out, cell):
    update_summary(out, groups=GroupSettings(blank="wt"))
    tile = gallery_of(out, cell).tiles["a", cell]
    assert tile.light.on == 0
    edit(Scoring(out), tile, lambda worm, tile: worm.mark_expression(tile.id, "GFP", True))
    assert gallery_of(out, cell).tiles["a", cell].light.on == 1


def test_unnamed_nuclei_are_shown_beside_their_cell(out, cell):
    worm = opened(out, "a")
    worm.rename(1, "")
    review.save_project(worm, worm.path)
    update_summary(out)
    (unnamed,) = next(each for each in list_worms(out) if each.name == "a").unnamed
    gallery = gallery_of(out, unnamed.beside, None, with_unnamed=True)
    assert len(gallery.tiles) == len(WORMS) + 1
    assert gallery.tiles["a", unnamed.id].is_true_of(worm.now)
    assert gallery.picture(("a", unnamed.id), 32) is not None


def test_a_name_that_means_another_cell_is_left_out(out, run, write_centres, sparse_worm):
    names = sparse_worm(0).names
    other = Atlas.train([sparse_worm(n).replace(names=np.roll(names, 9)) for n in range(100, 140)])
    run([write_centres("a.csv", 1), write_centres('b, "2".csv', 2)])
    run(write_centres("c.csv", 3), atlas=other)
    tiles = gallery_of(out, names[0], None).tiles
    assert [worm for worm, _ in tiles] == ["a", 'b, "2"']
    assert all(tile.id and math.isnan(tile.light.level) for tile in tiles.values())
    tagged = next(cell for cell in Outline.stored(out).cells if cell.startswith(names[0] + "@"))
    assert list(gallery_of(out, tagged, None).tiles) == [("c", names[0])]
