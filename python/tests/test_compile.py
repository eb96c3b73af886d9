"""norm_torch.compile, on the project's examples."""

import copy
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from support import DEVICE, assert_near, rand
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

import norm_torch as nt

EXAMPLES = Path(__file__).parents[2] / "examples"
BF16 = torch.bfloat16

AXPY = """
func.func @axpy(%a: f32, %x: tensor<?xf32> {norm.name = "in"}, %n: i32) -> tensor<?xf32> {
  %count = arith.sitofp %n : i32 to f32
  %factor = arith.mulf %a, %count : f32
  %factors = norm.broadcast %factor like %x : f32, tensor<?xf32> -> tensor<?xf32>
  %y = arith.mulf %factors, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
func.func @total(%x: tensor<?xf32>) -> tensor<f32> {
  %y = norm.reduce sum(%x) axes [0] : (tensor<?xf32>) -> (tensor<f32>)
  return %y : tensor<f32>
}
"""
ACCUMULATE = """
func.func @accumulate(%total: tensor<?xf32> {norm.overwritten_by = 0}, %x: tensor<?xf32>)
    -> (tensor<?xf32>, tensor<?xf32>) {
  %sum = arith.addf %total, %x : tensor<?xf32>
  %product = arith.mulf %total, %x : tensor<?xf32>
  return %sum, %product : tensor<?xf32>, tensor<?xf32>
}
"""
ROOT = """
#same = affine_map<(i) -> (i)>
func.func @root(%x: tensor<?xf32>) -> tensor<?xf32> {
  %zero = arith.constant 0.0 : f32
  %y = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel"]}
      outs(%x : tensor<?xf32>) {
  ^bb0(%value: f32):
    %real = arith.cmpf oge, %value, %zero : f32
    cf.assert %real, "a negative number has no root"
    %root = math.sqrt %value : f32
    linalg.yield %root : f32
  } -> tensor<?xf32>
  return %y : tensor<?xf32>
}
"""
WIDEN = """
func.func @widen(%x: tensor<?xiBITS>) -> tensor<?xf32> {
  %y = arith.uitofp %x : tensor<?xiBITS> to tensor<?xf32>
  return %y : tensor<?xf32>
}
"""
SIZED = """
norm.entry @sized "(x: f32[n]) -> (y: f32[SIZE])" {
  norm.launch @nothing grid ["1"] arguments []
}
norm.kernel @nothing() threads 32 {
}
"""


def example(name: str, schedule: str | None = None) -> nt.CompiledFunction:
    return nt.compile((EXAMPLES / f"{name}.mlir").read_text(), schedule=schedule)


def traced(function: nt.CompiledFunction) -> Any:
    torch.compiler.reset()
    return torch.compile(lambda *xs: function(*xs), fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("wrap", [lambda function: function, traced], ids=["eager", "traced"])
class TestCalls:
    def test_scalars(self, wrap: Any) -> None:
        x = rand(10)
        assert torch.equal(wrap(nt.compile(AXPY, "axpy"))(0.5, x, 8), 4 * x)

    def test_result_of_rank_0(self, wrap: Any) -> None:
        x = rand(100).abs()
        assert_near(wrap(nt.compile(AXPY, "total"))(x), x.double().sum())

    def test_computed_result_size(self, wrap: Any) -> None:
        x, w = rand(3, 256, dtype=BF16), rand(256, dtype=BF16)
        q, scale = wrap(example("rms_norm_fp8_per_128"))(x, w)
        expected = nt.rms_norm_fp8(x, 256, w, 1e-5, group_size=128)
        assert torch.equal(q.float(), expected[0].float()) and torch.equal(scale, expected[1])

    def test_in_place(self, wrap: Any) -> None:
        x, r, w = rand(3, 64, dtype=BF16), rand(3, 64, dtype=BF16), rand(64, dtype=BF16)
        total, version = x + r, r._version
        results = wrap(example("add_rms_norm_in_place"))(x, r, w)
        assert results[1] is r and r._version > version and torch.equal(r, total)
        assert_near(results[0], F.rms_norm(total.double(), [64], w.double(), 1e-5))

    def test_in_place_with_a_new_result(self, wrap: Any) -> None:
        packed, x = rand(2, 10), rand(10)
        total, product = packed[1] + x, packed[1] * x
        results = wrap(nt.compile(ACCUMULATE))(packed[1], x)
        assert torch.equal(packed[1], total) and torch.equal(results[1], product)

    def test_gradients_are_not_dropped(self, wrap: Any) -> None:
        x, other = rand(4, grad=True), rand(4, grad=True)
        for function, chosen in [("axpy", None), ("accumulate", 0), ("accumulate", 1)]:
            total = torch.zeros(4, device=DEVICE)
            if chosen is None:
                result = wrap(nt.compile(AXPY, function))(1.0, x, 1)
            else:
                result = (total, wrap(nt.compile(ACCUMULATE))(total, x)[1])[chosen]
                assert torch.equal(total, x)
            (grad,) = torch.autograd.grad((result * other).sum(), x)
            assert torch.equal(grad, other * (chosen != 1))

    @pytest.mark.parametrize("bits", [8, 16, 32, 64])
    def test_unsigned(self, wrap: Any, bits: int) -> None:
        x = torch.tensor([1, 3 << bits - 2], dtype=getattr(torch, f"uint{bits}")).to(DEVICE)
        y = wrap(nt.compile(WIDEN.replace("BITS", str(bits))))(x)
        assert y.tolist() == [1, 3 << bits - 2]

    def test_tile_kernel(self, wrap: Any) -> None:
        x = rand(72, 40, dtype=BF16)
        assert torch.equal(wrap(example("transpose"))(x), x.t())


def test_schedule() -> None:
    x = rand(3, 64)
    assert_near(example("sum", "kind=looped")(x), x.double().sum(-1))
    with pytest.raises(nt.NormError, match="nonsense"):
        example("sum", "kind=nonsense")(x)


def test_faults_in_the_source_have_a_place() -> None:
    with pytest.raises(nt.CompileError, match="<source>:4:"):
        nt.compile(AXPY.replace("%a, %count", "%a, %missing"), "axpy")
    with pytest.raises(nt.NormError, match="axpy"):
        nt.compile(AXPY)


def test_bad_arguments() -> None:
    total: Any = nt.compile(AXPY, "total")
    with pytest.raises(TypeError, match="expected 1 arguments, but got 2"):
        total(rand(4), rand(4))
    with pytest.raises(TypeError, match="arg0 must be a dense tensor, not list"):
        total([1.0])
    with pytest.raises(TypeError, match="arg0 must be a dense tensor, not 1"):
        total(1.0)
    with pytest.raises(nt.ArgumentError, match="bf16"):
        total(rand(4, dtype=BF16))


def test_bytecode_survives_tracing_and_pickling() -> None:
    x = rand(3, 64)
    function = nt.compile((EXAMPLES / "sum.mlir").read_bytes() + b"// \xff\n")
    assert_near(traced(pickle.loads(pickle.dumps(function)))(x), x.double().sum(-1))
    assert copy.deepcopy(function) is function


def test_graphs_and_pickles_run_in_another_process(tmp_path: Path) -> None:
    scale, in_place = nt.compile(AXPY, "axpy"), nt.compile(ACCUMULATE)

    class Model(torch.nn.Module):
        def forward(self, total: Tensor, x: Tensor) -> Tensor:
            return in_place(total, scale(0.5, x, 6))[1]

    torch.export.save(torch.export.export(Model(), (rand(4), rand(4))), tmp_path / "model.pt2")
    (tmp_path / "scale").write_bytes(pickle.dumps(scale))
    script = f"""if True:
        import pickle, torch, norm_torch
        norm_torch.configure(simulator="sm_90")
        total, x = torch.ones(2, 4, device="{DEVICE}")
        product = torch.export.load("model.pt2").module()(total := total.clone(), x)
        assert total.tolist() == [4] * 4 and product.tolist() == [3] * 4
        assert pickle.load(open("scale", "rb"))(2.0, x, 4).tolist() == [8] * 4
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_vmap_runs_each_entry() -> None:
    x = rand(10, 3)
    assert torch.equal(torch.vmap(nt.compile(AXPY, "axpy"), (None, 1, None))(0.5, x, 8), 4 * x.t())


def test_tangents_are_not_dropped() -> None:
    x, total, in_place = rand(4), nt.compile(AXPY, "total"), nt.compile(ACCUMULATE)
    for function in [
        total,
        make_fx(lambda x: total(x))(x),
        lambda x: in_place(x.new_ones(4).detach(), x),
    ]:
        with pytest.raises(nt.NormError, match="has no derivative"):
            torch.func.jvp(function, (x,), (x,))
        with forward_ad.dual_level(), pytest.raises(nt.NormError, match="has no derivative"):
            function(forward_ad.make_dual(x, x))


def test_a_graph_traced_without_gradients_refuses_them() -> None:
    graph = make_fx(lambda total, x: nt.compile(ACCUMULATE)(total, x))(rand(4), rand(4))
    with pytest.raises(nt.NormError, match="accumulate has no derivative"):
        graph(rand(4), rand(4, grad=True))


@pytest.mark.parametrize(
    "size",
    [
        "(n - 3) / 2 + 2",
        "(n - 3) % 2 + 1",
        "7 / (2 * n - 5) + 7 % (2 * n - 5) + 9",
        "cdiv(n - 4, 3) + cdiv(n, -2) + 4",
        "min(n, 3) + max(n, 2)",
        "(n < 2) + 2 * (n >= 4) + 4 * (n == 3 || n > 4) + 8 * (n && !(n <= 1) && n != 5)",
    ],
)
def test_traced_sizes_are_those_of_a_launch(size: str) -> None:
    function = nt.compile(SIZED.replace("SIZE", size))
    graph = make_fx(lambda x: x.new_empty(function(x).shape), tracing_mode="symbolic")(rand(9))
    for n in range(7):
        x = rand(n)
        assert function(x).shape == function(x.to("meta")).shape == graph(x).shape


def test_traced_arguments_are_checked() -> None:
    with pytest.raises(nt.ArgumentError, match=r"of shape \[5\], which does not fit"):
        nt.compile(ACCUMULATE)(rand(4).to("meta"), rand(5).to("meta"))


@pytest.mark.parametrize("later", ["synchronize", "norm", "registered op", "workspace", "backward"])
def test_a_failed_assert_is_raised_once_by_what_comes_next(later: str) -> None:
    root, x, w = nt.compile(ROOT), rand(3000, 8), rand(8, grad=True)
    y = nt.rms_norm(x, 8, w)
    calls: dict[str, Any] = {
        "synchronize": nt.synchronize,
        "norm": lambda: nt.LayerNorm(8, device=DEVICE)(x[:2]),
        "registered op": lambda: torch.ops.norm.softmax(x[:2], -1, None),
        "workspace": lambda: nt.compile(AXPY, "total")(x.view(-1).repeat(16)),
        "backward": lambda: y.backward(x, retain_graph=True),
    }
    root(-x[0].abs() - 1)
    x.sum().item()
    with pytest.raises(nt.NormError, match="a negative number has no root"):
        calls[later]()
    calls[later]()
    assert root(x.new_full([2], 4.0)).tolist() == [2, 2]
    nt.synchronize()


def test_tuning_one_function(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    source, x = (EXAMPLES / "sum.mlir").read_text(), rand(4, 64)
    records = []
    for seconds in (0, 0.1):
        folder = tmp_path / str(seconds)
        monkeypatch.setenv("NORM_CACHE_DIR", str(folder))
        assert_near(nt.compile(source, tune_seconds=seconds)(x), x.double().sum(-1))
        records.append(b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()))
    assert [b"candidates" in record for record in records] == [False, True]
    with pytest.raises(nt.ArgumentError, match="tune_seconds"):
        nt.compile(source, tune_seconds=-1)
