"""The training loop (Rennie et al., 2017): a sampled caption is made likelier by as much as it beats the greedy one."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from tqdm import tqdm

from partpaint.errors import PartPaintError
from partpaint_captions.captioner import Captioner
from partpaint_captions.tuning.cider import Cider
from partpaint_captions.tuning.masked import masked_photo
from partpaint_captions.tuning.policy import Policy
from partpaint_captions.tuning.references import Example
from partpaint_captions.tuning.run import Run

SAVE_SECONDS = 60


@dataclass(frozen=True)
class Settings:
    captioner: str
    batch: int
    samples: int
    learning_rate: float
    held_out: int
    seed: int


def tune(examples: list[Example], folder: Path, steps: int, settings: Settings) -> dict[str, Any]:
    """Trains until `steps` are done in all, saves the captioner, and returns its scores."""
    if len(examples) < settings.held_out + 2:  # with one photo no word is rare, and every reward is zero
        raise PartPaintError(f"there are only {len(examples)} photos with captions: lower --held-out, or add more")
    listing = json.dumps([(example.photo.name, example.references) for example in examples])
    run = Run(folder, asdict(settings) | {"set of captions": hashlib.sha256(listing.encode()).hexdigest()[:12]})
    shuffled = [examples[index] for index in np.random.default_rng(settings.seed).permutation(len(examples))]
    held_out, training = shuffled[: settings.held_out], shuffled[settings.held_out :]

    torch.manual_seed(settings.seed)
    policy = Policy(Captioner(settings.captioner))
    done = _train(policy, training, run, steps, settings)
    scores = {"steps": done, **_score(policy, held_out, settings.seed)}
    policy.adapted.merge_and_unload()
    run.save_captioner(policy.captioner)
    run.save_scores(scores)
    return scores


def _train(policy: Policy, examples: list[Example], run: Run, steps: int, settings: Settings) -> int:
    optimiser, done = torch.optim.Adam(policy.weights.values(), settings.learning_rate), 0
    if run.state:
        policy.captioner.model.load_state_dict(run.state["weights"], strict=False)
        optimiser.load_state_dict(run.state["optimiser"])
        done = run.state["steps"]
    cider, saved_at = Cider([example.references for example in examples]), -np.inf
    progress = tqdm(range(done, steps), "tuning", steps, initial=done, unit="step", disable=None)
    for step in progress:
        rewards = []
        for index in range(step * settings.batch, (step + 1) * settings.batch):
            # All that is random follows from the index, so a resumed run is the run that was never stopped.
            epoch, place = divmod(index, len(examples))
            example = examples[np.random.default_rng((settings.seed, 1, epoch)).permutation(len(examples))[place]]
            random = np.random.default_rng((settings.seed, 2, index))
            torch.manual_seed(random.integers(1 << 62))
            if picture := masked_photo(example.photo, random):
                rewards.append(add_gradients(policy, picture, example.references, cider, settings.samples))
        torch.nn.utils.clip_grad_norm_(policy.weights.values(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        progress.set_postfix(cider=f"{np.mean(rewards or [0]):.2f}")
        if step + 1 == steps or time.monotonic() - saved_at > SAVE_SECONDS:
            run.save_state(steps=step + 1, weights=policy.weights, optimiser=optimiser.state_dict())
            saved_at = time.monotonic()
    return max(done, steps)


def add_gradients(policy: Policy, picture: Image.Image, references: list[str], cider: Cider, samples: int) -> float:
    """Returns the greedy caption's reward."""
    captioner = policy.captioner
    inputs = captioner.inputs(picture)
    sequences = policy.draw(inputs, samples)
    captions = [captioner.text(tokens) for tokens in sequences[:, captioner.prompt_length(inputs) :]]
    baseline, *rewards = (cider.score(caption, references) for caption in captions)
    likelihoods = policy.log_likelihoods(inputs, sequences[1:])
    (-(likelihoods.new_tensor(rewards) - baseline) * likelihoods).mean().backward()
    return baseline


def _score(policy: Policy, examples: list[Example], seed: int) -> dict[str, Any]:
    cider, photos, scores = Cider([example.references for example in examples]), [], []
    for index, example in enumerate(tqdm(examples, "scoring", unit="photo", disable=None)):
        if picture := masked_photo(example.photo, np.random.default_rng((seed, 3, index))):
            with policy.adapted.disable_adapter():
                before = policy.captioner.describe(picture)
            after = policy.captioner.describe(picture)
            photos.append({"photo": example.photo.name, "before": before, "after": after})
            scores.append([cider.score(caption, example.references) for caption in (before, after)])
    if len(photos) < 2:
        raise PartPaintError("fewer than two of the held-out photos can be read: mend them, and run this again")
    befores, afters = np.transpose(scores)
    error = (afters - befores).std(ddof=1) / np.sqrt(len(photos))
    return {"before": befores.mean(), "after": afters.mean(), "standard_error": error, "captions": photos}
