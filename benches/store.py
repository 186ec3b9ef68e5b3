"""What a large blacklist costs, and how daemons share one PostgreSQL. Prints a JSON line per figure."""
import argparse
import collections
import contextlib
import hashlib
import itertools
import json
import os
import random
import re
import resource
import signal
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from clients import MilterClient
from load import as_sent, cpu_seconds, cpu_seconds_once_quiet, pss_mib, read_corpus, read_proc

ROOT = Path(__file__).resolve().parent.parent
PHISH = (ROOT / "tests/fixtures/delivery/phishing.eml").read_bytes()
TRAP = b"http://paypal.com.secure-login.example/verify"
PORTS = itertools.count(7400)
LINES_PER_FEED = 1_000_000


def show(figure: str, **values: object) -> None:
    rounded = {name: round(value, 3) if isinstance(value, float) else value for name, value in values.items()}
    print(json.dumps({"figure": figure, **rounded}), flush=True)


class Postgres:
    """With its default settings: every commit is synced."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "postgres"
        self.settings = (f"store.url = 'postgresql://phishweir@localhost/postgres'\n"
                         f"store.password_file = '{self.folder}/password'\nstore.ca_file = '{self.folder}/ca.pem'\n")

    def order(self, verb: str) -> None:
        script = [str(ROOT / "tests/rig/postgres.sh"), verb, str(self.folder.parent)]
        subprocess.run(script, env=os.environ | {"POSTGRES_CONF": ""}, check=True)

    def cpu(self) -> float:
        return cpu_seconds([int((self.folder / "data/postmaster.pid").read_text().split()[0])])

    def number(self, query: str) -> int:
        return int(subprocess.check_output(["psql", "-XAt", "-h", self.folder, "-U", "phishweir", "-c", query, "postgres"]))

    def size(self, table: str) -> int:
        return self.number(f"SELECT pg_total_relation_size('phishweir_{table}')")


class Host:
    def __init__(self, folder: Path, settings: str) -> None:
        self.folder, self.milter, self.http = Path(tempfile.mkdtemp(dir=folder)), next(PORTS), next(PORTS)
        (self.folder / "settings.toml").write_text(
            f"state_dir = '{self.folder}/state'\nauth.dns = false\n{settings}\n"
            f"milter.listen = '127.0.0.1:{self.milter}'\nhttp.listen = '127.0.0.1:{self.http}'\n")
        self.program = [os.environ["PHISHWEIR"], "--config", str(self.folder / "settings.toml")]

    def run(self, *args: str, given: bytes = b"") -> bytes:
        return subprocess.run([*self.program, *args], input=given, stdout=subprocess.PIPE, check=True).stdout

    def rows(self, *args: str) -> list[dict[str, str]]:
        return [json.loads(line) for line in self.run(*args, "--json").splitlines()]

    def time(self, figure: str, *args: str, given: bytes = b"") -> bytes:
        began, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        output = self.run(*args, given=given)
        cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        show(figure, seconds=time.perf_counter() - began, cpu_seconds=cpu)
        return output

    @contextlib.contextmanager
    def serving(self, figure: str | None = None, end: int = signal.SIGTERM) -> Iterator[int]:
        began, log = time.perf_counter(), self.folder / "log"
        with log.open("wb") as errors, subprocess.Popen([*self.program, "serve"], stderr=errors) as daemon:
            try:
                while b" ready " not in log.read_bytes():
                    assert daemon.poll() is None, log.read_text()
                    time.sleep(0.01)
                if figure:
                    show(figure, seconds=time.perf_counter() - began, cpu_seconds=cpu_seconds([daemon.pid]))
                yield daemon.pid
            finally:
                daemon.send_signal(end)

    def send(self, raw: bytes) -> str:
        return MilterClient("127.0.0.1", self.milter).send(raw)

    def scan(self, raw: bytes) -> dict[str, Any]:
        with urllib.request.urlopen(f"http://127.0.0.1:{self.http}/v1/scan", raw) as answer:
            return dict(json.load(answer))

    def findings(self, link: str) -> list[str]:
        mail = f"From: sam@sender.test\nSubject: Notes\n\nThey are at {link}\n".encode()
        return [found["kind"] for found in self.scan(mail)["findings"]]


def entry(number: int) -> str:
    """Four fifths are links. The rest make every message's hosts, senders and files count too."""
    name = f"n{number}-{number * 7919 % 9973}.example"
    others = [name, name, f"sam@{name}", hashlib.sha256(name.encode()).hexdigest()]
    return others[number % 20] if number % 20 < len(others) else f"https://www.{name}/account/login/{number}"


def blacklist(args: argparse.Namespace, folder: Path, postgres: Postgres | None, messages: list[bytes]) -> None:
    empty, full = Host(folder, ""), Host(folder, postgres.settings if postgres else "")
    if args.state:
        (full.folder / "state").symlink_to(args.state.resolve())
    for start in range(0, 0 if args.state else args.entries, LINES_PER_FEED):
        feed = "\n".join(map(entry, range(start, min(args.entries, start + LINES_PER_FEED))))
        answer = full.time("import", "blacklist", "import", "--json", "-", given=feed.encode())
        assert json.loads(answer)["skipped"] == 0
    stored = sum(file.stat().st_size for file in (full.folder / "state").rglob("*") if file.is_file())
    show("disk", state_dir_mb=stored / 1e6, **({"database_mb": postgres.size("records") / 1e6} if postgres else {}))
    listed = entry(args.entries - 1)
    note = f"From: sam@sender.test\nSubject: Notes\n\n{listed}\n".encode()
    empty.time("scan, empty list", "scan", "--json", "-", given=note)
    assert b"blacklisted_link" in full.time("scan", "scan", "--json", "-", given=note)
    full.time("add one entry, no daemon", "blacklist", "add", "another.example")

    # Each message goes to both in turn, so that whatever else the machine does hits both alike.
    for _ in range(args.rounds):
        with empty.serving("ready, empty list") as one, full.serving("ready", signal.SIGKILL) as other:
            assert "blacklisted_link" in full.findings(listed)
            before = [cpu_seconds_once_quiet([pid]) for pid in (one, other)]
            for number, raw in enumerate(messages):
                for host in (empty, full)[::1 if number % 2 else -1]:
                    assert host.send(raw) != "unchecked"
            for name, pid, start in zip(["load, empty list", "load"], (one, other), before):
                own = re.findall(r"Pss_Anon: +(\d+)", read_proc(pid, "smaps_rollup"))
                show(name, messages_per_cpu_second=len(messages) / (cpu_seconds_once_quiet([pid]) - start),
                     pss_mib=pss_mib([pid]), anonymous_mib=int(own[0]) / 1024)
    full.time("scan after a kill", "scan", "-", given=note)
    next((full.folder / "state").rglob("blacklist.index")).unlink()
    with full.serving("ready, with no index yet"):
        assert "blacklisted_link" in full.findings(listed)


def spread(hosts: list[Host]) -> None:
    """From the answer to a phish on one host until both others know its link."""
    delays = []
    for number in range(30):
        first, *others = hosts[number % 3:] + hosts[:number % 3]
        link = f"https://hillside-club.example/notes/{number}"
        assert all("link_seen_in_phishing" not in host.findings(link) for host in others)
        time.sleep(random.random())
        first.send(PHISH.replace(TRAP, link.encode()))
        began = time.perf_counter()
        while others := [host for host in others if "link_seen_in_phishing" not in host.findings(link)]:
            assert time.perf_counter() - began < 60
            time.sleep(0.02)
        delays.append(time.perf_counter() - began)
    show("a detection reaches both others", tries=len(delays), median_seconds=sorted(delays)[15], most_seconds=max(delays))


def cost(hosts: list[Host], pids: list[int], postgres: Postgres, messages: list[bytes]) -> None:
    def counters() -> list[float]:
        wal = postgres.number("SELECT pg_current_wal_lsn() - '0/0'")
        return [cpu_seconds(pids), postgres.cpu(), postgres.size("journal"), postgres.size("files"), wal, time.time()]

    def gains(since: list[float]) -> list[float]:
        return [now - then for now, then in zip(counters(), since)]

    before = counters()
    time.sleep(20)
    daemons, database, *_, seconds = gains(before)
    show("at rest, for each daemon", daemon_cores=daemons / seconds / 3, database_cores=database / seconds / 3)
    is_clean = [hosts[0].scan(raw)["verdict"] == "clean" for raw in messages]
    for kind, wanted in ("clean", True), ("flagged", False):
        some, before = [raw for raw, clean in zip(messages, is_clean) if clean == wanted], counters()
        with ThreadPoolExecutor(3) as pool:
            outcomes = collections.Counter(pool.map(Host.send, itertools.cycle(hosts), some))
        time.sleep(6)
        *gained, seconds = gains(before)
        daemons, database, log, files, wal = (gain / len(some) for gain in gained)
        show(f"for each {kind} message", daemon_ms=daemons * 1000, database_ms=database * 1000, log_bytes=round(log),
             copy_bytes=round(files), wal_bytes=round(wal), message_bytes=sum(map(len, some)) // len(some),
             seconds=seconds, outcomes=outcomes, pss_mib=pss_mib(pids) / 3)


def crashes(hosts: list[Host], postgres: Postgres, times: int = 5) -> None:
    numbers, is_over, fates = itertools.count(), threading.Event(), {}

    def load(host: Host) -> float:
        slowest = 0.0
        while not is_over.wait(0.02):
            subject, began = f"Crash {next(numbers)}", time.perf_counter()
            fates[subject] = host.send(PHISH.replace(b"Your account has been limited", subject.encode()))
            slowest = max(slowest, time.perf_counter() - began)
        return slowest

    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(load, host) for host in hosts]
        try:
            for verb in ["down", "up"] * times:
                time.sleep(2 + random.random())
                postgres.order(verb)
        finally:
            time.sleep(3)
            is_over.set()
    time.sleep(10)
    logged, kept, held = (collections.Counter(row["subject"] for row in hosts[0].rows(*command.split(), "crash"))
                          for command in ("log", "quarantine list --all", "quarantine list"))
    show("crashes of the database", times=times, outcomes=collections.Counter(fates.values()),
         not_logged_once=sum(logged[subject] != 1 for subject in fates),
         without_a_copy=sum(subject not in kept for subject in fates),
         discarded_and_not_held=sum(fate == "discard" and subject not in held for subject, fate in fates.items()),
         slowest_answer_seconds=max(sender.result() for sender in senders))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["blacklist", "hosts"])
    parser.add_argument("corpus", nargs="+", type=Path, help="a folder of .eml, or a .jsonl.gz with raw_b64")
    parser.add_argument("--entries", type=int, default=5_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--postgres", action="store_true", help="keep the blacklist in PostgreSQL")
    parser.add_argument("--state", type=Path, help="a state folder into which the entries were imported before")
    args = parser.parse_args()
    messages = [as_sent(raw) for path in args.corpus for raw in read_corpus(path)]
    random.Random(0).shuffle(messages)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        postgres = Postgres(folder)
        if args.postgres or args.what == "hosts":
            postgres.order("up")
            stack.callback(postgres.order, "down")
        if args.what == "blacklist":
            return blacklist(args, folder, postgres if args.postgres else None, messages)
        hosts = [Host(folder, postgres.settings + "actions.phishing = 'quarantine'") for _ in range(3)]
        pids = [stack.enter_context(host.serving()) for host in hosts]
        spread(hosts)
        cost(hosts, pids, postgres, messages)
        crashes(hosts, postgres)


if __name__ == "__main__":
    main()
