#!/usr/bin/env python3
"""Plots the bandwidth of sweeps from `norm-run --bench --csv`, beside the copy's, with matplotlib.

With several functions or schedules for a shape, each gets a line.
"""

import argparse
import csv
import fileinput
import sys
from collections import Counter, defaultdict
from pathlib import Path

from matplotlib.figure import Figure

Row = dict[str, str]
Line = list[tuple[int, float]]

COPY = "copy"


def read_rows(paths: list[str]) -> list[Row]:
    with fileinput.input(paths) as lines:
        rows = [row for row in csv.DictReader(lines) if row.get("us") not in (None, "", "us")]
    if not rows:
        sys.exit("plot.py: no timed rows; give it the output of norm-run --bench --csv")
    return rows


def sizes_of(row: Row) -> list[int]:
    return [int(size) for size in row["shape"].split("x")]


def make_lines(rows: list[Row]) -> tuple[str, dict[str, Line]]:
    """The x axis is the last dimension that varies; any other that does names a line."""
    columns = list(zip(*map(sizes_of, rows), strict=True))
    varying = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    axis = varying[-1] if varying else len(columns) - 1
    lines: dict[str, Line] = defaultdict(list)
    repeats: Counter[tuple[str, int]] = Counter()
    for row in rows:
        sizes = sizes_of(row)
        shape = "x".join("N" if index == axis else str(size) for index, size in enumerate(sizes))
        name = f"{row['function']} {shape}"
        repeats[name, sizes[axis]] += 1
        if repeats[name, sizes[axis]] > 1:
            name += f", run {repeats[name, sizes[axis]]}"
        lines[name].append((sizes[axis], float(row["gb_per_s"])))
        if name == next(iter(lines)):
            lines[COPY].append((sizes[axis], float(row["gb_per_s"]) * float(row["ratio"])))
    return "N (columns)" if axis == len(columns) - 1 else "N (rows)", lines


def draw(label: str, lines: dict[str, Line]) -> Figure:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    for name, line in sorted(lines.items(), key=lambda item: item[0] == COPY):
        style = {"color": "gray", "linestyle": "--"} if name == COPY else {}
        axes.plot(*zip(*sorted(line), strict=True), marker=".", label=name, **style)
    axes.set(xlabel=label, ylabel="GB/s", ylim=(0, None))
    axes.grid(axis="y")
    axes.legend()
    return figure


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="*", help="by default, standard input")
    parser.add_argument("-o", "--output", type=Path, required=True, help="such as plot.svg")
    options = parser.parse_args(argv)
    try:
        draw(*make_lines(read_rows(options.csv))).savefig(options.output)
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"plot.py: {error}")


if __name__ == "__main__":
    main()
