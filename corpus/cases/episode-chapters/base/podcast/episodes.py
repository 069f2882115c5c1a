from podcast.units import megabytes, running_time


def load(row):
    return {
        "title": row["title"].strip(),
        "notes": row.get("notes", ""),
        "seconds": running_time(row["length"]),
        "size": megabytes(row["bytes"]),
    }
