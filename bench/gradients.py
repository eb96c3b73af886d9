#!/usr/bin/env python3
"""Compares backward programs that norm derives with ones that were written out.

It prints what each compiles to for sm_90, which needs no GPU. With --time it also times them.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from programs import builder, models, timing
from programs.timing import ROOT, TUNED, UNTUNED, Timing, Trial

MOST_OVER_WRITTEN = 1.03
SHAPES = ["16384x4096", "65536x768"]
# A forward example, its written backward, and the inputs whose gradients that gives.
EXAMPLES = [
    (f"{prefix}{name}", f"{name}_backward", inputs)
    for name, inputs in [
        ("rms_norm", "x,w"),
        ("layer_norm", "x,w,b"),
        ("softmax", "x"),
        ("add_rms_norm", "x,w"),
    ]
    for prefix in ["", "written_"]
]


@dataclass
class Pair:
    name: str  # It ends in the first input's shape.
    forward: str
    inputs: str
    written: str
    written_shape: str
    target: float | None = None


def example(name: str) -> str:
    return (ROOT / "examples" / f"{name}.mlir").read_text()


def all_pairs() -> Iterator[Pair]:
    for forward, written, inputs in EXAMPLES:
        for shape in SHAPES:
            yield Pair(f"{forward}-{shape}", example(forward), inputs, example(written), shape)
    forwards = {(case.name.split("-")[0], *case.inputs): case for case in models.all_cases()}
    for case in models.all_cases():
        name, shape = case.name.split("-")
        if name.endswith("_backward"):
            forward_case = forwards[(name.removesuffix("_backward"), *case.inputs[1:])]
            written = builder.write(case.layer, case.inputs)
            count = written.splitlines()[0].rpartition("->")[2].count("tensor")
            inputs = ",".join(f"arg{index}" for index in range(count))
            text = builder.write(forward_case.layer, forward_case.inputs)
            yield Pair(forward_case.name, text, inputs, written, shape, case.target)


def norm_opt(text: str, *flags: str) -> str:
    folders = os.pathsep.join([os.environ["PATH"], str(ROOT / "bin"), str(ROOT / "build/bin")])
    command, environment = ["norm-opt", "-", *flags], os.environ | {"PATH": folders}
    return subprocess.check_output(command, input=text, text=True, env=environment)


def derive(pair: Pair) -> str:
    both = norm_opt(pair.forward, "--backward", "--wrt", pair.inputs)
    return norm_opt(both, "--function", re.findall(r"@(\w+_backward)\(", both)[0])


def write_pair(folder: Path, pair: Pair) -> tuple[Path, Path]:
    name = pair.name.split("-")[0]
    derived = folder / f"derived_{pair.name}.mlir"
    written = folder / f"by_hand_{name}-{pair.written_shape}.mlir"
    derived.write_text(derive(pair))
    written.write_text(pair.written)
    return derived, written


def describe(path: Path) -> list[str]:
    """The counts of COUNTED. Loads are those of tensors as large as the first argument's slices."""
    text, shape = path.read_text(), ["--shape", timing.name_of(path).rpartition("-")[2]]
    graph = norm_opt(text, *shape, "--emit=graph")
    work = re.findall(r"^  (merged )?work, in (\d+) pass\w* and about (\d+) instr", graph, re.M)
    parts = [(int(passes), int(cost)) for merged, passes, cost in work if not merged]
    loads = re.findall(r"%\d+: \w+\[([^\]]*)\] = \w+\[", graph.partition("\npart 0")[0])
    widest = max(axes.count("i") for axes in loads)
    kernels = re.findall(r"^kernel .*", norm_opt(text, *shape, "--explain"), re.M)
    registers = [int(count) for count in re.findall(r"(\d+) registers", "".join(kernels))]
    counts = [
        len(kernels),
        sum(passes for passes, _ in parts),
        sum(axes.count("i") == widest for axes in loads),
        sum(cost for _, cost in parts),
        max(registers, default=0),
    ]
    return [str(count) for count in counts]


COUNTED = ["kernels", "passes", "full loads", "instructions", "registers"]


def print_counts(pairs: list[Pair], paths: list[tuple[Path, Path]]) -> None:
    rows = [["derived / written", *COUNTED, ""]]
    for pair, (derived, written) in zip(pairs, paths, strict=True):
        cells = map(" / ".join, zip(describe(derived), describe(written), strict=True))
        rows.append([pair.name, *cells, ""])
    timing.print_table(rows)


def print_times(
    pairs: list[Pair], paths: list[tuple[Path, Path]], timings: dict[Trial, Timing], how: str
) -> None:
    """Both take the written program's copy: a derived one has arguments that it never reads."""
    rows = [[how, "derived us", "written us", "derived / written", "to a copy", "target", ""]]
    ratios, missed = [], 0
    for pair, (derived, written) in zip(pairs, paths, strict=True):
        ours, theirs = timings.get((derived, how)), timings.get((written, how))
        if not ours or not theirs:
            rows.append([pair.name, *["-"] * 5, "not timed"])
            continue
        ratios.append(ours.us / theirs.us)
        numbers = [ours.us, theirs.us, ratios[-1], ours.us / theirs.copy_us]
        missed += bool(pair.target and numbers[-1] > pair.target)
        target = f"{pair.target:.2f}" if pair.target else "-"
        rows.append([pair.name, *(f"{number:.3f}" for number in numbers), target, ours.describe()])
    print()
    timing.print_table(rows)
    if ratios:
        slower = sum(ratio > MOST_OVER_WRITTEN for ratio in ratios)
        print(
            f"geometric mean {geometric_mean(ratios):.3f}; {slower} of {len(ratios)} over "
            f"{MOST_OVER_WRITTEN} x written; {missed} over their target"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    timing.add_options(parser)
    parser.add_argument("--time", action="store_true", help="time them on the GPU instead")
    options = parser.parse_args()
    pairs = [pair for pair in all_pairs() if timing.is_wanted(pair.name, options)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.write or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        paths = [write_pair(folder, pair) for pair in pairs]
        if options.write:
            return
        if not options.time:
            print_counts(pairs, paths)
            return
        trials = [t for both in paths for path in both for t in timing.trials_of(path, options)]
        timings = timing.measure(trials, options)
        for how in [UNTUNED, *[TUNED] * bool(options.tune)]:
            print_times(pairs, paths, timings, how)
        if any(trial not in timings for trial in trials if trial[1] == UNTUNED):
            sys.exit("some cases were not timed")


if __name__ == "__main__":
    main()
