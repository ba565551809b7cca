"""The faults. Each is a generator that yields what it waits for: seconds, or a condition."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass

from cluster import LEASE_SECONDS
from processes import living_children

# Longer than a broker waits for Redis to reply, so that it gives a write up and replays. That write
# may yet arrive, since a closed socket goes on sending.
OUTAGE_SECONDS = 35


@dataclass
class Fault:
    kind: str
    victim: str  # redis, broker, or a worker's name.
    delay: float
    seconds: float
    direction: str  # Which of a partition's packets are lost: sent, received or both.

    def strike(self, cluster):
        yield self.delay
        named = {program.name: program for program in cluster.programs()}
        yield from KINDS[self.kind](self, cluster, named.get(self.victim, cluster.broker))


def kill(fault, cluster, program):
    program.end()
    yield fault.seconds
    program.start()


def stop(fault, cluster, program):
    process = program.process
    process.send_signal(signal.SIGSTOP)
    yield fault.seconds
    process.send_signal(signal.SIGCONT)


def hang(fault, cluster, worker):
    """The worker must replace its judge, which is never woken."""
    for judge, name in living_children(worker.process.pid).items():
        if name == "cultivar-judge":
            with suppress(ProcessLookupError):
                os.kill(judge, signal.SIGSTOP)
    yield fault.seconds


def tear(fault, cluster, redis):
    """Redis dies part of the way through a write."""
    redis.end()
    [file] = redis.folder.glob("appendonlydir/*.incr.aof")
    write = b"*3\r\n$3\r\nSET\r\n$4\r\ntorn\r\n$500\r\n" + 500 * b"x"
    with file.open("ab") as log:
        log.write(write[: 1 + int(fault.delay * 60)])
    yield fault.seconds
    redis.start()


def partition(fault, cluster, program):
    """Parts a worker or Redis from the broker."""
    near = cluster.addresses[program.name]
    is_redis = program is cluster.redis
    far = cluster.addresses[cluster.broker.name] if is_redis else cluster.network.service
    routes = {"sent": [(near, far)], "received": [(far, near)], "both": [(near, far), (far, near)]}
    cluster.network.drop(routes[fault.direction], True)
    yield fault.seconds
    cluster.network.drop(routes[fault.direction], False)


def depose(fault, cluster, first):
    """A second broker takes over from a stopped one, which must then give up when it wakes."""
    yield lambda: "listening on" in first.said()
    first.process.send_signal(signal.SIGSTOP)
    second = cluster.standby
    cluster.broker, cluster.standby = second, first
    cluster.network.serve_from(second.name)
    # On one host, the first still holds the port.
    second.start(*([] if cluster.network.can_partition else ["--listen=tcp://127.0.0.1:0"]))
    yield lambda: "listening on" in second.said()
    yield fault.seconds
    first.process.send_signal(signal.SIGCONT)
    is_overdue = after(20)
    yield lambda: first.has_exited() or is_overdue()
    if (status := first.end()) != 3:
        cluster.surprises.append(f"{first.name} was deposed, and ended with {status}, not 3")
    if not cluster.network.can_partition:
        second.end()
        second.start()


KINDS = {each.__name__: each for each in (kill, stop, hang, tear, partition, depose)}
KINDS["outage"] = partition

DECK = [
    *[("kill", "worker"), ("stop", "worker"), ("partition", "worker")] * 2,
    *[(kind, victim) for kind in ("kill", "stop") for victim in ("broker", "redis")],
    ("partition", "redis"),
    ("depose", "broker"),
    ("hang", "worker"),
    ("tear", "redis"),
]


def deal(random, count, workers, can_partition):
    """Returns rounds of up to three faults that overlap. Every fourteen faults hold each kind."""
    deck = [card for card in DECK if can_partition or card[0] != "partition"]
    cards, rounds, taken, room = [], [], set(), 0
    for number in range(1, count + 1):
        cards = cards or random.sample(deck, len(deck))
        kind, victim = cards.pop()
        seconds = random.uniform(0.1, 2 * LEASE_SECONDS)
        direction = random.choice(["sent", "received", "both"])
        if can_partition and number % 50 == 0:
            kind, victim, seconds = "outage", "redis", OUTAGE_SECONDS
        if victim == "worker":
            victim = random.choice([each for each in workers if each not in taken] or workers)
        needs = {"broker", "redis"} if kind == "depose" else {victim}
        if room == 0 or needs & taken:
            rounds.append([])
            taken, room = set(), random.choice([1, 2, 3, 3])
        taken, room = taken | needs, room - 1
        rounds[-1].append(Fault(kind, victim, random.uniform(0, 1), seconds, direction))
    return rounds


def play(faults, cluster):
    """Runs the faults side by side, until each has been mended."""
    waiting = {fault.strike(cluster): lambda: True for fault in faults}

    def advance():
        for strike, is_ready in list(waiting.items()):
            if not is_ready():
                continue
            step = next(strike, None)
            if step is None:
                del waiting[strike]
            else:
                waiting[strike] = step if callable(step) else after(step)
        return not waiting

    cluster.wait("the faults to end", advance, pause=0.01)


def after(seconds):
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() >= deadline
