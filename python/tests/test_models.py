"""The modules, and whole models against eager PyTorch."""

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
