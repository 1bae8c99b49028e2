"""The three kinds of noise that Singhal and Majumdar add to training rows."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Noise:
    """Gaussian noise of that SD, uniform noise from 0 to that bound, and a share of impulses."""

    gaussian: float = 0.0
    impulse: float = 0.0
    uniform: float = 0.0

    def corrupt(
        self, X: np.ndarray, extremes: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """A noisy copy of X. An impulse sets a value to the low or the high one of `extremes`."""
        noisy = X.copy()
        if self.gaussian:
            noisy += self.gaussian * rng.standard_normal(X.shape, dtype=np.float32)
        if self.uniform:
            noisy += self.uniform * rng.random(X.shape, dtype=np.float32)
        if self.impulse:
            draw = rng.random(X.shape, dtype=np.float32)
            np.copyto(noisy, extremes[0], where=draw < self.impulse)
            np.copyto(noisy, extremes[1], where=draw < self.impulse / 2)
        return noisy

    def __str__(self) -> str:
        parts = [f"{kind} {size:g}" for kind, size in vars(self).items() if size]
        return " + ".join(parts) or "no noise"
