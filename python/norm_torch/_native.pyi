from collections.abc import Callable
from typing import Any, NewType

import torch

Program = NewType("Program", object)
Device = NewType("Device", object)
Function = NewType("Function", object)

def connect(*hooks: object) -> None:
    """Hands over the objects that NativeHook lists. It must come before any other call."""

def version() -> str: ...
def parse(source: bytes, source_name: str, function: str | None, /) -> tuple[Program, str, str]:
    """Gives the program, its name and its signature."""

def open_device(name: str, /) -> Device: ...
def bind(
    program: Program,
    device: Device,
    allocate: Callable[[tuple[int, ...], tuple[int, ...], torch.dtype], torch.Tensor],
    get_stream: Callable[[], int] | None,
    is_capturing: Callable[[], bool] | None,
    schedule: str | None,
    batch_invariant: bool,
    tune_seconds: float,
    /,
) -> Function: ...
def route(operands: tuple[Any, ...], /) -> int:
    """Says who needs to see a call: 0 for nobody, 1 for autograd, 2 for the dispatcher."""

def launch(
    functions: dict[object, Function],
    bind: Callable[[torch.device, tuple[Any, ...]], Function],
    operands: tuple[Any, ...],
    /,
) -> list[torch.Tensor]:
    """Runs the function for the operands' device, types and ranks, and gives its results.

    `functions` remembers what `bind` gives. Operands that are None are left out of the call.
    """
