"""The shared pool."""

import threading

import pytest

from umbel.core import progress
from umbel.core.threads import map_in_threads, run_in_shares, thread_count, using_threads

PATIENCE = 20


def on_each_of(threads, work):
    """Run `work` once on each of that many threads, all at the same time."""
    everyone = threading.Barrier(threads, timeout=PATIENCE)

    def meet(_):
        everyone.wait()
        return work()

    with using_threads(threads):
        return map_in_threads(meet, range(threads))


@pytest.mark.parametrize("threads", [1, 2, 3, 9])
@pytest.mark.parametrize("count", [0, 1, 2, 100])
def test_the_shares_cover_every_item_once(threads, count):
    seen = []
    with using_threads(threads):
        run_in_shares(lambda first, stop: seen.extend(range(first, stop)), count)
    assert sorted(seen) == list(range(count))


def test_results_keep_the_items_order():
    with using_threads(3):
        assert map_in_threads(str, range(200)) == [str(item) for item in range(200)]


def test_the_limit_nests_and_is_restored():
    usual = thread_count()
    with using_threads(3):
        with using_threads(None):
            assert thread_count() == 3
        with pytest.raises(KeyError), using_threads(1):
            raise KeyError
        assert thread_count() == 3
    assert thread_count() == usual


@pytest.mark.parametrize("threads", [1, 3])
def test_as_many_threads_work_as_were_asked_for(threads):
    workers = set(on_each_of(threads, threading.get_ident))
    assert len(workers) == threads
    assert threading.get_ident() in workers


def test_work_within_work_stays_on_its_thread():
    def inner_workers():
        return set(map_in_threads(lambda _: threading.get_ident(), range(20))) - {threading.get_ident()}

    assert on_each_of(3, inner_workers) == [set()] * 3


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_on_any_thread_reaches_the_caller(error, in_caller):
    caller = threading.get_ident()

    def fail():
        if (threading.get_ident() == caller) == in_caller:
            raise error

    with pytest.raises(error):
        on_each_of(2, fail)


def test_workers_speak_to_the_callers_listener():
    heard = []

    class Recorder(progress.Listener):
        def note(self, text):
            heard.append(text)

    with progress.listening(Recorder()):
        on_each_of(3, lambda: progress.note("inside"))
    progress.note("outside")
    assert heard == ["inside"] * 3
