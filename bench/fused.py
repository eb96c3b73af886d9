#!/usr/bin/env python3
"""Times the examples that use indices or quantize, beside a copy, torch.compile and Liger.

The copy moves the bytes that must move: of a table, only the rows that are gathered or scattered.
No result is checked here; the execution tests do that at these sizes.
"""

import argparse
import functools
import math
import multiprocessing
import os
import re
import statistics
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

import norm_torch
from peers import indexed, quantized, timing
from peers.example import Case

EXAMPLES = Path(__file__).parents[1] / "examples"
CASES = indexed.CASES | quantized.CASES
ROTATED_BYTES = 256e6
COPY_BLOCKS = (512, 1024, 4096)


def forms_of(case: Case, pins: list[str], peers: bool) -> dict[str, Callable[..., Any]]:
    source = (EXAMPLES / f"{case.example}.mlir").read_text()
    forms: dict[str, Callable[..., Any]] = {"norm": norm_torch.compile(source)}
    for pattern, schedule in (pin.split(":") for pin in pins):
        if re.search(pattern, case.name):
            forms[schedule] = norm_torch.compile(source, schedule=schedule)
    if peers:
        torch._dynamo.reset()
        forms["torch.compile"] = torch.compile(case.formula, dynamic=False)
    return forms


def prepare(name: str, pins: list[str], peers: bool) -> list[str]:
    """Fills the caches on disk, and gives the pins that do not fit."""
    case, misfits = CASES[name], []
    for label, form in forms_of(case, pins, peers).items():
        try:
            form(*case.make())
        except norm_torch.NormError:
            misfits.append(label)
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    return misfits


def copy(block: int, source: torch.Tensor, destination: torch.Tensor) -> None:
    from peers.copy_kernel import copy as kernel

    kernel[(math.ceil(len(source) / block),)](source, destination, len(source), block)


def kernel_times(form: Callable[..., Any], inputs: list[torch.Tensor]) -> list[float]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        form(*inputs)
        torch.cuda.synchronize()
    return [event.device_time for event in profile.events() if event.device_time]


def measure(case: Case, forms: dict[str, Callable[..., Any]]) -> str:
    count = min(max(math.ceil(ROTATED_BYTES / case.bytes), 2), 16)
    sets = [case.make() for _ in range(count)]
    words = max(case.bytes // 8, 1)
    pairs = [[torch.randn(words, device="cuda") for _ in "io"] for _ in range(count)]
    entries: list[timing.Entry] = [(form, sets) for form in forms.values()]
    entries += [(functools.partial(copy, block), pairs) for block in COPY_BLOCKS]
    for form, inputs in entries:
        form(*inputs[0])
    rounds = timing.in_turns(entries, timing.Graphs().time, 3, 3 if case.bytes > 64e6 else 15)
    times = [statistics.median(each) for each in rounds]
    floor = min(times[len(forms) :])
    line = f"{case.name}: copy {floor:.2f} us"
    for (label, form), time in zip(forms.items(), times, strict=False):
        line += f" | {label} {time:.2f} us {time / floor:.2f}"
        if label in ("norm", "torch.compile"):
            line += f" ({len(kernel_times(form, sets[0]))} kernels)"
    if case.liger and "torch.compile" in forms:
        # It waits for the GPU, so it cannot be captured. Only its longest kernel counts.
        time = statistics.median(max(kernel_times(case.liger, sets[0])) for _ in range(3))
        line += f" | Liger {time:.2f} us {time / floor:.2f}"
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the cases")
    parser.add_argument("--schedule", action="append", default=[], metavar="PATTERN:TEXT")
    parser.add_argument("--alone", action="store_true", help="time no peer")
    options = parser.parse_args()
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    names = [name for name in CASES if re.search(options.pattern, name)]
    work = functools.partial(prepare, pins=options.schedule, peers=not options.alone)
    jobs = min(len(os.sched_getaffinity(0)), 12)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        misfits = list(pool.map(work, names))
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    for name, unfit in zip(names, misfits, strict=True):
        forms = forms_of(CASES[name], options.schedule, not options.alone)
        fitting = {label: form for label, form in forms.items() if label not in unfit}
        print(measure(CASES[name], fitting), flush=True)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
