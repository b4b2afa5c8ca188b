"""Compare Sampan with Paddle Inference, OpenVINO and ONNX Runtime. It runs on Linux, and needs ../shared.

  speed    real models at their usual sizes
  unseen   other families, extreme sizes and batches, and streams of ever new sizes
  avx2     the speed models, with Sampan and OpenVINO both held to AVX2
  startup  process start to first result, compilation time, and the cost of a tiny call
  memory   peak memory on a 300 dpi A4 page
  report   write the saved results into docs/performance.md, and draw docs/speed.svg
  all      every suite, then the report

Each run of a suite replaces that suite's saved results.
"""

import argparse
import copy
import json
import os
import re
import shlex
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.engines import ENGINES
from benchmarks.suites import SUITES
from benchmarks.worker import EngineFailure, Worker
from benchmarks.workspace import BUILD, ROOT, SHARED


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="+", choices=[*SUITES, "report", "all"], metavar="STEP")
    add("--models", nargs="+", metavar="TEXT", help="only the cases whose name holds one of these")
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), help="for speed, unseen and avx2")
    add("--threads", nargs="+", type=int, default=[1, 2], help="startup and memory use the largest")
    add(
        "--rounds",
        type=int,
        default=3,
        help="turns for each engine (default: 3); some peers need 2 to settle",
    )
    add("--models-dir", type=_absolute, default=BUILD / "models", help="models that are already laid out")
    add("--results", type=Path, default=BUILD / "results", help="the folder of JSON results")
    options = parser.parse_args()
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if options.steps != ["report"] and not SHARED.is_dir():
        parser.error(f"the models and their manifest are expected in {SHARED}")
    return options


def _absolute(path: str) -> Path:
    return Path(path).resolve()


def describe_machine() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = facts.get("model name", os.uname().machine)
    if "cpu family" in facts:
        vectors = next((flag for flag in ("avx512f", "avx2") if flag in facts["flags"].split()), "sse2")
        name += f" (family {facts['cpu family']}, model {facts['model']}, {vectors.upper()})"
    return f"{name}, {len(os.sched_getaffinity(0))} cores"


def version_of(engine: str) -> str:
    with Worker(engine) as worker:
        return worker.call("version", ENGINES[engine].distribution)


def run_suite(name: str, options: argparse.Namespace) -> None:
    suite, options = SUITES[name], copy.copy(options)
    is_race = name not in ("startup", "memory")
    options.engines = [engine for engine in suite.engines if engine in options.engines or not is_race]
    filters = ["--models", *options.models] if options.models else []
    results = {
        "suite": name,
        "command": shlex.join(
            ["python", "-m", "benchmarks", name, *filters, "--rounds", str(options.rounds)]
        ),
        "machine": describe_machine(),
        "versions": {engine: version_of(engine) for engine in options.engines},
        "rows": [],
    }
    options.results.mkdir(parents=True, exist_ok=True)
    for row in suite.rows(options):
        results["rows"].append(row)
        (options.results / f"{name}.json").write_text(json.dumps(results, indent=1))
        times = [
            f"{engine} {report.milliseconds(taken)} ms" for engine, taken in row.get("seconds", {}).items()
        ]
        failures = [f"{engine} failed" for engine in row.get("failures", {})]
        print(row["case"], f"threads {row['threads']}", *times, *failures, sep=", ", flush=True)
    print(f"\n{report.markdown(results)}\n")


def write_report(folder: Path) -> None:
    from benchmarks import chart

    page = ROOT / "docs" / "performance.md"
    for name in SUITES:
        if not (saved := folder / f"{name}.json").exists():
            print(f"{name}: no results in {folder}")
            continue
        results = json.loads(saved.read_text())
        if not report.fill(page, name, report.markdown(results)):
            print(f"{name}: {page} has no <!-- bench:{name} --> ... <!-- /bench:{name} --> to fill")
        if name == "speed":
            chart.draw(results, page.with_name("speed.svg"))


def main() -> None:
    options = parse_options()
    for step in [*SUITES, "report"] if "all" in options.steps else options.steps:
        if step == "report":
            write_report(options.results)
            continue
        try:
            run_suite(step, options)
        except EngineFailure as error:
            sys.exit(f"{step} stopped: {error} (the engines' logs are in {BUILD})")


if __name__ == "__main__":
    main()
