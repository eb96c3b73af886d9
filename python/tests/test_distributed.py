"""DDP, FSDP2 and DTensor, in two processes that talk over gloo on the loopback address.

They run on the simulator even where there is a GPU, since each rank would need its own.
"""

import copy
import datetime
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Shard, distribute_tensor, parallel

import norm_torch as nt


class Norm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(16))

    def forward(self, x: Tensor) -> Tensor:
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = Norm(), nn.LayerNorm(16)
        self.gate, self.up, self.down = nn.Linear(16, 32), nn.Linear(16, 32), nn.Linear(32, 16)

    def forward(self, x: Tensor) -> Tensor:
        h = self.first(x)
        return self.last(self.down(nt.swiglu(self.gate(h), self.up(h))) + x)


def _ddp(model: nn.Module, mesh: Any) -> nn.Module:
    return nn.parallel.DistributedDataParallel(model)


def _fsdp(model: nn.Module, mesh: Any) -> nn.Module:
    return fully_shard(model, mesh=mesh, reshard_after_forward=True)


def _tensor_and_sequence(model: nn.Module, mesh: Any) -> nn.Module:
    plan = {
        **{name: parallel.SequenceParallel() for name in ("first", "last")},
        **{
            name: parallel.ColwiseParallel(input_layouts=Shard(1), use_local_output=False)
            for name in ("gate", "up")
        },
        "down": parallel.RowwiseParallel(output_layouts=Shard(1), use_local_output=False),
    }
    return parallel.parallelize_module(model, mesh, plan)


def _whole(tensor: Any) -> Tensor:
    return tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor


def _kernel_steps(output: Tensor) -> int:
    """How many steps of its backward pass are norm's."""
    pending, seen = [output.grad_fn], set()
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [following for following, _ in node.next_functions]
    return sum(node.name() in ("FusedBackward", "LayerNormBackward") for node in seen)


def _train(spread: Any, compiles: bool, mesh: Any) -> None:
    torch.manual_seed(0)
    original = Block()
    model = copy.deepcopy(original)
    assert compiles or nt.swap(model) == ["first", "last"]
    model = spread(model, mesh)
    run = torch.compile(model, backend="norm") if compiles else model
    for _ in range(2):
        x, target = torch.randn(2, 4, 6, 16)
        simulator = nt.configure(simulator=None).simulator
        F.mse_loss(original(x), target).backward()
        nt.configure(simulator=simulator)
        if spread is _tensor_and_sequence:
            y = _whole(run(distribute_tensor(x, mesh, [Shard(1)])))
        else:
            y, target = run(x.chunk(2)[dist.get_rank()]), target.chunk(2)[dist.get_rank()]
        assert compiles or _kernel_steps(y) == 3
        F.mse_loss(y, target).backward()
        for ours, theirs in zip(model.parameters(), original.parameters(), strict=True):
            torch.testing.assert_close(_whole(ours.grad), theirs.grad, rtol=1e-4, atol=1e-6)


def _work(rank: int, store: str) -> None:
    dist.init_process_group(
        "gloo", f"file://{store}", datetime.timedelta(minutes=5), world_size=2, rank=rank
    )
    mesh = init_device_mesh("cpu", (2,))
    for spread in (_ddp, _fsdp, _tensor_and_sequence):
        _train(spread, False, mesh)
        if os.environ.get("NORM_TEST_FULL"):
            from norm_torch._backend import listening

            with listening() as graphs:
                _train(spread, True, mesh)
            assert any(graph.launches for graph in graphs)
    dist.destroy_process_group()


def test_two_ranks(tmp_path: Path) -> None:
    env = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo",
        "NORM_TORCH_SIMULATOR": "sm_90",
        "CUDA_VISIBLE_DEVICES": "",
    }
    command = [sys.executable, "-W", "error:norm_torch runs", __file__, str(tmp_path / "store")]
    subprocess.run(command, env=env, check=True)


if __name__ == "__main__":
    # Forking spares each rank the imports.
    import torch._dynamo

    torch.multiprocessing.start_processes(_work, (sys.argv[1],), 2, start_method="fork")
