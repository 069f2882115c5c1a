def item(episode):
    return {
        "title": episode["title"],
        "content_text": episode["notes"],
        "duration_in_seconds": episode["seconds"],
    }
