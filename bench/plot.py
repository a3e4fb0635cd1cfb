"""Draws each figure against its target. It runs in an environment of its own: `plot.py PICTURE <ROWS.json`."""

import json
import sys

import matplotlib
from matplotlib.figure import Figure

# A figure beyond these is drawn at the edge, as an arrowhead.
LEAST, MOST = 0.05, 50
MET, MISSED = "#1f6fb2", "#d1600f"


def within(margin: float) -> float:
    return min(max(margin, LEAST), MOST)


rows = json.load(sys.stdin)
# Text stays text, and the same rows give the same file.
matplotlib.rcParams["svg.fonttype"] = "none"
matplotlib.rcParams["svg.hashsalt"] = "sandgate"
matplotlib.rcParams["font.size"] = 9
figure = Figure(figsize=(12.5, 0.26 * len(rows) + 0.9), layout="constrained")
axes = figure.subplots()
for place, row in enumerate(rows):
    colour, margin = MET if row["is_met"] else MISSED, row["margin"]
    marker = ">" if margin > MOST else "<" if margin < LEAST else "o"
    axes.hlines(place, within(min(row["rounds"])), within(max(row["rounds"])), colour, linewidth=2, alpha=0.5)
    axes.plot(within(margin), place, marker, color=colour)
    axes.text(1.02, place, row["note"], color=colour, va="center", transform=axes.get_yaxis_transform())
axes.axvline(1, color="black", linewidth=1)
axes.set(xscale="log", xlim=(LEAST / 1.2, MOST * 1.2), ylim=(len(rows) - 0.5, -0.5))
axes.set_xlabel("Times better than the target; a line spans the rounds")
axes.set_xticks([0.1, 0.3, 1, 3, 10, 30], ["0.1", "0.3", "target", "3", "10", "30"])
axes.set_yticks(range(len(rows)), [row["label"] for row in rows])
axes.tick_params(which="both", length=0)
axes.grid(color="#e6e6e6")
axes.spines[:].set_visible(False)
figure.savefig(sys.argv[1], metadata={"Date": None})
