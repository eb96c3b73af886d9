#!/usr/bin/env python3
"""Times random programs and layouts on the GPU, and lists them from the worst down.

A program's limit is the time of a copy of its inputs and results, with one more read for each
reduction that the data depends on, if its set cannot stay on the chip. The `cluster` column is
more lenient: there a set stays only if one cluster can hold it.

In a program, a star marks a reduced axis, and the letters give the order in memory of each
full-size input and of the result. `w` has the axes along which the weights vary.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

from programs import drawn, timing
from programs.timing import UNTUNED, Timing, Trial

# The local memory of an H100 or H200: of all its processors, and of its largest cluster.
CAPACITIES = {"limit": 132 * 227 * 1024, "cluster": 16 * 227 * 1024}
GOOD, CLIFF = 1.5, 3


def write_programs(folder: Path, options: argparse.Namespace) -> dict[Path, drawn.Drawn]:
    folder.mkdir(parents=True, exist_ok=True)
    programs = {}
    for index in range(options.count):
        program = drawn.draw(options.seed, index, *(size * 1e6 for size in options.megabytes))
        shape = "x".join(map(str, program.inputs()[0].shape))
        name = f"{index:03}_{program.form}{'_backward' * program.is_backward}-{shape}"
        if timing.is_wanted(name, options):
            path = folder / f"{name}.mlir"
            path.write_text(f"// {program.describe()}\n{program.write()}")
            programs[path] = program
    return programs


def over_limit(program: drawn.Drawn, result: Timing, capacity: int) -> float:
    return result.ratio / (1 + program.reread_bytes(capacity) / result.bytes)


def print_cases(programs: dict[Path, drawn.Drawn], timings: dict[Trial, Timing]) -> None:
    def badness(path: Path) -> float:
        result = timings.get((path, UNTUNED))
        return over_limit(programs[path], result, CAPACITIES["limit"]) if result else float("inf")

    rows = [["program", "MB", "us", "copy", *CAPACITIES, "schedule"]]
    for path in sorted(programs, key=badness, reverse=True):
        title = f"{timing.name_of(path).rpartition('-')[0]} {programs[path].describe()}"
        if (path, UNTUNED) not in timings:
            rows.append([title, *["-"] * (len(rows[0]) - 2), "failed"])
        for (other, how), result in timings.items():
            if other == path:
                limits = [over_limit(programs[path], result, size) for size in CAPACITIES.values()]
                cells = [f"{result.bytes / 1e6:.0f}", f"{result.us:.0f}"]
                cells += [f"{ratio:.2f}" for ratio in (result.ratio, *limits)]
                label = title if how == UNTUNED else "  pinned" if "=" in how else "  tuned"
                rows.append([label, *cells, result.describe()])
    timing.print_table(rows)


def print_summary(programs: dict[Path, drawn.Drawn], timings: dict[Trial, Timing]) -> None:
    """A program that was not timed counts as a cliff."""
    timed = [(programs[path], result) for (path, how), result in timings.items() if how == UNTUNED]
    for name, capacity in CAPACITIES.items():
        ratios = [over_limit(program, result, capacity) for program, result in timed]
        good = sum(ratio <= GOOD for ratio in ratios) / len(programs)
        cliffs = len(programs) - sum(ratio <= CLIFF for ratio in ratios)
        print(
            f"{name}: {good:.1%} of {len(programs)} within {GOOD}, {cliffs} beyond {CLIFF}; "
            f"geometric mean {geometric_mean(ratios):.3f}, worst {max(ratios):.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    timing.add_options(parser)
    parser.add_argument("--count", type=int, default=300, help="of programs (default: 300)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--megabytes",
        type=float,
        nargs=2,
        default=[30, 300],
        metavar=("LEAST", "MOST"),
        help="that a program moves (default: 30 300)",
    )
    options = parser.parse_args()
    if not 0.001 <= options.megabytes[0] <= options.megabytes[1] / 2:
        parser.error("--megabytes takes at least 0.001, and then at least twice as much")
    with tempfile.TemporaryDirectory() as scratch:
        programs = write_programs(options.write or Path(scratch), options)
        if options.write:
            return
        trials = [trial for path in programs for trial in timing.trials_of(path, options)]
        timings = timing.measure(trials, options)
    print_cases(programs, timings)
    print()
    print_summary(programs, timings)
    if any((path, UNTUNED) not in timings for path in programs):
        sys.exit("some programs were not timed")


if __name__ == "__main__":
    main()
