#!/usr/bin/env python3
"""Checks and times norm, a plain copy and the peers on the suite, and writes a table and plots.

Worker processes first compile everything in parallel. Then, one at a time, each contestant is
checked and timed. Last, norm is tuned, starting with the cases where it is furthest behind.
"""

import argparse
import contextlib
import importlib.util
import math
import multiprocessing
import os
import re
import sys
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from peers import worker
from peers.cases import Case, append_result, read_results, read_suite
from peers.forms import PROGRAMS
from peers.report import PEERS, Report


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("pattern", nargs="?", default="", help='a regular expression for "program shape"')
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="give none to time only norm")
    add("--tune", type=float, default=4, metavar="SECONDS", help="for each case; 0 does not tune")
    add("--output", type=Path, default="build/comparison", help="a folder")
    add("--cases", type=Path, default=Path(__file__).with_name("cases.txt"), help="its [suite]")
    add("--workers", type=int, default=min(len(os.sched_getaffinity(0)), 16), help="processes")
    add("--compile-limit", type=float, default=math.inf, help="seconds after which none starts")
    add("--limit", type=float, default=math.inf, help="seconds after which nothing starts")
    add("--report", action="store_true", help="only redo the table and plots from results.csv")
    add("--device", choices=["cuda", "cpu"], default="cuda", help="cpu is only a test of this tool")
    options = parser.parse_args(argv)
    if "liger" in options.peers and not (
        options.report or importlib.util.find_spec("liger_kernel")
    ):
        parser.error("Liger is missing: pip install liger-kernel, or leave it out of --peers")
    options.suite = [c for c in read_suite(options.cases) if re.search(options.pattern, str(c))]
    if not options.suite:
        parser.error(f"no case matches {options.pattern!r}")
    return options


class Comparison:
    def __init__(self, options: argparse.Namespace, workers: list[ProcessPoolExecutor]) -> None:
        self.options, self.workers = options, workers
        self.began = time.monotonic()
        self.path = options.output / "results.csv"
        self.owners: dict[tuple[Case, str], ProcessPoolExecutor] = {}
        # In this order, a time limit costs the slowest to compile first.
        order = ("norm", "eager", "liger", "compile", "max-autotune")
        self.names = [name for name in order if name == "norm" or name in options.peers]

    def elapsed(self) -> float:
        return time.monotonic() - self.began

    def record(self, case: Case, name: str, result: float | str) -> None:
        append_result(self.path, case, name, result)
        text = result if isinstance(result, str) else f"{result:.2f} µs"
        print(f"[{self.elapsed():4.0f} s] {case}, {name}: {text}", file=sys.stderr, flush=True)

    def compile_all(self) -> None:
        limit = min(self.options.compile_limit, self.options.limit)
        tasks = deque(
            (case, name)
            for name in self.names
            for case in self.options.suite
            if name != "liger" or PROGRAMS[case.program].liger
        )

        def drive(process: ProcessPoolExecutor) -> None:
            while self.elapsed() < limit:
                try:
                    task = tasks.popleft()
                except IndexError:
                    return
                if failure := process.submit(worker.prepare, *task).result():
                    self.record(*task, failure)
                else:
                    self.owners[task] = process

        with ThreadPoolExecutor(len(self.workers)) as threads:
            list(threads.map(drive, self.workers))
        for task in tasks:
            self.record(*task, "not measured: the time limit was reached")

    def measure_all(self) -> None:
        for case in self.options.suite:
            if self.elapsed() > self.options.limit:
                return
            self.record(case, "copy", self.workers[0].submit(worker.measure_copy, case).result())
            for name in self.names:
                if process := self.owners.get((case, name)):
                    self.record(case, name, process.submit(worker.measure, case, name).result())

    def tune_all(self) -> None:
        report = Report(self.options.suite, read_results(self.path))
        ours, best = report.ratios("norm"), report.ratios("best peer")
        for case in sorted(ours, key=lambda case: best.get(case, 1) / ours[case]):
            if self.elapsed() > self.options.limit:
                return
            tuning = self.workers[0].submit(worker.measure_tuned, case, self.options.tune)
            self.record(case, "norm-tuned", tuning.result())


def run(options: argparse.Namespace) -> None:
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "results.csv").unlink(missing_ok=True)
    context = multiprocessing.get_context("spawn")
    arguments = (options.device, context.RLock())
    with contextlib.ExitStack() as stack:
        workers = [
            stack.enter_context(ProcessPoolExecutor(1, context, worker.start, arguments))
            for _ in range(options.workers)
        ]
        comparison = Comparison(options, workers)
        comparison.compile_all()
        print(workers[0].submit(worker.describe_machine).result(), end="\n\n", flush=True)
        comparison.measure_all()
        if options.tune:
            comparison.tune_all()


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_arguments(argv)
    if not options.report:
        run(options)
    results = read_results(options.output / "results.csv")
    report = Report(options.suite, results)
    (options.output / "table.md").write_text(report.table())
    print(report.table())
    if report.columns:
        report.plot(options.output)
    ours = [result for (_, name), result in results.items() if name not in PEERS]
    return int(not report.columns or any(isinstance(result, str) for result in ours))


if __name__ == "__main__":
    sys.exit(main())
