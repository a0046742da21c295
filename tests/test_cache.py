import pytest

from rag_lab import MeasurementError
from rag_lab.cache import Cache


def test_fresh_reads_only_its_own_writes():
    with Cache() as cache:
        cache.put_many({"old": 1, "kept": [2]})
    with Cache(fresh=True) as cache:
        assert [cache.remember("old", lambda: 3), cache.remember("old", lambda: 4)] == [3, 3]
    with Cache() as cache:
        assert cache.get_many(["old", "kept", "absent"]) == {"old": 3, "kept": [2]}


def test_a_damaged_cache_is_named_and_left_as_it_is(home):
    Cache().close()
    (home / ".rag_lab/cache.db").write_bytes(b"not a database" * 100)
    with pytest.raises(MeasurementError, match=r"cache\.db is damaged"):
        Cache()
    assert (home / ".rag_lab/cache.db").read_bytes().startswith(b"not a database")


def test_a_full_disk_is_named_and_loses_nothing_that_was_stored():
    with Cache() as cache:
        cache.put_many({"paid": "for"})
        cache._db.execute("PRAGMA max_page_count = 1")  # SQLite then reports what it does on a full disk
        with pytest.raises(MeasurementError, match=r"disk is full.*Free some disk space"):
            cache.put_many({"next": "x" * 100_000})
    with Cache() as cache:
        assert cache.get_many(["paid", "next"]) == {"paid": "for"}
