"""What the cache keeps when it is full."""

import numpy as np

from jobfate.core.runtime.cache import Cache


def of_megabytes(megabytes):
    return np.broadcast_to(np.int8(0), megabytes << 20)


def is_kept(cache, question):
    return cache.get(question, lambda: None) is not None


def test_large_answers_push_out_only_other_large_ones():
    cache = Cache()
    for number in range(500):
        cache.put(("summary", number), 1)
    cache.put("chart", of_megabytes(1))
    for number in range(50):
        cache.put(("replay", number), of_megabytes(30))
    assert all(is_kept(cache, question) for question in [("summary", 0), "chart", ("replay", 49)])
    assert not is_kept(cache, ("replay", 40))


def test_an_answer_larger_than_the_cache_is_kept_too():
    cache = Cache()
    cache.put("replay", of_megabytes(5000))
    assert is_kept(cache, "replay")
