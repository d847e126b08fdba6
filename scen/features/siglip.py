"""SigLIP's image tower as timm's vision transformer, from weights in the layout of transformers."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from timm.layers.pos_embed import resample_abs_pos_embed
from timm.models import VisionTransformer
from torch import Tensor, nn

# What config.json means where it is silent.
_DEFAULTS = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "patch_size": 16,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}
_TOWER = "vision_model."
_RENAMED = {
    "embeddings.patch_embedding": "patch_embed.proj",
    "embeddings.position_embedding.weight": "pos_embed",
    "encoder.layers": "blocks",
    "layer_norm": "norm",
    "self_attn": "attn",
    "out_proj": "proj",
    "post_layernorm": "norm",
    "head.probe": "attn_pool.latent",
    "head.attention": "attn_pool",
    "head.layernorm": "attn_pool.norm",
    "head.mlp": "attn_pool.mlp",
}


def load_siglip(folder: Path, size: int) -> Any:
    """The file is mapped into memory, so the text tower's part of it is never read."""
    config = _DEFAULTS | json.loads((folder / "config.json").read_bytes())["vision_config"]
    model: Any = VisionTransformer(
        img_size=size,
        patch_size=config["patch_size"],
        embed_dim=config["hidden_size"],
        depth=config["num_hidden_layers"],
        num_heads=config["num_attention_heads"],
        mlp_ratio=(config["intermediate_size"] + 0.5) / config["hidden_size"],  # timm rounds the width down.
        act_layer=config["hidden_act"].replace("_pytorch", ""),
        norm_layer=partial(nn.LayerNorm, eps=config["layer_norm_eps"]),
        num_classes=0,
        class_token=False,
        global_pool="map",
        weight_init="skip",
        device="meta",
    )
    with safe_open(folder / "model.safetensors", "pt") as file:
        names = [name for name in file.keys() if name.startswith(_TOWER)]  # noqa: SIM118
        weights = {_timm_name(name): file.get_tensor(name).float() for name in names}
    try:
        _rearrange(weights, len(model.blocks), list(model.patch_embed.grid_size))
    except KeyError as error:
        raise RuntimeError(f"model.safetensors lacks {error}") from None
    model.load_state_dict(weights, assign=True)
    model.pretrained_cfg = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
    return model


def _timm_name(name: str) -> str:
    return re.sub("|".join(map(re.escape, _RENAMED)), lambda old: _RENAMED[old[0]], name.removeprefix(_TOWER))


def _rearrange(weights: dict[str, Tensor], depth: int, grid: list[int]) -> None:
    """timm joins and splits attention's projections otherwise, and has a position for each of our patches."""
    for kind in ("weight", "bias"):
        for block in range(depth):
            parts = [weights.pop(f"blocks.{block}.attn.{part}_proj.{kind}") for part in "qkv"]
            weights[f"blocks.{block}.attn.qkv.{kind}"] = torch.cat(parts)
        query, key, value = weights.pop(f"attn_pool.in_proj_{kind}").chunk(3)
        weights[f"attn_pool.q.{kind}"] = query.clone()
        weights[f"attn_pool.kv.{kind}"] = torch.cat([key, value])
    positions = resample_abs_pos_embed(weights["pos_embed"][None], grid, num_prefix_tokens=0, antialias=False)
    weights["pos_embed"] = positions.contiguous()
