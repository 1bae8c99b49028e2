"""A small convolutional network for grey images."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from alzlearn.baselines.network import NetworkClassifier


class CNN(NetworkClassifier):
    """Six 3x3 convolutions with batch normalisation, on grey images given as flat rows.

    Parameters
    ----------
    shape : an image's height and width; by default the images are taken to be square.
    width : channels of the first convolution. They double after each pooling.
    flip : whether to mirror half the training images, which suits photographs but not digits.
    max_epochs : passes over the training rows, at most.
    learning_rate : the peak of the one-cycle schedule.
    validation_fraction : the share of each class that is held out for early stopping.
    random_state : the seed of the split, the first weights and the order of the rows.
    """

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        width: int = 16,
        flip: bool = False,
        max_epochs: int = 6,
        learning_rate: float = 0.01,
        validation_fraction: float = 0.05,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.shape = shape
        self.width = width
        self.flip = flip
        self.max_epochs = max_epochs
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def _build(self, X: Tensor, rows: Tensor) -> nn.Module:
        n_pixels = X.shape[1]
        shape = (math.isqrt(n_pixels),) * 2 if self.shape is None else tuple(self.shape)
        if len(shape) != 2 or math.prod(shape) != n_pixels:
            raise ValueError(
                f"Rows of {n_pixels} values are not grey images of shape {shape}. "
                "Give shape=(height, width)."
            )
        width = self.width
        network = nn.Sequential(
            _Images(shape, self.flip),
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


class _Images(nn.Module):
    """Folds flat rows into images and, in training, mirrors half of them if asked to."""

    def __init__(self, shape: tuple[int, ...], flip: bool) -> None:
        super().__init__()
        self.shape = shape
        self.flip = flip

    def forward(self, rows: Tensor) -> Tensor:
        images = rows.reshape(len(rows), *self.shape, 1).permute(0, 3, 1, 2)
        if self.training and self.flip:
            mirrored = torch.rand(len(rows), 1, 1, 1, device=rows.device) < 0.5
            images = torch.where(mirrored, images.flip(3), images)
        return images
