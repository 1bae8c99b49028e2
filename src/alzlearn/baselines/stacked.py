"""The deep belief network and the stacked denoising autoencoder: layers pretrained one by one."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from alzlearn.baselines.network import NetworkClassifier, train
from alzlearn.compute.checks import check_count, check_layers


class TiedLayer(nn.Module):
    """Sigmoid hidden units over visible units, with the same weights up and down.

    The visible units are Gaussian with variance 1 if `gaussian`, and otherwise Bernoulli.
    """

    def __init__(self, n_visible: int, n_hidden: int, gaussian: bool) -> None:
        super().__init__()
        self.up = nn.Linear(n_visible, n_hidden)
        self.visible_bias = nn.Parameter(torch.zeros(n_visible))
        self.gaussian = gaussian

    def forward(self, visible: Tensor) -> Tensor:
        return self.up(visible).sigmoid()

    def down(self, hidden: Tensor) -> Tensor:
        """Return the visible units' means if they are Gaussian, and otherwise their logits."""
        return hidden @ self.up.weight + self.visible_bias

    def loss(self, visible: Tensor) -> Tensor:
        """Return what pretraining minimises on these rows."""
        raise NotImplementedError


class RBM(TiedLayer):
    """A restricted Boltzmann machine, trained by one step of contrastive divergence."""

    def free_energy(self, visible: Tensor) -> Tensor:
        """Return F(v) for each row, where the model's probability of v is ∝ exp(−F(v))."""
        if self.gaussian:
            own = (visible - self.visible_bias).square().sum(dim=1) / 2
        else:
            own = -visible @ self.visible_bias
        return own - softplus(self.up(visible)).sum(dim=1)

    def loss(self, visible: Tensor) -> Tensor:
        with torch.no_grad():
            mean = self.down(_coin_flips(self(visible)))
            dreamt = mean if self.gaussian else _coin_flips(mean.sigmoid())
        # With the dream held fixed, the gradient of this gap is the contrastive divergence update.
        return (self.free_energy(visible) - self.free_energy(dreamt)).mean()


class DenoisingAutoencoder(TiedLayer):
    """An autoencoder that restores its input after a quarter of the values are set to zero."""

    def loss(self, visible: Tensor) -> Tensor:
        restored = self.down(self(visible * (torch.rand_like(visible) >= 0.25)))
        if self.gaussian:
            return (restored - visible).square().mean() / 2
        return binary_cross_entropy_with_logits(restored, visible)


class Dropout(nn.Module):
    """Dropout from uniform draws, which on a CPU are much cheaper than those of `nn.Dropout`."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or self.rate == 0:
            return values
        return values * torch.rand_like(values).ge_(self.rate).div_(1 - self.rate)


def pretrained_stack(
    kind: type[TiedLayer],
    sizes: Sequence[int],
    X: Tensor,
    rows: Tensor,
    *,
    epochs: int,
    learning_rate: float,
    dropout: tuple[float, float],
) -> nn.Sequential:
    """Train layers of these sizes one at a time, each on the output of those below it.

    Input that spans most of [0, 1] is read as probabilities. Any other is standardised and gets
    Gaussian visible units. The stack comes back ready for fine-tuning, with `dropout` as the rates
    on its input and on each hidden layer.
    """
    check_layers(sizes, "units")
    if not all(0 <= rate < 1 for rate in dropout):
        raise ValueError(f"dropout rates must be at least 0 and below 1, not {dropout}.")
    gaussian = bool(X.min() < 0 or X.max() > 1 or X.max() - X.min() <= 0.5)
    stack = nn.Sequential(_Standardise(X) if gaussian else nn.Identity(), Dropout(dropout[0]))
    for depth, (n_visible, n_hidden) in enumerate(zip([X.shape[1], *sizes], sizes, strict=False)):
        layer = kind(n_visible, n_hidden, gaussian and depth == 0).to(X.device)
        stack.eval()

        def loss(batch: Tensor, layer: TiedLayer = layer) -> Tensor:
            with torch.no_grad():
                visible = stack(X[batch])
            return layer.loss(visible)

        name = f"{kind.__name__} {depth + 1}"
        train(layer, loss, rows, epochs=epochs, learning_rate=learning_rate, description=name)
        stack.extend([layer, Dropout(dropout[1])])
    return stack


def _coin_flips(probabilities: Tensor) -> Tensor:
    return torch.rand_like(probabilities).lt_(probabilities)


class _Standardise(nn.Module):
    def __init__(self, X: Tensor) -> None:
        super().__init__()
        deviation, mean = torch.std_mean(X, dim=0, correction=0)
        self.mean = nn.Parameter(mean, requires_grad=False)
        self.deviation = nn.Parameter(deviation.where(deviation > 0, 1), requires_grad=False)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.deviation


@dataclass(eq=False, repr=False)
class _PretrainedNetwork(NetworkClassifier):
    _layer: ClassVar[type[TiedLayer]]

    layers: Sequence[int] | None = None
    _: KW_ONLY
    pretrain_epochs: int = 3
    max_epochs: int = 30
    learning_rate: float = 0.01
    dropout: tuple[float, float] = (0.2, 0.1)
    validation_fraction: float = 0.05
    random_state: int | np.random.RandomState | None = None

    def _build(self, X: Tensor, rows: Tensor) -> nn.Module:
        check_count("pretrain_epochs", self.pretrain_epochs, least=0)
        halving = [max(X.shape[1] // 2**depth, 16) for depth in (1, 2, 3)]
        sizes = halving if self.layers is None else self.layers
        stack = pretrained_stack(
            self._layer,
            sizes,
            X,
            rows,
            # So that max_epochs alone can make a fit short.
            epochs=min(self.pretrain_epochs, self.max_epochs),
            learning_rate=0.002,
            dropout=self.dropout,
        )
        parts = [_normalised(part) if isinstance(part, TiedLayer) else part for part in stack]
        return nn.Sequential(*parts, nn.Linear(sizes[-1], len(self.classes_))).to(X.device)


def _normalised(layer: TiedLayer) -> nn.Sequential:
    """Put batch normalisation before the sigmoid, without which fine-tuning is slow."""
    normalise = nn.BatchNorm1d(layer.up.out_features)
    nn.init.constant_(normalise.weight, 3)  # at the usual 1, the sigmoid is nearly a straight line
    return nn.Sequential(layer.up, normalise, nn.Sigmoid())


class DBN(_PretrainedNetwork):
    """Stacked RBMs, fine-tuned as a classifier (Hinton and Salakhutdinov 2006).

    Input is standardised and gets Gaussian visible units, unless it spans most of [0, 1].

    Parameters
    ----------
    layers : sequence of int, optional
        The hidden layers' sizes. By default a half, a quarter and an eighth of the number of
        features, and at least 16.
    pretrain_epochs : int, default=3
        Passes for each layer without labels, and never more than `max_epochs`.
    max_epochs : int, default=30
        Passes of fine-tuning, at most.
    learning_rate : float, default=0.01
        The peak of fine-tuning's one-cycle schedule.
    dropout : (float, float), default=(0.2, 0.1)
        The rates on the input and on the hidden layers in fine-tuning.
    validation_fraction : float, default=0.05
        The share of each class that is held out for early stopping.
    random_state : int, RandomState or None, default=None
        The seed of the split, the first weights and all noise.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = DBN(max_epochs=1, random_state=0).fit(X[:200] / 16, y[:200])
    >>> model.predict_proba(X[200:205] / 16).shape
    (5, 10)
    """

    _layer = RBM


class SDAE(_PretrainedNetwork):
    """Stacked denoising autoencoders, fine-tuned as a classifier (Vincent et al. 2010).

    The parameters are those of `DBN`. Input that spans most of [0, 1] is restored under
    cross-entropy. Other input is standardised and restored under a squared error.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = SDAE(max_epochs=1, random_state=0).fit(X[:200] / 16, y[:200])
    >>> model.predict_proba(X[200:205] / 16).shape
    (5, 10)
    """

    _layer = DenoisingAutoencoder
