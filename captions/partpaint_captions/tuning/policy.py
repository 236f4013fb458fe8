"""A captioner that can be trained: it samples captions, and says how likely it finds them."""

from collections.abc import Callable
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import LogitsProcessorList
from transformers.pytorch_utils import Conv1D

from partpaint_captions.captioner import Captioner, Inputs

RANK = 16


class Policy:
    """Low-rank adapters on all but the vision encoder, which therefore need see each picture only once."""

    def __init__(self, captioner: Captioner) -> None:
        self.captioner, model = captioner, captioner.model
        encoder = model.get_encoder() if model.config.is_encoder_decoder else model.get_encoder(modality="image")
        fixed = {model.get_output_embeddings()}
        if encoder is not model:
            encoder.forward = _once_per_picture(encoder.forward)
            fixed |= set(encoder.modules())
        tied = {id(module.weight) for module in model.modules() if isinstance(module, torch.nn.Embedding)}
        targets = [
            name
            for name, module in model.named_modules()
            if isinstance(module, torch.nn.Linear | Conv1D) and module not in fixed and id(module.weight) not in tied
        ]
        self.adapted = get_peft_model(model, LoraConfig(r=RANK, lora_alpha=2 * RANK, target_modules=targets)).eval()
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}

    def draw(self, inputs: Inputs, samples: int) -> torch.Tensor:
        """Whole sequences: the greedy one, then the samples. One batch decodes them all."""
        # A sampled image token would ask for a second picture when the caption is scored.
        image_token = getattr(self.captioner.model.config, "image_token_id", None)
        return self.captioner.generate(
            inputs, do_sample=True, num_return_sequences=samples + 1, temperature=1.0, top_k=0, top_p=1.0,
            logits_processor=LogitsProcessorList([_first_is_greedy]),
            suppress_tokens=None if image_token is None else [image_token],
        )  # fmt: skip

    def log_likelihoods(self, inputs: Inputs, sequences: torch.Tensor) -> torch.Tensor:
        """Of each sequence's caption, with the token that ends it and without the padding after that."""
        model, start, count = self.captioner.model, self.captioner.prompt_length(inputs), len(sequences)
        given = {name: torch.cat([value] * count) for name, value in inputs.items()}
        if model.config.is_encoder_decoder:
            given["decoder_input_ids"] = sequences
        else:
            for name in [name for name in given if name.endswith("token_type_ids")]:
                given[name] = torch.nn.functional.pad(given[name], (0, sequences.shape[1] - start))
            given |= {"input_ids": sequences, "attention_mask": torch.ones_like(sequences)}
        tokens = sequences[:, start:]
        logits = model(**given).logits[:, -tokens.shape[1] - 1 : -1]
        each = -torch.nn.functional.cross_entropy(logits.transpose(1, 2), tokens, reduction="none")
        ends = torch.isin(tokens, torch.tensor(self._end_tokens(), device=tokens.device)).int()
        return (each * (ends.cumsum(1) == ends)).sum(1)

    def _end_tokens(self) -> list[int]:
        stated, tokenizer = self.captioner.model.generation_config.eos_token_id, self.captioner.tokenizer
        ends = [*(stated if isinstance(stated, list) else [stated]), tokenizer.eos_token_id, tokenizer.sep_token_id]
        return [end for end in ends if end is not None]


def _first_is_greedy(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
    scores[0, scores[0] < scores[0].max()] = -torch.inf
    return scores


def _once_per_picture(encode: Callable[..., Any]) -> Callable[..., Any]:
    """The encoder costs more than all the rest of a step. It is given the same picture for every caption."""
    last: dict[str, Any] = {}

    def encode_once(*positional: Any, **named: Any) -> Any:
        tensors = [value for value in (*positional, *named.values()) if torch.is_tensor(value)]
        count = len(tensors[0])
        if not all(len(tensor) == count and (tensor == tensor[:1]).all() for tensor in tensors):
            return encode(*positional, **named)
        if not last or not torch.equal(last["picture"], tensors[0][:1]):
            first, first_named = _each_tensor((positional, named), lambda tensor: tensor[:1])
            last.update(picture=tensors[0][:1], encoded=encode(*first, **first_named))
        return _each_tensor(last["encoded"], lambda tensor: torch.cat([tensor] * count))

    return encode_once


def _each_tensor(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if isinstance(value, dict):
        return type(value)(**{name: _each_tensor(each, change) for name, each in value.items()})
    if isinstance(value, tuple):
        return tuple(_each_tensor(each, change) for each in value)
    return change(value) if torch.is_tensor(value) else value
