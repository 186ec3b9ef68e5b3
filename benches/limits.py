"""Each stated limit at a tenth, at its value and at ten times it; then many connections and large
messages at once. Every row gets a fresh daemon. Fails if a row does. See docs/fuzzing.md."""
import argparse
import collections
import contextlib
import functools
import http.client
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from clients import MilterClient
from limit_mail import HEADER, KIB, LARGE_MAIL, LIMITS, Limit
from load import family, read_proc

MOST_MB = 1500
MOST_SECONDS = 120
FIXTURES = Path(__file__).parent / "../tests/fixtures/mail"


class Daemon:
    """Killed if it and its children pass the cap on memory, or a row the cap on time."""

    def __init__(self, binary: str, folder: str, deadline_ms: int | None) -> None:
        settings = {"STATE_DIR": folder, "MILTER__LISTEN": "127.0.0.1:0", "HTTP__LISTEN": "127.0.0.1:0", "AUTH__DNS": "false"}
        if deadline_ms:
            settings["LIMITS__DEADLINE_MS"] = str(deadline_ms)
        environment = os.environ | {f"PHISHWEIR_{name}": value for name, value in settings.items()}
        log = Path(folder, "daemon.log")
        with log.open("w") as stderr:
            self.process = subprocess.Popen([binary, "--config", "/dev/null", "serve"], env=environment, stderr=stderr, stdin=subprocess.DEVNULL)
        while not (ready := re.search(r" ready .*milter=\S+:(\d+).*http=\S+:(\d+)\s", log.read_text())):
            if self.process.poll() is not None:
                sys.exit(f"phishweir did not start: {log.read_text()}")
            time.sleep(0.05)
        self.milter, self.http = int(ready[1]), int(ready[2])
        self.most_seconds = max(MOST_SECONDS, (deadline_ms or 0) / 500)
        self.peak_mb = 0.0

    def cpu_seconds(self) -> float:
        return sum(int(ticks) for fields in family([self.process.pid]).values() for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")

    def note_memory(self) -> None:
        """Adds up the peaks of the processes that are alive."""
        statuses = "".join(read_proc(pid, "status") for pid in family([self.process.pid]))
        self.peak_mb = max(self.peak_mb, sum(map(int, re.findall(r"VmHWM:\s+(\d+)", statuses))) * 1024 / 1e6)

    def measure(self, work: Callable[[], str]) -> tuple[str, float]:
        """The outcome of `work`, and the CPU seconds that the daemon spent on it."""
        before, end = self.cpu_seconds(), time.monotonic() + self.most_seconds
        with ThreadPoolExecutor(1) as pool:
            outcome = pool.submit(work)
            while True:
                with contextlib.suppress(TimeoutError):
                    outcome.exception(timeout=0.2)
                self.note_memory()
                if self.peak_mb > MOST_MB or time.monotonic() > end:
                    self.process.kill()
                    return "FAILED: past the cap", 0
                if outcome.done():
                    error = outcome.exception()
                    return f"FAILED: {error!r}" if error else outcome.result(), self.cpu_seconds() - before

    def post(self, path: str, body: bytes) -> tuple[int, dict]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.http)) as connection:
            # A refusal may come before all is sent.
            with contextlib.suppress(ConnectionError):
                connection.request("POST", path, body, {"Content-Type": "message/rfc822"})
            response = connection.getresponse()
            return response.status, json.load(response)


def at_limit(limit: Limit, raw: bytes, is_past: bool, daemon: Daemon) -> str:
    _, answer = daemon.post("/v1/scan", raw)
    kinds = {finding["kind"] for finding in answer["findings"]}
    expected = {limit.finding} - {None} if is_past else set()
    noted = kinds & {each.finding for each in LIMITS}
    may_be_clean = "limit_exceeded" not in expected
    is_right = (expected <= noted if is_past else not noted) and answer["verdict"] != "unchecked" and (may_be_clean or answer["verdict"] != "clean")
    return ("" if is_right else "FAILED: ") + ", ".join([answer["verdict"], *sorted(noted)])


def at_json_limit(size: int, daemon: Daemon) -> str:
    status, _ = daemon.post("/v1/url", b'{"url": "https://example.org/"}'.ljust(size))
    return ("" if status == (413 if size > 64 * KIB else 200) else "FAILED: ") + f"status {status}"


class PatientClient(MilterClient):
    """Begins its message only when all the others have been greeted too."""

    def __init__(self, port: int, everyone: threading.Barrier) -> None:
        super().__init__("127.0.0.1", port)
        self.everyone = everyone

    def reply(self) -> tuple[bytes, bytes]:
        code, data = super().reply()
        if code == b"O":
            self.everyone.wait(MOST_SECONDS)
        return code, data


def at_once(messages: list[bytes], daemon: Daemon) -> str:
    everyone = threading.Barrier(len(messages))
    with ThreadPoolExecutor(len(messages)) as pool:
        verdicts = collections.Counter(pool.map(lambda raw: PatientClient(daemon.milter, everyone).send(raw), messages))
    is_right = set(verdicts) <= {"clean", "suspicious", "phishing"}
    return ("" if is_right else "FAILED: ") + ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items()))


def rows(wanted: Callable[[str], object]) -> Iterator[tuple[str, str, Callable[[Daemon], str]]]:
    for limit in (limit for limit in LIMITS if wanted(limit.name)):
        for amount in max(limit.value // 10, 1), limit.value, limit.value * 10:
            yield limit.name, f"{amount:,}", functools.partial(at_limit, limit, HEADER + limit.build(amount), amount > limit.value)
    if wanted(name := "bytes of JSON"):
        for size in 64 * KIB, 640 * KIB:
            yield name, f"{size:,}", functools.partial(at_json_limit, size)
    if wanted(name := "at once: connections"):
        samples = [path.read_bytes().replace(b"\r\n", b"\n") for path in sorted(FIXTURES.rglob("*.eml"))]
        yield name, "500", functools.partial(at_once, (samples * 500)[:500])
    for kind, build in LARGE_MAIL.items():
        if wanted(name := f"at once: 50 MB of {kind}"):
            yield name, "20", functools.partial(at_once, [HEADER + build()] * 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a release build of phishweir")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for the names of the rows to run")
    parser.add_argument("--deadline-ms", type=int, help="`limits.deadline_ms`, for a machine that is busy with other work")
    args = parser.parse_args()
    if not os.access(args.binary, os.X_OK):
        parser.error(f"{args.binary} is not a program")
    print("| limit | amount | CPU seconds | peak MB | outcome |\n|---|---:|---:|---:|---|")
    outcomes = []
    for name, amount, work in rows(args.only.search):
        with tempfile.TemporaryDirectory() as folder:
            daemon = Daemon(args.binary, folder, args.deadline_ms)
            try:
                outcome, cpu = daemon.measure(functools.partial(work, daemon))
            finally:
                daemon.process.kill()
                daemon.process.wait()
        print(f"| {name} | {amount} | {cpu:.2f} | {daemon.peak_mb:.0f} | {outcome} |", flush=True)
        outcomes.append(outcome)
    if not outcomes:
        parser.error("no row has such a name")
    sys.exit(any(outcome.startswith("FAILED") for outcome in outcomes))


if __name__ == "__main__":
    main()
