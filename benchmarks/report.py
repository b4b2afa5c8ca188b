"""Results as Markdown tables, and their place in the docs."""

import re
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.engines import ENGINES


def speedup(row: dict) -> float | None:
    """The time of the fastest correct peer over Sampan's."""
    peers = [seconds for engine, seconds in row["seconds"].items() if engine != "sampan"]
    return min(peers) / row["seconds"]["sampan"] if peers and "sampan" in row["seconds"] else None


def mean_speedup(rows: Sequence[dict]) -> str:
    """The geometric mean, which owns up to any case that it leaves out for want of a ratio."""
    ratios = [speedup(row) for row in rows if row["in_mean"]]
    known = [ratio for ratio in ratios if ratio is not None]
    if not known:
        return "–"
    coverage = "" if len(known) == len(ratios) else f" ({len(known)} of {len(ratios)} cases)"
    return f"{statistics.geometric_mean(known):.2f}×{coverage}"


def by_threads(rows: Sequence[dict]) -> dict[str, list[dict]]:
    groups: dict[str, list[dict]] = {}
    for row in rows:
        groups.setdefault(f"{row['threads']} thread{'s' * (row['threads'] != 1)}", []).append(row)
    return groups


def provenance(results: dict) -> str:
    versions = ", ".join(f"{ENGINES[name].title} {version}" for name, version in results["versions"].items())
    return f"{results['machine']}; {versions}."


def markdown(results: dict) -> str:
    table = {"startup": _startup_table, "memory": _memory_table}.get(results["suite"], _time_table)
    engines = list(results["versions"])
    parts = [table(threads, rows, engines) for threads, rows in by_threads(results["rows"]).items()]
    failures = {
        f"- {ENGINES[engine].title} on {row['case']}: {reason.partition(':')[0]}": None
        for row in results["rows"]
        for engine, reason in row.get("failures", {}).items()
    }
    if not all(row.get("in_mean", True) for row in results["rows"]):
        parts.append("† Not in the mean.")
    if failures:
        parts.append("\n".join(["Not counted (–):", "", *failures]))
    return "\n\n".join([*parts, f"`{results['command']}` on {provenance(results)}"])


def fill(page: Path, name: str, text: str) -> bool:
    """Replace what lies between `<!-- bench:NAME -->` and `<!-- /bench:NAME -->`, if the page has them."""
    region = re.compile(f"(<!-- bench:{name} -->).*?(<!-- /bench:{name} -->)", re.DOTALL)
    filled, count = region.subn(lambda found: f"{found[1]}\n{text}\n{found[2]}", page.read_text("utf-8"))
    page.write_text(filled, "utf-8")
    return count > 0


def _time_table(threads: str, rows: list[dict], engines: list[str]) -> str:
    body = [
        [row["case"] + " †" * (not row["in_mean"]), *_times(row, engines), _ratio(speedup(row))]
        for row in rows
    ]
    mean = ["**Geometric mean**", *[""] * len(engines), f"**{mean_speedup(rows)}**"]
    return _table([f"{threads}, ms", *_titles(engines), "Fastest peer / Sampan"], [*body, mean])


def _startup_table(threads: str, rows: list[dict], engines: list[str]) -> str:
    def over(row: dict, peer: str) -> str:
        return _ratio(row["seconds"]["sampan"] / row["seconds"][peer] if peer in row["seconds"] else None)

    body = [[row["case"], *_times(row, engines), over(row, "paddle"), over(row, "openvino")] for row in rows]
    return _table([f"{threads}, ms", *_titles(engines), "Sampan / Paddle", "Sampan / OpenVINO"], body)


def _memory_table(threads: str, rows: list[dict], engines: list[str]) -> str:
    def cells(peaks: dict[str, int]) -> list[str]:
        return [
            *(f"{peaks[name] / 1e6:.0f}" for name in engines),
            _ratio(peaks["sampan"] / peaks["openvino"]),
        ]

    body = [[row["case"], *cells(row["bytes"])] for row in rows]
    return _table([f"{threads}, peak MB", *_titles(engines), "Sampan / OpenVINO"], body)


def _titles(engines: list[str]) -> list[str]:
    return [ENGINES[engine].title for engine in engines]


def _times(row: dict, engines: list[str]) -> list[str]:
    return [milliseconds(row["seconds"][name]) if name in row["seconds"] else "–" for name in engines]


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.0f}" if seconds >= 0.0999 else f"{seconds * 1e3:#.3g}"


def _ratio(ratio: float | None) -> str:
    return "–" if ratio is None else f"{ratio:.2f}×"


def _table(header: list[str], body: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *body])
