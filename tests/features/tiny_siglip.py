import torch


def save_siglip(folder):
    """Writes a tiny untrained SigLIP with no tokenizer, and returns it."""
    from transformers import SiglipConfig, SiglipModel

    torch.manual_seed(0)
    tower = {"hidden_size": 24, "intermediate_size": 41, "num_hidden_layers": 7, "num_attention_heads": 2}
    vision = tower | {"image_size": 32, "patch_size": 8}
    model = SiglipModel(SiglipConfig(vision_config=vision, text_config=tower)).eval().requires_grad_(False)
    for weight in model.vision_model.parameters():
        weight.add_(torch.randn_like(weight), alpha=0.1)
    model.save_pretrained(folder)
    return model
