#!/usr/bin/env python3
"""Plots the bandwidth of sweeps from `norm-run --bench --csv`, beside the copy's, as SVG.

With several functions or schedules for a shape, each gets a line.
"""

import argparse
import csv
import fileinput
import math
import sys
from collections import Counter, defaultdict
from html import escape
from pathlib import Path

Row = dict[str, str]
Line = list[tuple[int, float]]

WIDTH, HEIGHT = 800, 480
LEFT, RIGHT, TOP, BOTTOM = 70, 770, 30, 420
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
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


def round_step(span: float) -> float:
    """A round number that divides `span` into at most eight steps."""
    unit = 10.0 ** math.floor(math.log10(span / 8))
    return next(unit * factor for factor in (1, 2, 5, 10) if span <= 8 * unit * factor)


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def draw(label: str, lines: dict[str, Line]) -> str:
    sizes = sorted({size for line in lines.values() for size, _ in line})
    fastest = max(1.0, *(rate for line in lines.values() for _, rate in line))
    step = round_step(fastest)
    steps = math.ceil(fastest / step)

    def x_of(size: int) -> float:
        return LEFT + (RIGHT - LEFT) * (size - sizes[0]) / max(sizes[-1] - sizes[0], 1)

    def y_of(rate: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * rate / (steps * step)

    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts += [text((LEFT + RIGHT) / 2, HEIGHT - 15, label), text(LEFT, TOP - 14, "GB/s", "end")]
    for rate in (step * index for index in range(steps + 1)):
        parts.append(f'<path d="M{LEFT} {y_of(rate):.1f}H{RIGHT}" stroke="#ddd"/>')
        parts.append(text(LEFT - 8, y_of(rate) + 4, f"{rate:g}", "end"))
    parts += [text(x_of(size), BOTTOM + 20, str(size)) for size in sizes[:: len(sizes) // 10 + 1]]
    for index, (name, line) in enumerate(sorted(lines.items(), key=lambda item: item[0] == COPY)):
        colour = "#777" if name == COPY else COLOURS[index % len(COLOURS)]
        dashes = ' stroke-dasharray="6 4"' if name == COPY else ""
        places = [(x_of(size), y_of(rate)) for size, rate in sorted(line)]
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}"{dashes}/>')
        parts += [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5" fill="{colour}"/>' for x, y in places]
        parts.append(text(RIGHT, BOTTOM - 18 * (len(lines) - index), name, "end", colour))
    frame = f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", nargs="*", help="by default, standard input")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the SVG file")
    options = parser.parse_args()
    try:
        options.output.write_text(draw(*make_lines(read_rows(options.csv))))
    except (OSError, ValueError, KeyError) as error:
        sys.exit(f"plot.py: {error}")


if __name__ == "__main__":
    main()
