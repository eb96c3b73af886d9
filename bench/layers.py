#!/usr/bin/env python3
"""Times layers of real models on the GPU, as ratios to a copy of their inputs and results."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean, median

from programs import builder, models, timing
from programs.timing import TUNED, UNTUNED, Timing, Trial

TARGETS = {case.name: case.target for case in models.all_cases()}
MOST_OVER_TUNED = 1.2


def write_programs(folder: Path, options: argparse.Namespace) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for case in models.all_cases():
        if timing.is_wanted(case.name, options):
            paths.append(folder / f"{case.name}.mlir")
            paths[-1].write_text(builder.write(case.layer, case.inputs))
            exact_twin(paths[-1]).write_text(builder.write(case.layer, case.inputs, afn=False))
    return paths


def find_programs(folder: Path, options: argparse.Namespace) -> list[Path]:
    paths = (path for path in sorted(folder.glob("*.mlir")) if ".exact" not in path.suffixes)
    return [path for path in paths if timing.is_wanted(timing.name_of(path), options)]


def exact_twin(path: Path) -> Path:
    return path.with_suffix(".exact.mlir")


def ratios_of(path: Path, timings: dict[Trial, Timing]) -> dict[str, float]:
    columns = {"exact": (exact_twin(path), UNTUNED), "afn": (path, UNTUNED), TUNED: (path, TUNED)}
    ratios = {name: timings[trial].ratio for name, trial in columns.items() if trial in timings}
    name = timing.name_of(path)
    return ratios | ({"target": TARGETS[name]} if name in TARGETS else {})


def print_cases(paths: list[Path], timings: dict[Trial, Timing], columns: list[str]) -> None:
    rows = [["case", "MB", "copy us", *columns, "compile ms", "schedule"]]
    for path in paths:
        ratios, untuned = ratios_of(path, timings), timings.get((path, UNTUNED))
        cells = [f"{ratios[column]:.3f}" if column in ratios else "-" for column in columns]
        if untuned:
            cells = [f"{untuned.bytes / 1e6:.0f}", f"{untuned.copy_us:.2f}", *cells]
            cells += [f"{untuned.compile_ms:.0f}", untuned.describe()]
        rows.append([timing.name_of(path), *(cells if untuned else ["", "", *cells, "", "failed"])])
        for (other, how), result in timings.items():
            if other == path and how != UNTUNED:
                own = TUNED if how == TUNED else "afn"
                cells = [f"{result.ratio:.3f}" if column == own else "" for column in columns]
                label = "  tuned" if how == TUNED else "  pinned"
                rows.append([label, "", "", *cells, f"{result.compile_ms:.0f}", result.describe()])
    timing.print_table(rows)


def print_summary(paths: list[Path], timings: dict[Trial, Timing], columns: list[str]) -> None:
    cases = [ratios_of(path, timings) for path in paths]
    for column in columns:
        if ratios := [case[column] for case in cases if column in case]:
            mean = f"geometric mean {geometric_mean(ratios):.3f}, worst {max(ratios):.2f}"
            print(f"{column}: {mean}, over {len(ratios)} of {len(cases)} cases")
    for slow, fast, factor in [(TUNED, "target", 1), ("afn", TUNED, MOST_OVER_TUNED)]:
        if pairs := [case[slow] / case[fast] for case in cases if {slow, fast} <= case.keys()]:
            print(f"{slow} over {factor} x {fast}: {sum(ratio > factor for ratio in pairs)} cases")
    if times := [timings[path, UNTUNED].compile_ms for path in paths if (path, UNTUNED) in timings]:
        print(f"compile: median {median(times):.0f} ms, longest {max(times):.0f} ms")


def report(paths: list[Path], options: argparse.Namespace) -> bool:
    """Whether every case was timed untuned. A pin need not fit every case."""
    trials = [trial for path in paths for trial in timing.trials_of(path, options)]
    twins = [exact_twin(path) for path in paths if options.exact and exact_twin(path).exists()]
    timings = timing.measure(trials + [(twin, UNTUNED) for twin in twins], options)
    columns = [*["exact"] * bool(twins), "afn", *[TUNED] * bool(options.tune), "target"]
    print_cases(paths, timings, columns)
    print()
    print_summary(paths, timings, columns)
    return all((path, UNTUNED) in timings for path in paths + twins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    timing.add_options(parser)
    parser.add_argument("--folder", type=Path, help="time its NAME-SHAPE.mlir files instead")
    parser.add_argument("--exact", action="store_true", help="also time each without `afn`")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.folder:
            paths = find_programs(options.folder, options)
        else:
            paths = write_programs(options.write or Path(scratch), options)
        if not options.write and not report(paths, options):
            sys.exit("some cases were not timed")


if __name__ == "__main__":
    main()
