"""Sends each message once to a filter that has just started, and prints the cost as one JSON line."""
import argparse
import base64
import collections
import gzip
import json
import os
import random
import re
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from clients import MilterClient, SmtpClient, SpamdClient

QUIET_CPU_SHARE = 0.02
MOST_SECONDS_TO_QUIET = 120


def read_corpus(path: Path) -> Iterator[bytes]:
    if path.is_dir():
        yield from (file.read_bytes() for file in sorted(path.rglob("*.eml")))
    else:
        with gzip.open(path) as lines:
            rows = (json.loads(line) for line in lines if line.strip())
            yield from (base64.b64decode(row["raw_b64"]) for row in rows if row.get("raw_b64"))


def as_sent(raw: bytes) -> bytes:
    """With LF line ends, and without a mailbox's "From " line."""
    return re.sub(rb"\AFrom .*\n", b"", raw.replace(b"\r\n", b"\n"))


def read_proc(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:  # the process has ended
        return ""


def family(pids: list[int]) -> dict[int, list[str]]:
    """The fields of /proc/PID/stat, from the third on, of these processes and their descendants."""
    everyone = (int(name) for name in os.listdir("/proc") if name.isdigit())
    stats = {pid: fields for pid in everyone if (fields := read_proc(pid, "stat").rpartition(")")[2].split())}
    members = set(pids)
    while children := {pid for pid, fields in stats.items() if int(fields[1]) in members} - members:
        members |= children
    return {pid: stats[pid] for pid in members}


def cpu_seconds(pids: list[int]) -> float:
    ticks = sum(int(field) for fields in family(pids).values() for field in fields[11:15])
    return ticks / os.sysconf("SC_CLK_TCK")


def cpu_seconds_once_quiet(pids: list[int]) -> float:
    """So that work put off until after the answer is counted."""
    for _ in range(MOST_SECONDS_TO_QUIET):
        before = cpu_seconds(pids)
        time.sleep(1)
        if (after := cpu_seconds(pids)) - before <= QUIET_CPU_SHARE:
            return after
    sys.exit("the filter never came to rest")


def pss_mib(pids: list[int]) -> float:
    rollups = "".join(read_proc(pid, "smaps_rollup") for pid in family(pids))
    return sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", rollups))) / 1024


def replay(args: argparse.Namespace, messages: list[bytes]) -> tuple[list[tuple[float, str]], float]:
    """Each message's seconds and outcome, and the highest PSS seen."""
    kind, host, port = args.target.split(":")
    connect = {"inet": MilterClient, "smtp": SmtpClient, "spamd": SpamdClient}[kind]
    unsent, lock = iter(messages), threading.Lock()

    def take() -> bytes | None:
        with lock:
            return next(unsent, None)

    def send_all() -> list[tuple[float, str]]:
        client, results = connect(host, int(port)), []
        for raw in iter(take, None):
            began = time.perf_counter()
            outcome = client.send(raw)
            results.append((time.perf_counter() - began, outcome))
        return results

    peak = 0.0
    with ThreadPoolExecutor(args.connections) as pool:
        senders = [pool.submit(send_all) for _ in range(args.connections)]
        while wait(senders, timeout=1).not_done:
            peak = max(peak, pss_mib(args.pid))
    return [result for sender in senders for result in sender.result()], peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+", type=Path, help="a folder of .eml, or a .jsonl.gz with raw_b64")
    parser.add_argument("-n", "--sample", type=int, help="send a seeded sample of this many messages")
    parser.add_argument("--target", required=True, help="inet:HOST:PORT for a milter, smtp:HOST:PORT or spamd:HOST:PORT")
    parser.add_argument("--connections", type=int, required=True)
    parser.add_argument("--pid", type=int, action="append", default=[], help="a process of the filter")
    parser.add_argument("--filter", required=True, help="its name, for the output")
    parser.add_argument("--start-ms", type=int, required=True, help="how long it took to start, for the output")
    args = parser.parse_args()
    try:
        messages = [as_sent(raw) for path in args.corpus for raw in read_corpus(path)]
    except (OSError, ValueError) as error:
        parser.error(f"cannot read the corpus: {error}")
    if not messages:
        parser.error("the corpus has no raw messages")
    random.Random(0).shuffle(messages)
    messages = messages[:args.sample]

    start_cpu = cpu_seconds_once_quiet(args.pid)
    began = time.perf_counter()
    results, peak = replay(args, messages)
    seconds = time.perf_counter() - began
    cpu = cpu_seconds_once_quiet(args.pid) - start_cpu
    times = sorted(taken for taken, _ in results)
    print(json.dumps({
        "filter": args.filter,
        "through": {"inet": "milter", "smtp": "postfix", "spamd": "spamd"}[args.target.split(":")[0]],
        "connections": args.connections,
        "messages": len(times),
        "messages_per_cpu_second": round(len(times) / cpu, 1) if cpu else None,
        "cpu_seconds": round(cpu, 2),
        "messages_per_second": round(len(times) / seconds, 1),
        **{f"p{share}_ms": round(times[len(times) * share // 100] * 1000, 2) for share in (50, 99)},
        "pss_mib": round(max(peak, pss_mib(args.pid)), 1),
        "start_ms": args.start_ms,
        "start_cpu_seconds": round(start_cpu, 2),
        "outcomes": collections.Counter(outcome for _, outcome in results),
    }))


if __name__ == "__main__":
    main()
