"""A small convolutional network for grey images."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np
import torch
from torch import Tensor, nn

from alzlearn.baselines.network import NetworkClassifier


@dataclass(eq=False, repr=False)
class CNN(NetworkClassifier):
    """Six 3x3 convolutions with batch normalisation, on grey images given as flat rows.

    Parameters
    ----------
    shape : (int, int), optional
        An image's height and width. By default the images are taken to be square.
    width : int, default=16
        Channels of the first convolution. They double after each pooling.
    flip : bool, default=False
        Whether a mirrored image has the same class, as with photographs but not digits. Half the
        training images are then mirrored, and a prediction is averaged over both views.
    max_epochs : int, default=6
        Passes over the training rows, at most.
    learning_rate : float, default=0.01
        The peak of the one-cycle schedule.
    validation_fraction : float, default=0.05
        The share of each class that is held out for early stopping.
    random_state : int, RandomState or None, default=None
        The seed of the split, the first weights and the order of the rows.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> model = CNN(max_epochs=1, random_state=0).fit(X[:200] / 16, y[:200])
    >>> model.predict_proba(X[200:205] / 16).shape
    (5, 10)
    """

    shape: tuple[int, int] | None = None
    _: KW_ONLY
    width: int = 16
    flip: bool = False
    max_epochs: int = 6
    learning_rate: float = 0.01
    validation_fraction: float = 0.05
    random_state: int | np.random.RandomState | None = None

    def _build(self, X: Tensor, rows: Tensor) -> nn.Module:
        n_pixels = X.shape[1]
        shape = (math.isqrt(n_pixels),) * 2 if self.shape is None else tuple(self.shape)
        if len(shape) != 2 or math.prod(shape) != n_pixels:
            raise ValueError(
                f"Rows of {n_pixels} values are not grey images of shape {shape}. "
                "Give shape=(height, width)."
            )
        width = self.width
        layers = nn.Sequential(
            _convolution(1, width, pool=True),
            _convolution(width, 2 * width),
            _convolution(2 * width, 2 * width, pool=True),
            _convolution(2 * width, 4 * width),
            _convolution(4 * width, 4 * width, pool=True),
            _convolution(4 * width, 8 * width),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(8 * width, len(self.classes_)),
        )
        network = _OnImages(layers, X, shape, self.flip)
        # With the channels last in memory, convolution and pooling are faster on a CPU.
        return network.to(X.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _convolution(n_in: int, n_out: int, pool: bool = False) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(n_in, n_out, kernel_size=3, padding=1, bias=False),
        # Pooling first leaves a quarter of the work to the two steps after it.
        nn.MaxPool2d(2, ceil_mode=True) if pool else nn.Identity(),
        nn.BatchNorm2d(n_out),
        nn.ReLU(inplace=True),
    )


class _OnImages(nn.Module):
    """Folds flat rows into images of mean 0 and variance 1 overall, and mirrors them if asked."""

    def __init__(self, layers: nn.Module, X: Tensor, shape: tuple[int, ...], flip: bool) -> None:
        super().__init__()
        self.layers, self.shape, self.flip = layers, shape, flip
        deviation, mean = torch.std_mean(X, correction=0)
        self.mean, self.deviation = mean.item(), deviation.item() or 1.0

    def forward(self, rows: Tensor) -> Tensor:
        rows = (rows - self.mean) / self.deviation
        images = rows.reshape(len(rows), *self.shape, 1).permute(0, 3, 1, 2)
        if not self.flip:
            return self.layers(images)
        if not self.training:
            return (self.layers(images) + self.layers(images.flip(3))) / 2
        mirrored = torch.rand(len(rows), 1, 1, 1, device=rows.device) < 0.5
        return self.layers(torch.where(mirrored, images.flip(3), images))
