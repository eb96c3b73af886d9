"""What runs in a worker process: it compiles contestants, keeps them, and later times them."""

import functools
import math
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch._dynamo
import torch._inductor.compile_fx
from torch import Tensor
from torch._inductor.runtime.benchmarking import benchmarker

import norm_torch

from .cases import Case
from .forms import PROGRAMS, Form

EXAMPLES = Path(__file__).parents[2] / "examples"
ROTATED_BYTES = 256e6
COPY_BLOCKS = (512, 1024, 4096)
# Allowed error, relative to an element's size plus its tensor's root mean square. Peers differ in
# which intermediate values they round, so this is a few roundings of each type.
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2**-6, torch.float8_e4m3fn: 2**-4 + 2**-6}

_device = "cuda"
_gpu_lock: Any = None
_ready: dict[tuple[Case, str], Form] = {}


def start(device: str, gpu_lock: Any) -> None:
    global _device, _gpu_lock
    _device, _gpu_lock = device, gpu_lock
    torch.set_num_threads(1)
    torch._dynamo.config.recompile_limit = 256
    torch._inductor.config.compile_threads = 1
    unlocked = benchmarker.benchmark_gpu

    # Inductor chooses among kernels by timing them, which is only fair on an idle GPU.
    def locked(*arguments: Any, **keywords: Any) -> Any:
        with gpu_lock:
            return unlocked(*arguments, **keywords)

    vars(benchmarker)["benchmark_gpu"] = locked


def describe_machine() -> str:
    name = torch.cuda.get_device_name() if _device == "cuda" else "the simulator"
    return f"{name}, PyTorch {torch.__version__}"


def _moved_bytes(case: Case) -> int:
    return math.prod(case.sizes) * PROGRAMS[case.program].bytes_per_element


def _set_count(case: Case) -> int:
    return (
        min(max(math.ceil(ROTATED_BYTES / _moved_bytes(case)), 2), 64) if _device == "cuda" else 1
    )


def _make_sets(case: Case, count: int) -> list[list[Tensor]]:
    """Every contestant gets the same values. The sets share their weights."""
    torch.manual_seed(0)
    program, (rows, columns) = PROGRAMS[case.program], case.sizes
    normal = functools.partial(torch.randn, device=_device, dtype=program.dtype)
    weights = [normal(columns) for _ in program.inputs]

    def make(index: int, kind: str) -> Tensor:
        if kind == "s":
            return torch.rand(rows, device=_device) + 0.5
        return normal(rows, columns) if kind == "m" else weights[index]

    return [[make(*item) for item in enumerate(program.inputs)] for _ in range(count)]


def _form(case: Case, contestant: str) -> Form:
    program = PROGRAMS[case.program]
    if contestant in ("norm", "norm-tuned"):
        return norm_torch.compile((EXAMPLES / f"{case.program}.mlir").read_text())
    if contestant == "eager":
        return program.eager or program.formula
    if contestant == "liger":
        assert program.liger
        return program.liger
    mode = {"compile": "default", "max-autotune": "max-autotune-no-cudagraphs"}[contestant]
    return torch.compile(program.formula, dynamic=False, fullgraph=True, mode=mode)


def _as_sequence(results: Any) -> Sequence[Tensor]:
    return [results] if isinstance(results, Tensor) else list(results)


def is_right(case: Case, form: Form, inputs: Sequence[Tensor]) -> bool:
    program = PROGRAMS[case.program]
    expected = _as_sequence(program.formula(*(x.double() for x in inputs)))
    for actual, exact in zip(_as_sequence(form(*inputs)), expected, strict=True):
        tolerance = max(TOLERANCES[actual.dtype], TOLERANCES[program.dtype])
        allowed = tolerance * (exact.abs() + exact.square().mean().sqrt())
        if not ((actual.double().view(exact.shape) - exact).abs() <= allowed).all():
            return False
    return True


def _time(form: Form, sets: Sequence[Sequence[Tensor]]) -> float:
    """The microseconds of one call: the median of 15 replays of a graph that rotates over sets."""
    form(*sets[0])
    if _device != "cuda":
        began = time.perf_counter()
        form(*sets[0])
        return (time.perf_counter() - began) * 1e6
    calls, graph = max(len(sets), 8), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        # While the results are alive, each call writes to memory of its own.
        results = [form(*sets[i % len(sets)]) for i in range(calls)]
    begin, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    times: list[float] = []
    for _ in range(3 + 15):
        begin.record()
        graph.replay()
        end.record()
        end.synchronize()
        times.append(begin.elapsed_time(end) * 1e3 / calls)
    del results
    return statistics.median(times[3:])


def _guarded(work: Callable[[], float | str]) -> float | str:
    """A peer may refuse a case in any way, and the others must go on."""
    try:
        return work()
    except Exception as error:
        return f"failed: {type(error).__name__}: {' '.join(str(error).split())[:100]}"
    finally:
        if _device == "cuda":
            torch.cuda.empty_cache()


def prepare(case: Case, contestant: str) -> float | str:
    """Compiles a contestant, by calling it once. Gives 0, or why it failed."""

    def work() -> float:
        form = _form(case, contestant)
        with _gpu_lock:
            (inputs,) = _make_sets(case, 1)
        form(*inputs)
        _ready[case, contestant] = form
        return 0.0

    return _guarded(work)


def measure(case: Case, contestant: str) -> float | str:
    def work() -> float | str:
        form, sets = _ready[case, contestant], _make_sets(case, _set_count(case))
        return _time(form, sets) if is_right(case, form, sets[0]) else "wrong"

    return _guarded(work)


def measure_tuned(case: Case, seconds: float) -> float | str:
    norm_torch.configure(tune_seconds=seconds)
    return prepare(case, "norm-tuned") or measure(case, "norm-tuned")


def _copy(block: int, source: Tensor, destination: Tensor) -> None:
    if _device != "cuda":
        destination.copy_(source)
        return
    from .copy_kernel import copy  # A CPU-only PyTorch has no Triton.

    copy[(math.ceil(len(source) / block),)](source, destination, len(source), block)


def measure_copy(case: Case) -> float | str:
    def work() -> float:
        words = _moved_bytes(case) // 8
        sets = [[torch.randn(words, device=_device) for _ in "io"] for _ in range(_set_count(case))]
        return min(_time(functools.partial(_copy, block), sets) for block in COPY_BLOCKS)

    return _guarded(work)
