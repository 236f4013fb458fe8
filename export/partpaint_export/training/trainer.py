"""All that changes as a run goes on, and the step that changes it."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from partpaint_export.training import team
from partpaint_export.training.batches import Batch
from partpaint_export.training.checkpoint import Weights
from partpaint_export.training.recipes.base import Recipe

LEAST_AVERAGING_RATE = 0.004
WARM_UP_STEPS = 3


class Trainer:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.step = recipe, 0
        self.average = copy.deepcopy(recipe.generator).requires_grad_(False).eval()
        self.device = next(recipe.parameters()).device
        self._objective: Callable[[Batch], tuple[Tensor, Tensor]] = recipe
        if team.size() > 1:
            self._objective = DistributedDataParallel(recipe)
        self._update: Callable[[Batch], None] = self._descend
        self._sums, self._summed = torch.zeros(len(recipe.terms), device=self.device), 0

    def take_step(self, batch: Batch, progress: float) -> None:
        self.recipe.prepare(self.step, progress, batch)
        self._update(batch)
        # The average spans about the last fifth of a short run, so that it does not hold on to its start.
        rate = max(LEAST_AVERAGING_RATE, 5 / (self.step + 5))
        with torch.no_grad():
            torch._foreach_lerp_(list(self.average.parameters()), list(self.recipe.generator.parameters()), rate)
        self.step += 1
        self._summed += 1

    def losses(self) -> dict[str, float]:
        """Their means over all processes since the last call. It waits for the device."""
        means = team.mean(self._sums / self._summed).tolist()
        self._sums.zero_()
        self._summed = 0
        return dict(zip(self.recipe.terms, means, strict=True))

    def tensors(self) -> Weights:
        """The live tensors, by their names in a checkpoint."""
        found = {name: value for name, value in self.recipe.state_dict().items() if not name.startswith("frozen.")}
        found |= self.average.state_dict(prefix="average.")
        names: dict[Tensor, str] = {parameter: name for name, parameter in self.recipe.named_parameters()}
        for optimiser in self.recipe.optimisers:
            for parameter, state in optimiser.state.items():
                found |= {f"optimiser.{names[parameter]}.{key}": value for key, value in state.items()}
        return found

    def restore(self, saved: Weights) -> None:
        for name, value in self.tensors().items():
            value.copy_(saved[name])

    def compile(self, batch: Batch) -> None:
        """Compiles the objective and, on one GPU, captures the whole step. The steps that this takes are undone."""
        before = {name: value.clone() for name, value in self.tensors().items()}
        self.recipe.prepare(0, 0, batch)  # cuDNN tunes itself for this too, before the clock starts
        self._objective = torch.compile(self._objective, dynamic=False)
        if self.device.type == "cuda" and team.size() == 1:
            self._update = _captured(self._descend, batch)
        else:
            for _ in range(WARM_UP_STEPS):
                self._descend(batch)
        self.restore(before)
        self._sums.zero_()

    def _descend(self, batch: Batch) -> None:
        loss, terms = self._objective(batch)
        loss.backward()
        for optimiser in self.recipe.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        self._sums += terms


def _captured(descend: Callable[[Batch], None], batch: Batch) -> Callable[[Batch], None]:
    inputs, stream, graph = Batch(*map(torch.clone, batch)), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            descend(inputs)
    torch.cuda.synchronize()
    # The loader's thread goes on pinning memory, which a global capture would take for an error.
    with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
        descend(inputs)

    def replay(batch: Batch) -> None:
        for held, given in zip(inputs, batch, strict=True):
            held.copy_(given)
        graph.replay()

    return replay
