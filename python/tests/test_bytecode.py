"""Bytecode in a process with threads. The file is examples/rms_norm.mlir, as 0.1.0 wrote it."""

import threading
from collections.abc import Iterator
from pathlib import Path

import pytest
import torch

import norm_torch

BYTECODE = Path(__file__).with_name("rms_norm.mlirbc").read_bytes()
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@pytest.fixture(autouse=True)
def _second_thread() -> Iterator[None]:
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    yield
    done.set()


def test_whole_bytecode_runs() -> None:
    x = torch.full((2, 8), 4.0, dtype=torch.bfloat16, device=DEVICE)
    assert torch.equal(norm_torch.compile(BYTECODE)(x, x[0]), x)


@pytest.mark.parametrize("offset", [178, 82], ids=["reader crashes", "reader hangs"])
def test_damaged_bytecode_is_an_error(offset: int) -> None:
    damaged = bytearray(BYTECODE)
    damaged[offset] ^= 2
    with pytest.raises(norm_torch.CompileError, match="the bytecode is damaged"):
        norm_torch.compile(bytes(damaged))
