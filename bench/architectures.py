"""Five models in plain PyTorch, written the way that their usual implementations are."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class RMSNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        v = x.float()
        return self.weight * (v * torch.rsqrt(v.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


def rotate(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), -1) * sin


class Attention(nn.Module):
    """With a `cache` of (batch, length), each call decodes one token."""

    def __init__(self, width: int, head: int, qk_norm: bool, cache: tuple[int, int] | None) -> None:
        super().__init__()
        self.head, self.decodes = head, cache is not None
        self.q, self.o = linear(width, width), linear(width, width)
        self.k, self.v = linear(width, width // 4), linear(width, width // 4)
        self.q_norm, self.k_norm = (RMSNorm(head) if qk_norm else nn.Identity() for _ in range(2))
        if cache:
            shape = cache[0], width // 4 // head, cache[1], head
            self.keys, self.values = nn.Buffer(torch.randn(shape)), nn.Buffer(torch.randn(shape))

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor) -> Tensor:
        q, k, v = (p(x).unflatten(-1, (-1, self.head)) for p in (self.q, self.k, self.v))
        q, k, v = (t.transpose(1, 2) for t in (self.q_norm(q), self.k_norm(k), v))
        q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        if self.decodes:
            k, v = self.keys.index_copy_(2, positions, k), self.values.index_copy_(2, positions, v)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=not self.decodes, enable_gqa=True)
        return self.o(y.transpose(1, 2).flatten(2))


class SwiGLU(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        inner = width * 7 // 2
        self.gate, self.up, self.down = (
            linear(width, inner),
            linear(width, inner),
            linear(inner, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.down(F.silu(self.gate(x)) * self.up(x))


class Experts(nn.Module):
    """Each expert takes a fixed number of tokens, so that all shapes are static."""

    def __init__(self, width: int, count: int = 32, chosen: int = 4) -> None:
        super().__init__()
        self.router, self.count, self.chosen, inner = (
            linear(width, count),
            count,
            chosen,
            width * 3 // 8,
        )
        self.gate_up = nn.Parameter(torch.randn(count, width, 2 * inner) / width**0.5)
        self.down = nn.Parameter(torch.randn(count, inner, width) / width**0.5)

    def forward(self, hidden: Tensor) -> Tensor:
        x = hidden.flatten(0, 1)
        weights, experts = self.router(x).float().softmax(-1).topk(self.chosen)
        weights = (weights / weights.sum(-1, keepdim=True)).to(x.dtype)
        capacity = max(8, len(x) * self.chosen * 5 // 4 // self.count)
        takes = experts.flatten() == torch.arange(self.count, device=x.device)[:, None]
        places = takes.cumsum(1).gather(0, experts.view(1, -1)).view_as(experts) - 1
        spare = self.count * capacity
        slots = torch.where(places < capacity, experts * capacity + places, spare)
        tokens = torch.arange(len(x), device=x.device)[:, None].expand_as(slots)
        sources = slots.new_zeros(spare + 1).scatter(0, slots.flatten(), tokens.flatten())[:spare]
        gate, up = (x[sources].view(self.count, capacity, -1) @ self.gate_up).chunk(2, -1)
        outputs = (F.silu(gate) * up @ self.down).flatten(0, 1)
        weights = weights * (slots < spare)
        return (outputs[slots.clamp(max=spare - 1)] * weights[..., None]).sum(1).view_as(hidden)


class DecoderLayer(nn.Module):
    def __init__(self, width: int, head: int, sparse: bool, cache: tuple[int, int] | None) -> None:
        super().__init__()
        self.first, self.second = RMSNorm(width), RMSNorm(width)
        self.attention = Attention(width, head, sparse, cache)
        self.mlp = Experts(width) if sparse else SwiGLU(width)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor) -> Tensor:
        x = x + self.attention(self.first(x), cos, sin, positions)
        return x + self.mlp(self.second(x))


class Decoder(nn.Module):
    """Gives the loss, or when it decodes the logits."""

    def __init__(
        self, width: int, vocabulary: int, layers: int, sparse: bool, cache: tuple[int, int] | None
    ) -> None:
        super().__init__()
        self.head_width = min(128, width // 4)
        self.embedding, self.norm = nn.Embedding(vocabulary, width), RMSNorm(width)
        self.layers = nn.ModuleList(
            DecoderLayer(width, self.head_width, sparse, cache) for _ in range(layers)
        )
        self.head = linear(width, vocabulary)

    def forward(self, tokens: Tensor, positions: Tensor, labels: Tensor | None = None) -> Tensor:
        x = self.embedding(tokens)
        steps = torch.arange(0, self.head_width, 2, device=x.device) / self.head_width
        angles = positions[:, None].float() / 10000**steps
        angles = torch.cat((angles, angles), -1)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        for layer in self.layers:
            x = layer(x, cos, sin, positions)
        logits = self.head(self.norm(x)).float()
        return logits if labels is None else F.cross_entropy(logits.flatten(0, 1), labels.flatten())


def attend(qkv: Tensor, norms: tuple[nn.Module, nn.Module] | None = None) -> Tensor:
    q, k, v = qkv.unflatten(-1, (3, -1, min(64, qkv.shape[-1] // 6))).permute(2, 0, 3, 1, 4)
    q, k = (norms[0](q), norms[1](k)) if norms else (q, k)
    return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)


def mlp(width: int, approximate: str) -> nn.Module:
    return nn.Sequential(
        nn.Linear(width, 4 * width), nn.GELU(approximate), nn.Linear(4 * width, width)
    )


class ViTBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = mlp(width, "none")

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.out(attend(self.qkv(self.first(x))))
        return x + self.mlp(self.second(x))


class ViT(nn.Module):
    def __init__(self, width: int, side: int, layers: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, 16, 16)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(1, (side // 16) ** 2 + 1, width))
        self.blocks = nn.Sequential(*(ViTBlock(width) for _ in range(layers)), nn.LayerNorm(width))
        self.head = nn.Linear(width, 1000)

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        x = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat((self.token.expand(len(x), -1, -1), x), 1) + self.positions
        return F.cross_entropy(self.head(self.blocks(x)[:, 0]).float(), labels)


class DiTBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width, elementwise_affine=False)
        self.q_norm, self.k_norm = RMSNorm(min(64, width // 2)), RMSNorm(min(64, width // 2))
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp, self.modulation = mlp(width, "tanh"), nn.Linear(width, 6 * width)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        shift, scale, gate, *second = self.modulation(F.silu(condition))[:, None].chunk(6, -1)
        qkv = self.qkv(self.norm(x) * (1 + scale) + shift)
        x = x + gate * self.out(attend(qkv, (self.q_norm, self.k_norm)))
        shift, scale, gate = second
        return x + gate * self.mlp(self.norm(x) * (1 + scale) + shift)


class DiT(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.enter, self.leave = nn.Linear(16, width), nn.Linear(width, 16)
        self.blocks = nn.ModuleList(DiTBlock(width) for _ in range(layers))

    def forward(self, patches: Tensor, condition: Tensor, noise: Tensor) -> Tensor:
        x = self.enter(patches)
        for block in self.blocks:
            x = block(x, condition)
        return F.mse_loss(self.leave(F.layer_norm(x, x.shape[-1:])).float(), noise.float())


class ResBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int, condition: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(nn.GroupNorm(32, n), nn.SiLU(), nn.Conv2d(n, outputs, 3, padding=1))
            for n in (inputs, outputs)
        )
        self.time = nn.Linear(condition, outputs)
        self.skip = nn.Identity() if inputs == outputs else nn.Conv2d(inputs, outputs, 1)

    def forward(self, x: Tensor, time: Tensor) -> Tensor:
        return self.skip(x) + self.second(self.first(x) + self.time(F.silu(time))[..., None, None])


class UNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.leave = (
            nn.Conv2d(4, width, 3, padding=1),
            nn.Conv2d(width, 4, 3, padding=1),
        )
        self.down, self.shrink = ResBlock(width, width, width), nn.Conv2d(width, width, 3, 2, 1)
        self.middle, self.up = ResBlock(width, 2 * width, width), ResBlock(3 * width, width, width)

    def forward(self, latents: Tensor, time: Tensor, noise: Tensor) -> Tensor:
        skip = self.down(self.enter(latents), time)
        x = F.interpolate(self.middle(self.shrink(skip), time), scale_factor=2.0)
        return F.mse_loss(self.leave(self.up(torch.cat((x, skip), 1), time)).float(), noise.float())


class Workload(NamedTuple):
    model: nn.Module
    inputs: tuple[Tensor, ...]
    trains: bool = True


def decoder(tiny: bool, layers: int, sparse: bool, trains: bool) -> Workload:
    width, vocabulary = (32, 48) if tiny else (2048 if sparse else 4096, 32000)
    batch, length = (2, 8) if tiny else (2, 2048) if trains else (16, 1024)
    model = Decoder(width, vocabulary, layers, sparse, None if trains else (batch, length))
    tokens = torch.randint(vocabulary, (batch, length if trains else 1))
    if trains:
        return Workload(model, (tokens, torch.arange(length), tokens.roll(-1, 1)))
    return Workload(model, (tokens, torch.tensor([length - 1])), False)


def vit(tiny: bool, layers: int) -> Workload:
    width, side, batch = (32, 32, 2) if tiny else (1024, 224, 64)
    inputs = torch.randn(batch, 3, side, side), torch.randint(1000, (batch,))
    return Workload(ViT(width, side, layers), inputs)


def dit(tiny: bool, layers: int) -> Workload:
    width, tokens, batch = (32, 6, 2) if tiny else (1536, 1024, 8)
    patches, noise = torch.randn(batch, tokens, 16), torch.randn(batch, tokens, 16)
    return Workload(DiT(width, layers), (patches, torch.randn(batch, width), noise))


def unet(tiny: bool, layers: int) -> Workload:
    width, side, batch = (32, 4, 2) if tiny else (320, 64, 8)
    latents, noise = (torch.randn(batch, side, side, 4).movedim(3, 1) for _ in range(2))
    model = UNet(width).to(memory_format=torch.channels_last)
    return Workload(model, (latents, torch.randn(batch, width), noise))


# Each takes whether it is to be tiny, and a number of layers.
WORKLOADS: dict[str, Callable[[bool, int], Workload]] = {
    "llama-train": lambda tiny, layers: decoder(tiny, layers, False, True),
    "llama-decode": lambda tiny, layers: decoder(tiny, layers, False, False),
    "moe-train": lambda tiny, layers: decoder(tiny, layers, True, True),
    "moe-decode": lambda tiny, layers: decoder(tiny, layers, True, False),
    "vit": vit,
    "dit": dit,
    "unet": unet,
}
