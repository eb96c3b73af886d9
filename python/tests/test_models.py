"""The modules, and whole models against eager PyTorch."""

import copy
from typing import Any

import pytest
import torch
import transformers
from functorch.compile import make_boxed_func
from support import DEVICE, assert_near, rand, some
from torch import Tensor, nn

import norm_torch as nt
from norm_torch._backend import inductor, listening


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


_DECODERS = """
    llama qwen3 gemma2 gemma3_text phi3 olmo2 glm4 granite cohere gpt2 gpt_neox mixtral qwen3_moe
    deepseek_v3 gpt_oss llama4_text mamba2 starcoder2
"""
_VISION: dict[str, dict[str, Any]] = {
    "vit": {"patch_size": 4},
    "dinov2": {"patch_size": 4},
    "swin": {"embed_dim": 8, "depths": [2], "num_heads": [2], "window_size": 2, "patch_size": 2},
    "convnext": {"hidden_sizes": [8, 16], "depths": [1, 1], "num_stages": 2},
    "resnet": {"embedding_size": 8, "hidden_sizes": [16], "depths": [1]},
    "poolformer": {"hidden_sizes": [8], "depths": [1], "num_encoder_blocks": 1},
}
KINDS = [*_DECODERS.split(), "bert", "t5", *_VISION]
_TINY = {
    **dict.fromkeys(["hidden_size", "d_model", "moe_intermediate_size", "d_ff"], 32),
    **dict.fromkeys(["intermediate_size", "intermediate_size_mlp", "vocab_size"], 48),
    **dict.fromkeys(["num_hidden_layers", "num_decoder_layers", "n_group", "topk_group"], 1),
    **dict.fromkeys(["num_attention_heads", "num_key_value_heads", "num_experts_per_tok"], 2),
    **dict.fromkeys(["num_local_experts", "num_experts", "n_routed_experts"], 4),
    **dict.fromkeys(["head_dim", "d_kv", "q_lora_rank", "kv_lora_rank", "image_size"], 16),
    **dict.fromkeys(["qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim"], 16),
    **dict.fromkeys(["pad_token_id", "bos_token_id", "eos_token_id", "first_k_dense_replace"], 0),
}
_MAMBA = {"num_heads": 4, "n_groups": 1, "state_size": 4, "chunk_size": 4}


def build(kind: str) -> tuple[nn.Module, dict[str, Any]]:
    """A model of one layer, with random norms, and its inputs."""
    defaults = transformers.AutoConfig.for_model(kind)
    sizes = {name: value for name, value in _TINY.items() if hasattr(defaults, name)}
    if kind in ("swin", "convnext", "resnet", "poolformer"):
        sizes = {"image_size": 16}
    config = transformers.AutoConfig.for_model(
        kind, **sizes | _VISION.get(kind, {}) | (_MAMBA if kind == "mamba2" else {})
    )
    tokens = torch.randint(1, 48, (2, 6), device=DEVICE)
    task, inputs = "CausalLM", {"input_ids": tokens, "labels": tokens, "use_cache": False}
    if kind == "t5":
        inputs["decoder_input_ids"] = tokens
    if kind in _VISION:
        task, inputs = (
            "ImageClassification",
            {"pixel_values": rand(2, 3, 16, 16), "labels": tokens[:, 0] % 2},
        )
    task = {"bert": "MaskedLM", "t5": "Seq2SeqLM"}.get(kind, task)
    options = (
        {"experts_implementation": "batched_mm"}
        if hasattr(config, "num_experts_per_tok") and "llama4" not in kind
        else {}
    )
    model = getattr(transformers, f"AutoModelFor{task}").from_config(config, **options).to(DEVICE)
    for parameter in (p for p in model.parameters() if p.dim() == 1):
        parameter.data += torch.randn_like(parameter) / 4
    return model.train(kind == "resnet"), inputs


def check_model(original: nn.Module, ours: Any, inputs: dict[str, Any]) -> None:
    def outcome(model: Any) -> list[Tensor]:
        output = model(**inputs)
        grads = torch.autograd.grad(output.loss, list(model.parameters()), materialize_grads=True)
        return [output.loss, output.logits, *model.buffers(), *grads]

    with torch.backends.cudnn.flags(allow_tf32=False):
        actual, expected = outcome(ours), outcome(original)
    for got, want in zip(actual, expected, strict=True):
        assert got.shape == want.shape and got.dtype == want.dtype
        assert (got.double() - want.double()).norm() <= 2e-4 * want.double().norm() + 2e-6


@pytest.mark.parametrize("kind", some([kind for kind in KINDS if kind != "resnet"], 19))
def test_swapped_model(kind: str) -> None:
    original, inputs = build(kind)
    swapped = copy.deepcopy(original)
    norms = {name for name, module in original.named_modules() if "Norm" in type(module).__name__}
    assert norms <= set(nt.swap(swapped))
    check_model(original, swapped, inputs)


def interpret(module: Any, inputs: Any, is_inference: bool = False, **_: Any) -> Any:
    """Inductor's passes, without its C++ compiler, which takes half a minute for each model."""
    steps = inductor.compile_fx
    mode = torch._guards.detect_fake_mode(inputs)
    with torch.no_grad(), inductor.virtualized.V.set_fake_mode(mode):
        steps.view_to_reshape(module)
        steps.fake_tensor_prop(module, inputs)
        steps._recursive_post_grad_passes(module, is_inference=is_inference)
    module.recompile()
    return make_boxed_func(module.forward)


@pytest.mark.parametrize("kind", some(KINDS, 99))
def test_compiled_model(kind: str, monkeypatch: pytest.MonkeyPatch) -> None:
    if DEVICE == "cpu":
        steps = inductor.compile_fx
        own = steps.compile_fx
        monkeypatch.setattr(
            steps, "compile_fx", lambda *a, **k: own(*a, **{"inner_compile": interpret} | k)
        )
    torch.compiler.reset()
    original, inputs = build(kind)
    with listening() as graphs:
        check_model(original, torch.compile(copy.deepcopy(original), backend="norm"), inputs)
    assert {graph.title for graph in graphs if graph.launches} == {"forward", "backward"}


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
