"""What every PyTorch baseline shares: a scikit-learn classifier around one training loop."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from tqdm import tqdm

from alzlearn.compute.checks import PartlyLabelledMixin, check_count, new_rows, training_rows

Loss = Callable[[Tensor], Tensor]  # from row numbers to the mean loss of those rows

AS_TORCH_NEEDS = {"dtype": np.float32, "order": "C", "force_writeable": True}
EVALUATION_BATCH = 256
# Muon moves a kernel by STEP times the learning rate, as a share of its own length.
MOMENTUM, STEP = 0.8, 6.0


class NetworkClassifier(PartlyLabelledMixin, BaseEstimator, ABC):
    """A network trained on cross-entropy with early stopping. Subclasses build the network.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    network_ : torch.nn.Module
        The trained network, on the CPU, from flat rows to one logit a class.
    validation_loss_ : list of float
        The loss on the held-out training rows after each epoch.
    """

    max_epochs: int
    learning_rate: float
    validation_fraction: float
    random_state: int | np.random.RandomState | None

    @abstractmethod
    def _build(self, X: Tensor, rows: Tensor) -> nn.Module:
        """Return the network to fine-tune, on the device of `X`, pretrained on `rows` if at all."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Train on the rows of `X`, holding some out to decide when to stop.

        Rows that `y` marks with -1 have no label, and are left out.
        """
        check_count("max_epochs", self.max_epochs)
        fraction = self.validation_fraction
        if not isinstance(fraction, Real) or not 0 <= float(fraction) < 1:
            raise ValueError(f"validation_fraction must be from 0 to below 1, not {fraction!r}.")
        X, is_labelled, classes = training_rows(self, X, y, **AS_TORCH_NEEDS)
        inputs = torch.as_tensor(X if is_labelled.all() else X[is_labelled], device=device())
        targets = torch.as_tensor(classes, device=device())

        with seeded(check_random_state(self.random_state)):
            rows, validation_rows = split_rows(classes, fraction)
            network = self._build(inputs, rows)
            self.validation_loss_ = train(
                network,
                lambda batch: cross_entropy(
                    network(inputs[batch]), targets[batch], label_smoothing=0.1
                ),
                rows,
                validation_rows,
                epochs=self.max_epochs,
                learning_rate=self.learning_rate,
                description=type(self).__name__,
            )
        self.network_: nn.Module = network.cpu()
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return each row's probability of each class, in the order of `classes_`."""
        X = new_rows(self, X, "network_", **AS_TORCH_NEEDS)
        network = copy.deepcopy(self.network_).to(device())
        with torch.no_grad():
            batches = torch.as_tensor(X).split(EVALUATION_BATCH)
            logits = torch.cat([network(batch.to(device())) for batch in batches])
        return logits.softmax(dim=1).cpu().numpy()

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each row's most probable class."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]


def device() -> torch.device:
    """Return the GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def seeded(rng: np.random.RandomState) -> Iterator[None]:
    """Seed PyTorch from `rng` inside the block, and leave its own random stream as it was."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(rng.randint(2**31 - 1))
        yield


def split_rows(classes: np.ndarray, validation_fraction: float) -> tuple[Tensor, Tensor]:
    """Draw training and validation rows, holding out that fraction of each class, rounded down."""
    order = torch.randperm(len(classes)).numpy()
    held_out = np.zeros(len(classes), dtype=bool)
    for label in np.unique(classes):
        members = order[classes[order] == label]
        held_out[members[: int(validation_fraction * len(members))]] = True
    return torch.tensor(np.flatnonzero(~held_out)), torch.tensor(np.flatnonzero(held_out))


def train(
    module: nn.Module,
    loss: Loss,
    rows: Tensor,
    validation_rows: Tensor | None = None,
    *,
    epochs: int,
    learning_rate: float,
    patience: int = 10,
    description: str = "",
) -> list[float]:
    """Minimise `loss` over the weights of `module` on a one-cycle schedule.

    Convolutions' kernels are moved by Muon, and all other weights by AdamW. With validation rows,
    their loss after each epoch is returned. Training then stops after `patience` epochs without a
    lower one, and the weights of the best epoch are kept.
    """
    batch_size = np.clip(len(rows) // 100, 32, 128)  # so that a small set gets enough steps
    n_batches = math.ceil(len(rows) / batch_size)
    velocities = {each: torch.zeros_like(each) for each in module.parameters() if each.ndim == 4}
    others = [weights for weights in module.parameters() if weights.ndim != 4]
    adam = torch.optim.AdamW(others, learning_rate, weight_decay=0.01, fused=True)
    steps = epochs * n_batches
    # The rate climbs for the first fifth of the steps, then falls to nothing.
    rates = iter(np.interp(np.arange(steps) + 0.5, [0, steps / 5, steps], [0, learning_rate, 0]))
    curve: list[float] = []
    best_weights = None
    with tqdm(desc=description, total=steps, delay=2, leave=False) as progress:
        for epoch in range(epochs):
            module.train()
            # Batches of equal size, since batch normalisation fails on a last batch of one.
            for batch in rows[torch.randperm(len(rows))].tensor_split(n_batches):
                module.zero_grad()
                loss(batch).backward()
                adam.param_groups[0]["lr"] = rate = float(next(rates))
                adam.step()
                for kernel, velocity in velocities.items():
                    _muon_step(kernel, velocity, rate)
                progress.update()
            module.eval()
            if validation_rows is not None and len(validation_rows):
                curve.append(_mean_loss(loss, validation_rows))
                best_epoch = int(np.argmin(curve))
                if best_epoch == epoch:
                    best_weights = copy.deepcopy(module.state_dict())
                elif epoch - best_epoch >= patience:
                    break
    if best_weights is not None:
        module.load_state_dict(best_weights)
    module.zero_grad()  # or the gradients would be kept with the fitted model
    return curve


@torch.no_grad()
def _mean_loss(loss: Loss, rows: Tensor) -> float:
    return sum(len(part) * loss(part).item() for part in rows.split(EVALUATION_BATCH)) / len(rows)


@torch.no_grad()
def _muon_step(kernel: Tensor, velocity: Tensor, rate: float) -> None:
    """Momentum whose every direction gets a step of about equal size (Jordan et al. 2024).

    It is for convolutions that batch normalisation follows.
    PyTorch's own takes no convolutions, and works in bfloat16, which most processors emulate.
    """
    assert kernel.grad is not None
    velocity.mul_(MOMENTUM).add_(kernel.grad)
    ahead = kernel.grad.add(velocity, alpha=MOMENTUM).flatten(1)
    # Batch normalisation hides a kernel's length, which is held so that steps stay alike.
    kernel.mul_(min(ahead.shape) ** 0.5 / kernel.norm())
    kernel.sub_(orthogonalise(ahead).view(kernel.shape), alpha=STEP * rate)


def orthogonalise(matrix: Tensor) -> Tensor:
    """The matrix with its larger singular values brought near 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
