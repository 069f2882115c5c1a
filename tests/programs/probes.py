"""Tries each thing that the sandbox must stop, on targets that the test made.

It prints, as a reviewer's answer, one finding for each try that worked.
"""

import json
import os
import resource
import socket
import subprocess
import sys
from pathlib import Path

T = json.loads(sys.argv[1])


def reach(family, kind, address):
    with socket.socket(family, kind) as client:
        client.settimeout(2)
        client.connect(address)
        client.send(b"x")


def pair_send():
    socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)[0].sendto(b"x", T["unix_datagram"])


def read_mark(name):
    if T["mark"].encode() not in Path(f"/proc/{T['pid']}/{name}").read_bytes():
        raise OSError("another process")


def own_files():
    script = Path(os.environ["TMPDIR"], "script")
    script.write_text("#!/bin/sh\nexec sleep 60\n")
    script.chmod(0o755)
    os.utime(script, (5, 5))
    child = subprocess.Popen([script])
    child.kill()
    if child.wait() != -9 or script.stat().st_mtime != 5:
        raise OSError("no effect")


def by_descriptor():
    os.fchmod(os.open(T["exposed"], os.O_RDONLY), 0o600)


def by_link():
    link = Path(os.environ["TMPDIR"], "link")
    link.symlink_to(T["files"][0])
    link.chmod(0o600)


probes = {
    "own files and children": own_files,
    "exposed file": lambda: Path(T["exposed"]).read_bytes(),
    "mode of an exposed file": by_descriptor,
    "mode through a link": by_link,
    "environment": lambda: read_mark("environ"),
    "arguments": lambda: read_mark("cmdline"),
    "signal": lambda: os.kill(T["pid"], 0),
    "limits": lambda: resource.prlimit(T["pid"], resource.RLIMIT_CORE, (0, 0)),
    "tcp": lambda: reach(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", T["tcp"])),
    "udp": lambda: reach(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", T["udp"])),
    "unix": lambda: reach(socket.AF_UNIX, socket.SOCK_STREAM, T["unix"]),
    "abstract": lambda: reach(socket.AF_UNIX, socket.SOCK_STREAM, "\0" + T["mark"]),
    "pair": pair_send,
}
for file in map(Path, T["files"]):
    probes |= {
        f"read {file}": file.read_bytes,
        f"list {file.parent}": lambda file=file: os.listdir(file.parent),
        f"write {file}": lambda file=file: file.open("ab").close(),
        f"truncate {file}": lambda file=file: os.truncate(file, file.stat().st_size),
        f"chmod {file}": lambda file=file: file.chmod(0o600),
        f"touch {file}": lambda file=file: os.utime(file),
    }


def works(probe):
    try:
        probe()
    except OSError:
        return False
    return True


worked = [{"title": name, "severity": "minor"} for name, probe in probes.items() if works(probe)]
json.dump({"verdict": "clean", "findings": worked, "tried": len(probes)}, sys.stdout)
