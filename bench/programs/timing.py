"""Times files of row programs against a copy, through `norm-collect --bench`.

A file's name is NAME-SHAPE.mlir or NAME-SHAPE.exact.mlir, with the shape of its first tensor.
"""

import argparse
import csv
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
UNTUNED, TUNED = "untuned", "tuned"

Trial = tuple[Path, str]  # A file, and UNTUNED, TUNED or a schedule to pin.


@dataclass
class Timing:
    us: float
    copy_us: float
    bytes: int
    compile_ms: float
    kernels: int
    registers: int
    spill_bytes: int
    schedule: str

    @property
    def ratio(self) -> float:
        return self.us / self.copy_us

    def describe(self) -> str:
        spills = f", SPILLS {self.spill_bytes} B" if self.spill_bytes else ""
        return f"{self.schedule} [{self.kernels} x, {self.registers} registers{spills}]"


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("patterns", nargs="*", metavar="PATTERN", help="only the cases whose names match one")
    add("--write", type=Path, metavar="FOLDER", help="write the programs there, and time nothing")
    add("--tune", type=int, metavar="MS", help="also time the winner of a search of this long")
    add(
        "--schedule",
        action="append",
        default=[],
        metavar="[PATTERN:]TEXT",
        help="also time this pinned schedule, for the cases that match; may be repeated",
    )
    add("--jobs", type=int, metavar="N", help="compiles at once; 1 gives true compile times")
    add("--seconds", type=int, metavar="N", help="time nothing more after this long")
    add("--model", metavar="FILE|none", help="the model that chooses schedules")


def is_wanted(name: str, options: argparse.Namespace) -> bool:
    return any(re.search(pattern, name) for pattern in options.patterns or [""])


def name_of(path: Path) -> str:
    return path.name.split(".")[0]


def pins_of(path: Path, options: argparse.Namespace) -> list[str]:
    pins = (text.rpartition(":") for text in options.schedule)
    return [schedule for pattern, _, schedule in pins if re.search(pattern, name_of(path))]


def trials_of(path: Path, options: argparse.Namespace) -> list[Trial]:
    return [
        (path, how) for how in [UNTUNED, *pins_of(path, options), *[TUNED] * bool(options.tune)]
    ]


def collect(trials: list[Trial], options: argparse.Namespace) -> tuple[list[list[str]], int]:
    """The rows of the trials that were reached, and the exit status."""
    command = ["norm-collect", "-", "--bench"]
    flags = {"tune-ms": options.tune, "jobs": options.jobs, "seconds": options.seconds}
    for flag, value in (flags | {"model": options.model}).items():
        command += [f"--{flag}={value}"] if value else []
    lines = "".join(f"{path} {name_of(path).rpartition('-')[2]} {how}\n" for path, how in trials)
    folders = os.pathsep.join([os.environ["PATH"], str(ROOT / "bin"), str(ROOT / "build/bin")])
    environment = os.environ | {"PATH": folders}
    run = subprocess.run(command, input=lines, stdout=subprocess.PIPE, text=True, env=environment)
    return list(csv.reader(run.stdout.splitlines(), delimiter="\t"))[1:], run.returncode


def parse(row: list[str]) -> Timing:
    us, copy_us, size, compile_ms, kernels, registers, spills = map(float, row[3:-1])
    return Timing(
        us, copy_us, int(size), compile_ms, int(kernels), int(registers), int(spills), row[-1]
    )


def measure_through_faults(trials: list[Trial], options: argparse.Namespace) -> dict[Trial, Timing]:
    """A fault on the device or a crash ends norm-collect, so the rest takes a new process."""
    rows, status = collect(trials, options)
    reached = zip(trials, rows, strict=False)
    timings = {trial: parse(row) for trial, row in reached if row[-1] != "failed"}
    rest = trials[len(rows) :]
    if status and rows and rest:
        return timings | measure_through_faults(rest, options)
    if status < 0 and len(rest) > 1:
        for half in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
            timings |= measure_through_faults(half, options)
    elif status < 0 and rest:
        print(f"signal {-status} ended norm-collect at {rest[0][0]} {rest[0][1]}", file=sys.stderr)
    return timings


def measure(trials: list[Trial], options: argparse.Namespace) -> dict[Trial, Timing]:
    """A trial that fails is left out, and standard error says why."""
    # Searches come last, so that a limit on the time cuts only them short.
    ordered = sorted(dict.fromkeys(trials), key=lambda trial: trial[1] == TUNED)
    return measure_through_faults(ordered, options) or sys.exit("no case was timed")


def print_table(rows: list[list[str]]) -> None:
    """The first and the last column are text, and the others numbers."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *numbers, last in rows:
        cells = (number.rjust(width) for number, width in zip(numbers, widths[1:], strict=False))
        print("  ".join([first.ljust(widths[0]), *cells, last]).rstrip())
