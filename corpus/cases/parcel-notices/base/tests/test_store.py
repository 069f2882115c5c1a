from locker import jobs, store


def test_collect_needs_the_code():
    db = store.connect(":memory:")
    store.deposit(db, 4, "+15550100", "8812")
    assert not store.collect(db, 4, "0000")
    assert store.collect(db, 4, "8812")


def test_jobs_run_on_an_empty_cabinet():
    for job in jobs.JOBS:
        job(store.connect(":memory:"), None)
