import pytest

from nucleonym import io, review
from nucleonym.batch import update_summary


def ids_on(out):
    cells = io.read_csv(out / "summary/cells.csv", text=("worm", "cell"))
    return set(cells.query("channel == 'GFP' and on == 1")["id"])


@pytest.mark.parametrize("is_away", [False, True])
def test_the_summary_follows_thresholds_and_marks(out, run, write_coded, is_away):
    run(link := write_coded("worm.ano"))
    automatic = ids_on(out)
    if is_away:
        link.unlink()
    opened = review.open_results(out / "worm.names.csv", image=False)
    levels = opened.annotation.table.set_index("id")["GFP_level"].sort_values()
    dimmest, *_, third, second, brightest = levels.index
    opened.set_threshold("GFP", levels[[third, second]].mean())
    opened.mark_expression(brightest, "GFP", False)
    opened.mark_expression(dimmest, "GFP", True)
    review.save_project(opened, opened.path)
    update_summary(out)
    assert ids_on(out) == {dimmest, second}

    for _ in range(3):
        opened.undo()
    review.save_project(opened, opened.path)
    update_summary(out)
    assert ids_on(out) == automatic
