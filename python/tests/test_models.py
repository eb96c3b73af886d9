"""The modules, and `swap` on real models."""

import copy
import importlib
import pickle
from typing import Any

import pytest
import torch
import transformers
from support import DEVICE, assert_near, rand
from torch import Tensor, nn

import norm_torch as nt
from norm_torch import modules

FAMILIES = {
    "Llama": "llama",
    "Mistral": "mistral",
    "Mixtral": "mixtral",
    "Qwen2": "qwen2",
    "Qwen2Moe": "qwen2_moe",
    "Qwen2VL": "qwen2_vl",
    "Qwen2_5_VL": "qwen2_5_vl",
    "Qwen3": "qwen3",
    "Qwen3Moe": "qwen3_moe",
    "Qwen3Next": "qwen3_next",
    "Qwen3_5": "qwen3_5",
    "Qwen3_5Moe": "qwen3_5_moe",
    "Gemma": "gemma",
    "Gemma2": "gemma2",
    "Gemma3": "gemma3",
}


def randomize(module: nn.Module) -> nn.Module:
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    return module.to(DEVICE)


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("RMSNorm", (16, 0.1)),
        ("RMSNorm", ((4, 16), 0.1, False)),
        ("LayerNorm", (16, 0.1)),
        ("GroupNorm", (2, 4, 0.1)),
        ("Softmax", (1,)),
        ("LogSoftmax", (-1,)),
    ],
)
def test_modules_load_pytorchs_state(name: str, arguments: tuple[Any, ...]) -> None:
    theirs = randomize(getattr(nn, name)(*arguments))
    ours = getattr(nt, name)(*arguments).to(DEVICE)
    ours.load_state_dict(theirs.state_dict())
    x = rand(3, 4, 16)
    assert_near(ours(x), theirs(x))
    assert nt.swap(theirs) == [""] and type(theirs) is type(ours)
    assert torch.equal(theirs(x), ours(x))


def test_swap_keeps_parameters_and_hooks_and_skips_subclasses() -> None:
    class Custom(nn.LayerNorm):
        pass

    model = nn.Sequential(nn.LayerNorm(16), Custom(16), nn.Sequential(nn.RMSNorm(16))).to(DEVICE)
    parameters, calls = list(model.parameters()), []
    model[0].register_forward_hook(lambda *_: calls.append(1))
    assert nt.swap(model) == ["0", "2.0"] and nt.swap(model) == []
    model(rand(2, 16))
    assert calls and all(a is b for a, b in zip(parameters, model.parameters(), strict=True))


def test_every_family_is_tested() -> None:
    assert set(modules._FORWARDS) == {f"{family}RMSNorm" for family in FAMILIES}


@pytest.mark.parametrize("family", FAMILIES)
def test_hugging_face_rounding_order(family: str) -> None:
    name = FAMILIES[family]
    source = importlib.import_module(f"transformers.models.{name}.modeling_{name}")
    theirs = randomize(getattr(source, f"{family}RMSNorm")(256, eps=0.01))
    x = rand(16, 256, dtype=torch.bfloat16)
    for dtype in [torch.float32, torch.bfloat16]:
        ours = copy.deepcopy(theirs.to(dtype))
        assert nt.swap(ours) == [""]
        restored = pickle.loads(pickle.dumps(ours))
        assert type(restored) is type(ours)
        actual, expected = restored(x), theirs(x)
        assert actual.dtype == expected.dtype
        # Another rounding order changes a quarter of the elements.
        assert (actual != expected).float().mean() < 0.002


def loss_and_gradients(model: Any, tokens: Tensor) -> list[Tensor]:
    loss = model(tokens, labels=tokens).loss
    return [loss, *torch.autograd.grad(loss, list(model.parameters()))]


@pytest.mark.parametrize("kind, norms", [("llama", 3), ("qwen3", 5), ("gemma2", 5), ("gpt2", 3)])
def test_small_models(kind: str, norms: int) -> None:
    sizes = {"hidden_size": 32, "intermediate_size": 48, "head_dim": 16, "vocab_size": 50}
    counts = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes, **counts)
    model = transformers.AutoModelForCausalLM.from_config(config).to(DEVICE).eval()
    tokens = torch.randint(50, (2, 6), device=DEVICE)
    expected = loss_and_gradients(model, tokens)
    assert len(nt.swap(model)) == norms
    torch.testing.assert_close(loss_and_gradients(model, tokens), expected, rtol=1e-4, atol=1e-6)


def test_pretrained_distilgpt2() -> None:
    name = "distilbert/distilgpt2"
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    text = "A kernel that reads each row once can run as fast as a copy"
    tokens = tokenizer(text, return_tensors="pt").input_ids.to(DEVICE)
    with torch.no_grad():
        expected = model.to(DEVICE)(tokens).logits
        assert len(nt.swap(model)) == 13
        actual = model(tokens).logits
    print(f"largest difference {(actual - expected).abs().max():.2e} in {expected.abs().max():.0f}")
    assert_near(actual, expected)
    assert torch.equal(actual.argmax(-1), expected.argmax(-1))
