"""The README's chart: each engine's speed on each model, with the fastest correct peer at 1."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from benchmarks.engines import ENGINES
from benchmarks.report import by_threads, mean_speedup, provenance, speedup

_COLOURS = {"sampan": "#d1495b", "paddle": "#b8c4cc", "openvino": "#30638e", "onnxruntime": "#7aa6c2"}
_BAR = 0.2
#: Text stays text, and the same results give the same file.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "sampan", "font.size": 9}


@matplotlib.rc_context(_STYLE)
def draw(results: dict, path: Path) -> None:
    engines = list(results["versions"])
    panels = by_threads([row for row in results["rows"] if row["in_mean"]])
    figure = Figure((9, 1.5 + 0.42 * max(map(len, panels.values()))), layout="constrained")
    grid = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)
    for axes, (threads, rows) in zip(grid[0], panels.items()):
        _draw_panel(axes, rows, engines)
        axes.set_title(f"{threads}: geometric mean {mean_speedup(rows)}", loc="left", weight="bold")
    keys = [Patch(color=_COLOURS[engine], label=ENGINES[engine].title) for engine in engines]
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    figure.supxlabel(provenance(results), size=7.5, color="#555555")
    figure.savefig(path, metadata={"Date": None})


def _draw_panel(axes: Axes, rows: list[dict], engines: list[str]) -> None:
    for place, row in enumerate(rows):
        times = row["seconds"]
        fastest = min((seconds for engine, seconds in times.items() if engine != "sampan"), default=None)
        for slot, engine in enumerate(engines):
            middle = place + (slot - (len(engines) - 1) / 2) * _BAR
            if engine not in times:
                axes.text(0.02, middle, "no correct result", va="center", size=5.5, color="#777777")
            elif fastest:
                bar = axes.barh(middle, fastest / times[engine], _BAR, color=_COLOURS[engine])
                if engine == "sampan":
                    axes.bar_label(bar, [f"{speedup(row):.2f}×"], padding=3, color=_COLOURS[engine])
    axes.set_yticks(range(len(rows)), [row["case"] for row in rows])
    axes.axvline(1, color="#555555", linewidth=0.6, linestyle=":")
    axes.set_xlabel("Speed in float32; the fastest correct peer is 1")
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.margins(x=0.15)
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
