#!/usr/bin/env python3
"""Times five models under torch.compile, with Inductor and with the back end "norm".

Each model and back end has a process of its own, with empty caches. A batch of them compile at
once, and then take turns to be timed.
"""

import argparse
import collections
import concurrent.futures
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from architectures import WORKLOADS, Workload

BACKENDS = ("inductor", "norm")
# Kernels of products, attention and convolutions. A generated kernel may have such words too.
LIBRARY = re.compile(
    r"(?!triton_(poi|per|red|spl)|norm_).*(gemm|gemv|nvjet|cutlass|xmma|cublas|splitk|flash|fmha|sdpa|attention|cudnn|conv|[wd]grad|triton_tem)",
    re.IGNORECASE,
)
COLUMNS = {
    "outside": "outside products, ms",
    "step": "step, ms",
    "memory": "peak memory, MiB",
    "compile": "cold compile, s",
}
Figures = dict[str, Any]


def synchronize() -> None:
    if torch.cuda.is_available():
        torch.cuda.synchronize()


def build(name: str, options: argparse.Namespace) -> Workload:
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model, inputs, trains = WORKLOADS[name](options.tiny, options.layers)
    inputs = tuple(x.bfloat16() if x.is_floating_point() else x for x in inputs)
    return Workload(model.bfloat16(), inputs, trains)


def make_step(workload: Workload, run: Callable[..., Tensor]) -> Callable[[], Tensor]:
    """A training step is the forward and the backward pass, without an optimizer."""

    def step() -> Tensor:
        if not workload.trains:
            with torch.no_grad():
                return run(*workload.inputs)
        workload.model.zero_grad()
        loss = run(*workload.inputs)
        loss.backward()
        return loss.detach()

    return step


def fingerprint(workload: Workload, result: Tensor) -> list[Tensor]:
    """The result, and the start of each gradient."""
    grads = [p.grad.flatten()[:65536] for p in workload.model.parameters() if p.grad is not None]
    return [tensor.to("cpu", torch.float32, copy=True) for tensor in (result, *grads)]


def distance(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    pairs = [(actual[0], expected[0])]
    pairs += [(torch.cat(list(actual[1:])), torch.cat(list(expected[1:])))] if actual[1:] else []
    return torch.stack([(a - b).norm() / b.norm() for a, b in pairs]).max().item()


def time_steps(step: Callable[[], Tensor], count: int) -> float:
    synchronize()
    start = time.perf_counter()
    for _ in range(count):
        step()
    synchronize()
    return (time.perf_counter() - start) / count * 1e3


def profile(step: Callable[[], Tensor], count: int) -> dict[str, tuple[float, float]]:
    """The milliseconds and the launches of each kernel in one step.

    A kernel that starts before the one ahead of it has ended counts from that end.
    """
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        time_steps(step, count)
    events = [e for e in profiler.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    times, end = collections.defaultdict(list), 0.0
    for event in sorted(events, key=lambda event: event.time_range.start):
        if not event.is_user_annotation:
            times[event.name].append(
                max(0.0, event.time_range.end - max(event.time_range.start, end))
            )
            end = max(end, event.time_range.end)
    return {name: (sum(each) / count / 1e3, len(each) / count) for name, each in times.items()}


def measure(step: Callable[[], Tensor], count: int) -> Figures:
    time_steps(step, count)
    figures: Figures = {"step": statistics.median(time_steps(step, count) for _ in range(3))}
    if torch.cuda.is_available():
        figures["memory"] = torch.cuda.max_memory_allocated() / 2**20
        try:
            kernels = profile(step, count)
        except RuntimeError as error:
            print(f"the profiler failed: {error}", file=sys.stderr)
        else:
            figures["kernels"] = {n: each for n, each in kernels.items() if not LIBRARY.match(n)}
            figures["outside"] = sum(ms for ms, _ in figures["kernels"].values())
    return figures


def release(workload: Workload) -> None:
    """The other workers need the memory meanwhile."""
    workload.model.zero_grad()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def work(name: str, backend: str, options: argparse.Namespace) -> None:
    """Writes a line when it has compiled, waits for one, and writes its figures."""
    report, sys.stdout = sys.stdout, sys.stderr
    workload = build(name, options)
    expected = fingerprint(workload, make_step(workload, workload.model)())
    release(workload)
    graphs = not workload.trains and torch.cuda.is_available()
    mode = "reduce-overhead" if graphs else None
    step = make_step(
        workload, torch.compile(workload.model, backend=backend, mode=mode, fullgraph=True)
    )
    synchronize()
    start = time.perf_counter()
    actual = fingerprint(workload, step())
    figures = {"compile": time.perf_counter() - start, "error": distance(actual, expected)}
    release(workload)
    print("compiled", file=report, flush=True)
    input()
    count = 1 if options.tiny else 10 if workload.trains else 100
    print(json.dumps(figures | measure(step, count)), file=report, flush=True)


def start(
    name: str, backend: str, folder: str, options: argparse.Namespace
) -> "subprocess.Popen[str]":
    caches = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "NORM_CACHE_DIR")
    env = os.environ | {cache: f"{folder}/{name}-{backend}-{cache}" for cache in caches}
    env |= {"NORM_TORCH_SIMULATOR": "sm_90", "OMP_NUM_THREADS": "1"}
    env.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "4")
    flags = ["--worker", backend, "--layers", str(options.layers), *["--tiny"] * options.tiny]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [sys.executable, __file__, name, *flags], env=env, stdin=pipe, stdout=pipe, text=True
    )


def read_line(worker: Any, seconds: float) -> str:
    """Empty if the worker has failed, or takes too long."""
    timer = threading.Timer(seconds, worker.kill)
    timer.start()
    line: str = worker.stdout.readline()
    timer.cancel()
    return line


def run_batch(
    jobs: Sequence[tuple[str, str]], options: argparse.Namespace
) -> dict[tuple[str, str], Figures]:
    results = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        workers = [start(*job, folder, options) for job in jobs]
        with concurrent.futures.ThreadPoolExecutor(len(jobs)) as pool:
            lines = list(pool.map(lambda worker: read_line(worker, options.seconds), workers))
        for job, worker, line in zip(jobs, workers, lines, strict=True):
            if line:
                print(file=worker.stdin, flush=True)
                line = read_line(worker, 60)
            results[job] = json.loads(line) if line else {}
            print(
                *job,
                {k: v for k, v in results[job].items() if k != "kernels"} or "failed",
                file=sys.stderr,
                flush=True,
            )
        for worker in workers:
            worker.communicate()
    return results


def print_table(names: Sequence[str], results: dict[tuple[str, str], Figures]) -> None:
    print("Each cell is norm / torch.compile = ratio.\n")
    print(f"| model | {' | '.join(COLUMNS.values())} | distance from eager |")
    print("|---" + "|--:" * (len(COLUMNS) + 1) + "|")
    ratios = collections.defaultdict(list)
    for name in names:
        ours, theirs = (results.get((name, backend), {}) for backend in ("norm", "inductor"))
        cells = []
        for column in (*COLUMNS, "error"):
            cells.append(
                " / ".join(f"{f[column]:.4g}" if column in f else "-" for f in (ours, theirs))
            )
            if column in COLUMNS and ours.get(column) and theirs.get(column):
                ratios[column].append(ours[column] / theirs[column])
                cells[-1] += f" = {ratios[column][-1]:.2f}"
        print(f"| {name} | {' | '.join(cells)} |")
    means = [f"{statistics.geometric_mean(ratios[c]):.2f}" if ratios[c] else "-" for c in COLUMNS]
    print(f"| geometric mean | {' | '.join(means)} | |")


def print_kernels(results: dict[tuple[str, str], Figures], count: int) -> None:
    for (name, backend), figures in results.items():
        kernels = sorted(figures.get("kernels", {}).items(), key=lambda item: -item[1][0])
        print(f"\n{name}, {backend}: {sum(n for _, (_, n) in kernels):.0f} launches")
        for kernel, (ms, launches) in kernels[:count]:
            print(f"  {ms * 1e3:8.1f} µs in {launches:3.0f}  {kernel[:90]}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=f"of {', '.join(WORKLOADS)}")
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--tiny", action="store_true", help="sizes that the simulator can run")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many compile at once")
    parser.add_argument(
        "--seconds", type=float, default=200, help="the longest that one may compile"
    )
    parser.add_argument(
        "--kernels", type=int, default=0, help="also list this many slowest kernels"
    )
    parser.add_argument("--only", choices=BACKENDS, help="leave the other back end out")
    parser.add_argument("--worker", choices=BACKENDS, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    names = options.names or list(WORKLOADS)
    if unknown := set(names) - set(WORKLOADS):
        parser.error(f"there is no model {min(unknown)}")
    if options.worker:
        work(names[0], options.worker, options)
        return 0
    jobs = [
        (name, backend) for name in names for backend in BACKENDS if options.only in (None, backend)
    ]
    results: dict[tuple[str, str], Figures] = {}
    for first in range(0, len(jobs), options.jobs):
        results |= run_batch(jobs[first : first + options.jobs], options)
    if options.kernels:
        print_kernels(results, options.kernels)
    print_table(names, results)
    # Routers choose other experts after the least difference, so this catches only gross faults.
    return int(not all(figures.get("error", 1) < 0.3 for figures in results.values()))


if __name__ == "__main__":
    sys.exit(main())
