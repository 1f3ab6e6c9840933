import threading

from modelsel.threads import lazy, thread_pool


def test_two_threads_compute_a_lazy_value_of_their_own_objects_at_once():
    meeting = threading.Barrier(2, timeout=30)

    class Work:
        @lazy
        def value(self):
            return meeting.wait()

    works = [Work(), Work()]
    with thread_pool(2) as pool:
        found = list(pool.map(lambda work: work.value, works))
    assert sorted(found) == [0, 1]
    assert [work.value for work in works] == found
