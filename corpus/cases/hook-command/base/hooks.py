import shlex
import subprocess


def run_hook(hook: str, upload: str) -> str:
    """Runs the administrator's hook, with a file that a user uploaded as its input."""
    with open(upload, "rb") as source:
        return subprocess.check_output(shlex.split(hook), stdin=source, text=True)
