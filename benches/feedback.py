#!/usr/bin/env python3
"""Measures what the sidecar learns from a source that the base models were not trained on.

Settings come from the environment: point PHISHWEIR_MODELS__DIR at models trained `--without`
every source named here. docs/learning.md has the commands.
"""

import argparse
import base64
import gzip
import json
import os
import random
import resource
import subprocess
import tempfile
from email.message import EmailMessage
from pathlib import Path

Mail = tuple[str, bytes]
OPPOSITE = {"phishing": "legitimate", "legitimate": "phishing"}
MOST_TESTED = 400


def whole(row: dict) -> bytes:
    """A body that came without headers is sent by an unknown firm."""
    if row.get("raw_b64"):
        return base64.b64decode(row["raw_b64"])
    message = EmailMessage()
    message["From"] = "Robin Marsh <robin.marsh@aldergrove.com>"
    message["To"] = "reader@example.org"
    message["Date"] = "Tue, 3 Mar 2026 09:00:00 +0000"
    message["Message-ID"] = "<1@aldergrove.com>"
    message["Subject"] = " ".join((row.get("subject") or "").split())
    html = row.get("html")
    message.set_content(html or row["text"], subtype="html" if html else "plain")
    return message.as_bytes()


def read(folder: Path, sources: str, count: int, rng: random.Random) -> list[Mail]:
    rows = []
    for source in sources.split(","):
        with gzip.open(folder / f"{source}.jsonl.gz") as lines:
            rows += [row for row in map(json.loads, lines) if row["label"] in OPPOSITE]
    rng.shuffle(rows)
    return [(row["label"], whole(row)) for row in rows[:count]]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(args: argparse.Namespace, scratch: Path) -> None:
    def run(*words: object) -> str:
        env = os.environ | {"PHISHWEIR_STATE_DIR": str(scratch / "state")}
        command = [args.program, *map(str, words)]
        return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    def errors() -> str:
        answers = [json.loads(line) for line in run("eval", "--each", tested).splitlines()]
        counts = []
        for kind in sorted({(it["source"], it["label"]) for it in answers}, reverse=True):
            group = [it for it in answers if (it["source"], it["label"]) == kind]
            wrong = sum((it["verdict"] == "clean") == (kind[1] == "phishing") for it in group)
            counts.append(f"{' '.join(kind)} {wrong}/{len(group)}")
        return ", ".join(counts)

    rng = random.Random(args.seed)
    mail = read(args.data, args.source, args.labels + MOST_TESTED, rng)
    others = read(args.data, args.others, MOST_TESTED, random.Random(0))
    tested = scratch / "tested.jsonl"
    with tested.open("w") as out:
        for source, group in ("rest", mail[args.labels :]), ("others", others):
            for label, raw in group:
                row = {"source": source, "label": label, "raw_b64": base64.b64encode(raw).decode()}
                print(json.dumps(row), file=out)
    for index, (label, raw) in enumerate(mail[: args.labels]):
        folder = scratch / (OPPOSITE[label] if index < args.flip * args.labels else label)
        folder.mkdir(exist_ok=True)
        (folder / f"{index}.eml").write_bytes(raw)

    print("errors before:", errors())
    for label in OPPOSITE:
        if (scratch / label).exists():
            run("learn", label, scratch / label)
    start = cpu_seconds()
    print(run("sidecar", "--once"), end="")
    print(f"the sidecar took {cpu_seconds() - start:.0f} s of CPU")
    if len(run("model", "list", "--json").splitlines()) > 1:
        run("model", "promote", 1)
        print("errors of the candidate, promoted or not:", errors())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of SOURCE.jsonl.gz")
    parser.add_argument("source", help="the sources to label and test, with commas between")
    parser.add_argument("--others", required=True, help="further sources to test")
    parser.add_argument("--labels", type=int, default=50)
    parser.add_argument("--flip", type=float, default=0.0, help="the share of wrong labels")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--program", default="target/release/phishweir")
    with tempfile.TemporaryDirectory() as scratch:
        measure(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
