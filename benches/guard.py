"""Measures the inbox guard; benches/imap starts Dovecot and runs this. Prints a JSON line per figure."""

import imaplib
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BINARY, WORK, CORPUS = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
ACCOUNTS, MESSAGES = int(sys.argv[4]), int(sys.argv[5])
PHISH = (Path(__file__).parent / "../tests/fixtures/delivery/phishing.eml").read_bytes()
DELIVERIES = 15
IDLE_SECONDS = 30  # One poll of every account.
PATIENCE_SECONDS = 120


def report(**figures: float) -> None:
    print(json.dumps({name: round(value, 3) for name, value in figures.items()}), flush=True)


def command(users: list[str], *arguments: str) -> list[str]:
    (WORK / "password").write_text("secret")
    accounts = "".join(
        f"[[imap.accounts]]\nurl = 'imaps://{user}@127.0.0.1:1993'\n"
        f"password_file = '{WORK}/password'\nca_file = '{WORK}/dovecot/ca.pem'\n"
        for user in users
    )
    (WORK / "settings.toml").write_text(f"state_dir = '{WORK}/state'\nauth.dns = false\n{accounts}")
    return [BINARY, "--config", str(WORK / "settings.toml"), *arguments]


def await_log(text: str, count: int) -> None:
    end = time.monotonic() + PATIENCE_SECONDS
    while (log := (WORK / "log").read_text()).count(text) < count:
        if time.monotonic() > end:
            sys.exit(f"gave up waiting for {text!r}:\n{log[-2000:]}")
        time.sleep(0.005)


@contextmanager
def daemon(users: list[str]) -> Iterator[int]:
    with (WORK / "log").open("w") as log, subprocess.Popen(command(users, "serve"), stderr=log) as child:
        try:
            await_log("INFO guarding", len(users))
            yield child.pid
        finally:
            child.terminate()


def deliver(user: str, name: str, message: bytes) -> None:
    """As Postfix does. Every copy differs, as real mail does."""
    draft = WORK / "mail" / user / "tmp" / name
    draft.write_bytes(f"X-Copy: {name}\n".encode() + message)
    shutil.chown(draft, "nobody")
    draft.rename(WORK / "mail" / user / "new" / name)


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_kb(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 1000


def watching() -> None:
    with daemon(["user1"]) as pid:
        alone = resident_kb(pid)
    users = [f"user{number + 1}" for number in range(ACCOUNTS)]
    with daemon(users) as pid:
        time.sleep(1)
        before = cpu_seconds(pid)
        time.sleep(IDLE_SECONDS)
        report(
            accounts=ACCOUNTS,
            idle_cpu_percent=100 * (cpu_seconds(pid) - before) / IDLE_SECONDS,
            kb_per_account=(resident_kb(pid) - alone) / (ACCOUNTS - 1),
        )
        delays = []
        for number, user in zip(range(1, DELIVERIES + 1), itertools.cycle(users)):
            start = time.monotonic()
            deliver(user, str(number), PHISH)
            await_log("action=move", number)
            delays.append(time.monotonic() - start)
        report(median_seconds_to_move=statistics.median(delays), slowest=max(delays))


def rate(*arguments: str) -> float:
    start = time.monotonic()
    ran = subprocess.run(command(["swept"], *arguments), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    print(ran.stderr, end="", file=sys.stderr)
    ran.check_returncode()
    return MESSAGES / (time.monotonic() - start)


def sweeping() -> None:
    corpus = [path.read_bytes() for path in sorted(CORPUS.rglob("*.eml"))[:MESSAGES]]
    for number, message in zip(range(MESSAGES), itertools.cycle(corpus)):
        deliver("swept", str(number), message)
    # A mailbox in use has been indexed already.
    with imaplib.IMAP4("127.0.0.1", 1143) as imap:
        imap.login("swept", "secret")
        imap.select()
        imap.fetch("1:*", "(RFC822.SIZE INTERNALDATE)")
    scan = rate("scan", "--offline", "--no-recorded-auth", str(WORK / "mail/swept"))
    dry_run = rate("imap", "sweep", "--dry-run")
    sweep = rate("imap", "sweep")
    report(messages=MESSAGES, scan_per_second=scan, dry_run_per_second=dry_run, sweep_per_second=sweep, ratio=sweep / scan)


sweeping()
watching()
