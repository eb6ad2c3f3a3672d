import itertools
from pathlib import Path
from typing import get_args, get_type_hints

from nucleonym.batch.screens.decision import State, decide


def test_the_table_in_the_manual_is_what_a_run_does():
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text("utf-8")
    lines = page[page.index("| Input | Corrected |") :].partition("\n\n")[0].splitlines()[2:]
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]
    options = (get_args(kind) or (True, False) for kind in get_type_hints(State).values())
    for state in itertools.starmap(State, itertools.product(*options)):
        words = [{True: "yes", False: "no"}.get(value, value) for value in state]
        action = next(
            row[-1]
            for row in rows
            if all(c == "any" or w in c.split(", ") for c, w in zip(row, words, strict=False))
        )
        assert action.lower().startswith(decide(state)), state
