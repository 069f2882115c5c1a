def optimize(db, send):
    db.execute("PRAGMA optimize")


JOBS = [optimize]
