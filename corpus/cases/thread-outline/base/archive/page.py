from html import escape

from archive.threads import walk


def render(root):
    return f"<p>{len(walk(root))} messages</p><ul><li>{escape(root.subject)}</li></ul>"
