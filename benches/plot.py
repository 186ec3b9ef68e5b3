"""Draws the medians of what benches/run printed: benches/plot.py < figures.jsonl > docs/benchmark.svg"""
import json
import statistics
import sys
from collections.abc import Iterator
from typing import Any

NAMES = {"phishweir": "phishweir", "rspamd": "Rspamd", "spamassassin": "SpamAssassin"}
PANELS = {"messages_per_cpu_second": "Messages per CPU-second: more is better", "p99_ms": "p99 in ms: less is better"}
LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT = 110, 400, 26


def panel(runs: list[dict[str, Any]], key: str, top: int) -> Iterator[str]:
    yield f'<text x="10" y="{top + 18}" font-weight="bold">{PANELS[key]}</text>'
    longest = max(run[key] for run in runs)
    for row, run in enumerate(runs, 1):
        y, width = top + row * ROW_HEIGHT, max(1, round(BAR_WIDTH * run[key] / longest))
        colour = "#1f6feb" if run["filter"] == "phishweir" else "#8c959f"
        yield f'<text x="10" y="{y + 15}">{NAMES[run["filter"]]}</text>'
        yield f'<rect x="{LABEL_WIDTH}" y="{y}" width="{width}" height="20" fill="{colour}"/>'
        yield f'<text x="{LABEL_WIDTH + width + 6}" y="{y + 15}">{run[key]:,.0f}</text>'


def main() -> None:
    rounds = [run for run in map(json.loads, sys.stdin) if run["through"] != "postfix"]
    runs = [
        {"filter": name} | {key: statistics.median(run[key] for run in rounds if run["filter"] == name) for key in PANELS}
        for name in NAMES
    ]
    height = (len(runs) + 2) * ROW_HEIGHT
    size = f'width="{LABEL_WIDTH + BAR_WIDTH + 60}" height="{len(PANELS) * height}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} fill="white"/>')
    for number, key in enumerate(PANELS):
        print(*panel(runs, key, number * height), sep="\n")
    print("</svg>")


main()
