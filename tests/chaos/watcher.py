"""Reads the log's bytes straight from Redis, again and again, with none of Cultivar's code."""

import socket
import threading
import time
from contextlib import suppress

LOG = "{cultivar}:log"


def ask_redis(address, *commands):
    """Returns the last reply. Raises OSError while Redis is dead, stopped or loading."""
    with socket.create_connection(address, timeout=1) as link, link.makefile("rb") as stream:
        link.sendall("".join(f"{line}\r\n" for line in commands).encode())
        return [read_reply(stream) for _ in commands][-1]


def read_reply(stream):
    line = stream.readline()
    if not line.endswith(b"\r\n") or line.startswith(b"-"):
        raise OSError(f"Redis said {line!r}")
    if line.startswith(b"*"):
        return [read_reply(stream) for _ in range(int(line[1:]))]
    if not line.startswith(b"$"):
        return line[1:-2]
    size = int(line[1:]) + 2
    if len(text := stream.read(size)) < size:
        raise OSError("Redis was cut off")
    return text[:-2]


class Watcher:
    def __init__(self, address, login):
        self.address, self.login = address, login
        self.entries = []
        self.seen_at = []  # Each entry was stored no later than this.
        self.rewrites = []  # Positions at which the log stopped matching what it had held.
        self.lock = threading.Lock()
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        while True:
            self.look()
            time.sleep(0.05)

    def look(self):
        """Returns whether Redis answered."""
        with self.lock, suppress(OSError):
            log = ask_redis(self.address, self.login, f"LRANGE {LOG} 0 -1")
            kept = len(self.entries)
            if log[:kept] != self.entries:
                kept = next(i for i, old in enumerate(self.entries) if log[i : i + 1] != [old])
                self.rewrites.append(kept)
            self.seen_at[kept:] = [time.monotonic()] * (len(log) - kept)
            self.entries = log
            return True
        return False
