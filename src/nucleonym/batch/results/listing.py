"""The worms of a results folder."""

from pathlib import Path

from nucleonym import io
from nucleonym.batch.results.migration import old_records
from nucleonym.batch.results.record import read_records
from nucleonym.batch.results.worms import Worm


def list_worms(folder: Path) -> list[Worm]:
    """Return the worms that failed or are finished, worst first. Nothing is written."""

    def rank(worm: Worm) -> tuple:
        return worm.quality.expected_accuracy if worm.quality else -1, io.natural_order(worm.name)

    records = {record.name: record for record in old_records(folder) + read_records(folder)}
    return sorted((worm for record in records.values() for worm in record.rows(folder)), key=rank)
