"""`swap` finds norms by what they compute, and each keeps its own rounding."""

import copy
import importlib
import inspect
import pathlib
import pickle
import re
import types
from typing import Any

import pytest
import torch
import transformers
from support import DEVICE, assert_near, rand, some
from torch import Tensor, nn
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import norm_torch as nt

BF16, WIDTH = torch.bfloat16, 64
_LEFT_ALONE = {"AXK2GatedRMSNorm": "layers of its own", "HYV4UnweightedRMSNorm": "another size"}


def _classes(pattern: str) -> list[str]:
    files = sorted(pathlib.Path(transformers.__file__).parent.glob("models/*/modeling_*.py"))
    return [
        f"{path.parent.name}.{path.stem}.{name}"
        for path in files
        for name in re.findall(rf"^class (\w*{pattern}\w*)\(", path.read_text(), re.MULTILINE)
    ]


def _build(path: str) -> nn.Module:
    module, _, name = path.rpartition(".")
    kind = getattr(importlib.import_module(f"transformers.models.{module}"), name)
    config = types.SimpleNamespace(hidden_size=WIDTH, rms_norm_eps=0.01, gated_norm_rank=4)
    known = {"config": config, "group_size": 16, "eps": 0.01}
    parameters = inspect.signature(kind).parameters.values()
    given = [p for p in parameters if p.default is p.empty or p.name in ("dim", "hidden_size")]
    required = [p.name for p in given if p.kind is p.POSITIONAL_OR_KEYWORD]
    layer = kind(**{name: known.get(name, WIDTH) for name in required})
    for parameter in layer.parameters():
        nn.init.normal_(parameter)
    return layer.to(DEVICE, BF16)


def _outcome(layer: nn.Module, inputs: list[Tensor]) -> list[Tensor]:
    y = layer(*inputs)
    torch.manual_seed(1)
    wanted = [*inputs, *layer.parameters()]
    return [y, *torch.autograd.grad(y, wanted, torch.randn_like(y), materialize_grads=True)]


def _compare(original: nn.Module, *shape: int) -> None:
    swapped = copy.deepcopy(original)
    names = nt.swap(swapped)
    assert names == [""], names
    count = 1 + ("gate" in inspect.signature(original.forward).parameters)
    inputs = [rand(*shape, dtype=BF16, grad=True) for _ in range(count)]
    actual, expected = _outcome(swapped, inputs), _outcome(original, inputs)
    assert actual[0].grad_fn.name() == "FusedBackward" and actual[0].dtype == expected[0].dtype
    if expected[0].dtype == BF16:
        # Another order of roundings changes a quarter of the elements.
        assert (actual[0] != expected[0]).float().mean() < 0.01
    for got, want in zip(actual, expected, strict=True):
        assert (got.float() - want.float()).norm() <= 0.01 * want.float().norm()


@pytest.mark.parametrize("path", some(_classes("RMSNorm"), 30))
def test_each_rms_norm_of_transformers(path: str) -> None:
    if reason := _LEFT_ALONE.get(path.rpartition(".")[2]):
        model = nn.Sequential(_build(path), nn.LayerNorm(WIDTH))
        assert reason in nt.swap(model).left_alone["0"]
    else:
        _compare(_build(path), 2, 8, WIDTH)


@pytest.mark.parametrize(
    "path",
    some(
        [
            "zamba2.modeling_zamba2.Zamba2RMSNormGated",
            "cohere.modeling_cohere.CohereLayerNorm",
            "t5.modeling_t5.T5LayerNorm",
            "mamba2.modeling_mamba2.MambaRMSNormGated",
            "olmo.modeling_olmo.OlmoLayerNorm",
            "nemotron.modeling_nemotron.NemotronLayerNorm1P",
            "deberta.modeling_deberta.DebertaLayerNorm",
            "llama4.modeling_llama4.Llama4TextL2Norm",
        ],
        4,
    ),
)
def test_variants(path: str) -> None:
    _compare(_build(path), 2, 8, WIDTH)


class Channels(nn.LayerNorm):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class Mixes(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.sort().values / x.sum()


class CountingNorm(LlamaRMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        self.calls = getattr(self, "calls", 0) + 1
        return super().forward(x)


def test_a_subclass_is_traced() -> None:
    _compare(Channels(WIDTH).to(DEVICE, BF16), 2, WIDTH, 3, 3)


def test_it_says_what_it_left_and_unswap_undoes_it() -> None:
    layers = [LlamaRMSNorm(16), nn.LayerNorm(16), Mixes(), CountingNorm(16), nn.Linear(16, 16)]
    model = nn.Sequential(*layers, nn.BatchNorm1d(16), nt.RMSNorm(16)).to(DEVICE)
    classes, parameters, calls = list(map(type, model)), list(model.parameters()), []
    hook = model[0].register_forward_hook(lambda *_: calls.append(1))
    swapped = nt.swap(model)
    assert swapped == ["0", "1"] and nt.swap(model) == []
    assert list(swapped.left_alone) == ["2", "3", "5"]
    assert "aten.sort" in swapped.left_alone["2"] and "assigns" in str(swapped)
    model(rand(2, 16))
    assert calls and all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    hook.remove()
    model = pickle.loads(pickle.dumps(model))
    assert nt.unswap(model) == ["0", "1"] and list(map(type, model)) == classes


def test_finding_nothing_is_not_silent() -> None:
    with pytest.warns(UserWarning, match="no norm to swap"):
        assert nt.swap(nn.Linear(2, 2)) == []


def test_attributes_and_parameters_are_read_at_each_call() -> None:
    original, x = LlamaRMSNorm(16).to(DEVICE), rand(3, 16)
    nt.swap(swapped := copy.deepcopy(original))
    swapped(x)
    for layer in (original, swapped):
        layer.variance_epsilon, layer.weight = 0.5, nn.Parameter(x[0].clone())
    assert_near(swapped(x), original(x))


@pytest.mark.parametrize("build", [LlamaRMSNorm, nn.LayerNorm])
def test_modules_that_accelerate_offloads(build: Any) -> None:
    accelerate = pytest.importorskip("accelerate")
    model, x = nn.Sequential(build(16), nn.Linear(16, 16)).to(DEVICE), rand(3, 16, grad=True)
    nn.init.normal_(model[0].weight)
    expected, plain = model(x), model[0](x).grad_fn.name()
    accelerate.cpu_offload(
        model, torch.device(DEVICE, 0) if DEVICE == "cuda" else torch.device(DEVICE)
    )
    assert nt.swap(model) == ["0"] and model[0].weight.is_meta
    assert_near(model(x), expected)
    assert model[0](x).grad_fn.name() != plain
    assert nt.unswap(model) == ["0"] and model[0](x).grad_fn.name() == plain
