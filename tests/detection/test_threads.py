import threading

from nucleonym.compiled import in_threads, thread_count


def test_work_within_a_tile_starts_no_further_threads():
    def stays_on_its_thread(_):
        inner = in_threads(lambda _: threading.get_ident(), range(4))
        return set(inner) == {threading.get_ident()}

    before = thread_count()
    assert in_threads(stays_on_its_thread, range(4)) == [True] * 4
    assert thread_count() == before
