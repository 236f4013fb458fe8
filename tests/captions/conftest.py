"""Real classes of diffusers and transformers, with tiny random weights."""

import string

import pytest

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "red", "blue", "wall", "sky"]


@pytest.fixture(scope="session")
def tiny_pipeline(tmp_path_factory):
    import torch
    from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionInpaintPipeline, UNet2DConditionModel
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    torch.manual_seed(0)
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    vocabulary = {token: index for index, token in enumerate(["<|startoftext|>", "<|endoftext|>", *letters])}
    small = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    text = CLIPTextConfig(
        vocab_size=len(vocabulary), hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1,
        bos_token_id=0, eos_token_id=1,
    )  # fmt: skip
    pipeline = StableDiffusionInpaintPipeline(
        vae=AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2, up_block_types=["UpDecoderBlock2D"] * 2, **small
        ),
        text_encoder=CLIPTextModel(text),
        tokenizer=CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77),
        unet=UNet2DConditionModel(
            sample_size=32, in_channels=9, cross_attention_dim=8, attention_head_dim=2,
            down_block_types=["DownBlock2D"] * 2, up_block_types=["UpBlock2D"] * 2, **small,
        ),
        scheduler=DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None, feature_extractor=None, requires_safety_checker=False,
    )  # fmt: skip
    pipeline.save_pretrained(folder := tmp_path_factory.mktemp("pipeline"))
    return folder


@pytest.fixture(scope="session")
def tiny_captioners(tmp_path_factory):
    """One of each family that does not chat: a decoder that attends to the picture, and an encoder with a decoder."""
    import torch
    import transformers as hf

    torch.manual_seed(0)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    vision = small | {"image_size": 32, "patch_size": 16, "initializer_range": 0.2}
    text = small | {"vocab_size": len(WORDS), "initializer_range": 0.2, "pad_token_id": 0}
    blip = hf.BlipConfig(
        text_config=text | {"bos_token_id": 2, "sep_token_id": 3, "eos_token_id": 3},
        vision_config=vision,
        initializer_range=0.2,
    )
    pair = hf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(hf.ViTConfig(**vision), hf.BertConfig(**text))
    models = {"blip": hf.BlipForConditionalGeneration(blip), "pair": hf.VisionEncoderDecoderModel(pair)}
    models["pair"].generation_config.update(decoder_start_token_id=2, eos_token_id=3, pad_token_id=0)
    folder = tmp_path_factory.mktemp("captioners")
    for name, model in models.items():
        tokenizer = hf.BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)})
        for part in (model, tokenizer, hf.BlipImageProcessor(size={"height": 32, "width": 32})):
            part.save_pretrained(folder / name)
    return folder
