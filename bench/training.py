#!/usr/bin/env python3
"""Trains a Llama-shaped model with and without norm's kernels, and compares the two.

Each trains by itself from the same start, which gives the losses and the step times. Gradients are
compared at every step on the original's weights, so that the drift of two runs does not enter.
"""

import argparse
import copy
import statistics
import sys
import time
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

import norm_torch

# The relative differences that may pass: of a loss, and of one parameter's gradient in norm.
LIMITS = {"float32": (1e-4, 1e-4), "bfloat16": (1e-2, 5e-2)}


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--dtype", choices=LIMITS, default="bfloat16", help="of the whole model")
    parser.add_argument("--device", default="cuda", help="cpu needs NORM_TORCH_SIMULATOR")
    parser.add_argument("--width", type=int, default=2048, help="a multiple of 256")
    parser.add_argument("--layers", type=int, default=16, help="decoder layers")
    parser.add_argument("--vocabulary", type=int, default=32000, help="tokens")
    parser.add_argument("--batch", type=int, default=4, help="sequences a step")
    parser.add_argument("--length", type=int, default=2048, help="tokens a sequence")
    parser.add_argument("--steps", type=int, default=20, help="of AdamW")
    return parser.parse_args(argv)


def make_model(options: argparse.Namespace) -> Any:
    config = transformers.AutoConfig.for_model(
        "llama",
        hidden_size=options.width,
        intermediate_size=4 * options.width,
        num_hidden_layers=options.layers,
        num_attention_heads=options.width // 64,
        num_key_value_heads=options.width // 256,
        vocab_size=options.vocabulary,
        use_cache=False,
    )
    with torch.device(options.device):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=options.dtype)
    for name, parameter in model.named_parameters():
        if "norm" in name:  # Weights of 1 would hide a wrong use of them.
            torch.nn.init.normal_(parameter, 1.0, 0.1)
    return model


def make_batch(options: argparse.Namespace) -> Tensor:
    """Each token is the one before plus 1, which a model starts to learn at once."""
    starts = torch.randint(options.vocabulary, (options.batch, 1), device=options.device)
    return (starts + torch.arange(options.length, device=options.device)) % options.vocabulary


class Run:
    def __init__(self, model: Any) -> None:
        self.model = model
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)
        self.losses: list[float] = []
        self.seconds: list[float] = []

    def step(self, tokens: Tensor) -> None:
        self.optimizer.zero_grad()
        tokens[0, 0].item()  # Reading a value waits for the device.
        start = time.perf_counter()
        loss = self.model(tokens, labels=tokens).loss
        loss.backward()
        self.optimizer.step()
        self.losses.append(loss.item())
        self.seconds.append(time.perf_counter() - start)


def relative(actual: Tensor, expected: Tensor) -> float:
    return float((actual.float() - expected.float()).norm() / expected.float().norm())


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_arguments(argv)
    torch.manual_seed(0)
    model = make_model(options)
    parameters = list(model.parameters())
    before, after = Run(model), Run(copy.deepcopy(model))
    twin = copy.deepcopy(model, {id(parameter): parameter for parameter in parameters})
    norm_torch.swap(twin)
    count = len(norm_torch.swap(after.model))

    differences = []
    for _ in range(options.steps):
        tokens = make_batch(options)
        gradients = torch.autograd.grad(twin(tokens, labels=tokens).loss, parameters)
        before.step(tokens)
        after.step(tokens)
        differences += [relative(g, p.grad) for g, p in zip(gradients, parameters, strict=True)]

    losses = (torch.tensor(after.losses) / torch.tensor(before.losses) - 1).abs().max().item()
    worst = torch.tensor(differences).max().item()  # Unlike Python's max, it keeps a NaN.
    print(f"{sum(p.numel() for p in parameters) / 1e6:.0f} M parameters, {count} norms swapped")
    for name, run in [("before", before), ("after", after)]:
        step = statistics.median(run.seconds) * 1e3
        print(f"{name}: {step:.1f} ms a step, loss {run.losses[0]:.5f} to {run.losses[-1]:.5f}")
    print(f"largest relative difference: loss {losses:.1e}, gradient {worst:.1e}")
    loss_limit, gradient_limit = LIMITS[options.dtype]
    return 0 if losses <= loss_limit and worst <= gradient_limit else 1


if __name__ == "__main__":
    sys.exit(main())
