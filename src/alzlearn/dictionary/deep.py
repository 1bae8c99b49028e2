"""Deep dictionary learning, with and without noisy copies (Singhal and Majumdar)."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from numbers import Integral, Real
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite, check_array, check_random_state, gen_batches
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from alzlearn.dictionary.dense import NarrowLayerWarning, gram_matrix, principal_atoms
from alzlearn.dictionary.noise import Noise
from alzlearn.dictionary.sparse import learn_dictionary, sparse_code

FLOATS = [np.float64, np.float32]
CHUNK_ROWS, BATCH_ROWS = 2048, 256
MAX_FEATURES, MAX_KEPT_VALUES = 10_000, 2**20
# The largest training code is mapped to this point of tanh's range.
TANH_REACH = 0.99

Chunks = Callable[[], Iterable[np.ndarray]]


class DDL(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Dictionaries learnt one layer at a time, so that x ≈ φ(φ(z·D₃)·D₂)·D₁ with z sparse.

    Like `alpha`, the defaults suit features of about unit size: scale other data first.
    X is read chunk by chunk, so a memory-mapped array of any type of number stays on disk.

    Parameters
    ----------
    layers : atoms in each layer. The last is sparse. The others are dense, and are capped at the
        rank of their input with a `NarrowLayerWarning`.
    alpha : λ of the sparse layer, as in `sparse_code`.
    activation : φ, "identity" or "tanh". The latter is s·tanh(u/s), with s learnt for each layer
        so that φ⁻¹ is finite on every training code.
    n_steps : mini-batch updates of the sparse layer. More steps give sparser codes and a lower
        objective, but often worse nearest neighbours.
    start : the sparse layer's first atoms, "principal" directions or random training "rows".
        For the lowest objective, use "rows" with 50 steps or more.
    tol : the tolerance of `sparse_code`, at fit and at transform.

    Attributes
    ----------
    dictionaries_ : one array (atoms, inputs) a layer, with unit-norm atoms as rows.
    scales_ : s for each dense layer; infinite with the identity.
    """

    n_copies = 0
    _parameter_constraints: ClassVar[dict] = {
        "layers": ["array-like"],
        "alpha": [Interval(Real, 0, None, closed="left")],
        "activation": [StrOptions({"identity", "tanh"})],
        "n_steps": [Interval(Integral, 0, None, closed="left")],
        "start": [StrOptions({"principal", "rows"})],
        "tol": [Interval(Real, 0, None, closed="neither")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        layers: Sequence[int] = (100, 50, 25),
        *,
        alpha: float = 0.2,
        activation: str = "identity",
        n_steps: int = 10,
        start: str = "principal",
        tol: float = 1e-3,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.layers = layers
        self.alpha = alpha
        self.activation = activation
        self.n_steps = n_steps
        self.start = start
        self.tol = tol
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        self._validate_params()
        if len(self.layers) == 0 or not all(isinstance(n, Integral) and n > 0 for n in self.layers):
            raise ValueError(f"layers must be positive whole numbers, not {self.layers!r}.")
        rows = self._checked(X, reset=True)
        if rows.shape[1] > MAX_FEATURES:
            raise ValueError(f"X has over {MAX_FEATURES:,} columns. Reduce them, as with PCA.")
        self._seed = check_random_state(self.random_state).randint(2**31)
        self._prepare(rows)
        self.dictionaries_: list[np.ndarray] = []
        self.scales_: list[float] = []

        inputs = self._layer_inputs(rows)
        gram = gram_matrix(inputs())
        for width in self.layers[:-1]:
            gram = self._add_dense_layer(inputs, gram, width)
        self.dictionaries_.append(self._sparse_layer(rows, gram))
        self._n_features_out = self.layers[-1]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Encode one layer after another (eq. 10 to 12)."""
        check_is_fitted(self)
        rows = self._checked(X, reset=False)
        codes = np.empty((len(rows), self._n_features_out), _floats(rows[:0]).dtype)
        for part in gen_batches(len(rows), CHUNK_ROWS):
            values = self._dense_codes(_floats(rows[part]))
            codes[part] = sparse_code(values, self.dictionaries_[-1], self.alpha, tol=self.tol)
        return codes

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Decode sparse codes into rows."""
        check_is_fitted(self)
        values = check_array(X) @ self.dictionaries_[-1]
        for atoms, scale in zip(self.dictionaries_[-2::-1], self.scales_[::-1], strict=True):
            values = (values if np.isinf(scale) else scale * np.tanh(values / scale)) @ atoms
        return values

    def training_chunks(self, X: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows that the layers learn from, each chunk with the part of X that it came from."""
        for part in gen_batches(len(X), CHUNK_ROWS):
            yield part, (clean := _floats(X[part]))
            rng = np.random.default_rng([self._seed, part.start])
            for _ in range(self.n_copies):
                yield part, self._corrupt(clean, rng)

    def _checked(self, X: ArrayLike, reset: bool) -> np.ndarray:
        """Validate X without a copy of the whole, which may not fit in memory."""
        rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
        if rows.dtype == object:  # as from a list that holds None
            rows = rows.astype(np.float64)
        for part in gen_batches(len(rows), CHUNK_ROWS):
            assert_all_finite(rows[part], input_name="X")
        return rows

    def _prepare(self, X: np.ndarray) -> None:
        """Learn what `_corrupt` needs."""

    def _corrupt(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return X

    def _layer_inputs(self, X: np.ndarray) -> Chunks:
        """A function that gives, chunk by chunk, what the layer being learnt sees."""
        if X.size * (1 + self.n_copies) > MAX_KEPT_VALUES:
            return lambda: (self._dense_codes(chunk) for _, chunk in self.training_chunks(X))
        # So few rows are kept with their copies, which saves making them again for each pass.
        kept = np.vstack([chunk for _, chunk in self.training_chunks(X)])
        at_depth = cache(lambda depth: [self._dense_codes(kept)])
        return lambda: at_depth(len(self.scales_))

    def _add_dense_layer(self, inputs: Chunks, gram: np.ndarray, width: int) -> np.ndarray:
        """Learn a layer from its input's Gram matrix, and return that of the next one's input."""
        atoms = principal_atoms(gram, width)
        if len(atoms) < width:
            message = f"A layer of {width} atoms is capped at its input's rank, {len(atoms)}."
            warnings.warn(message, NarrowLayerWarning, stacklevel=3)
        scale = np.inf
        if self.activation == "tanh":
            largest = max(np.abs(chunk @ atoms.T).max() for chunk in inputs())
            scale = float(largest) / TANH_REACH or 1.0
        self.dictionaries_.append(atoms)
        self.scales_.append(scale)
        return atoms @ gram @ atoms.T if np.isinf(scale) else gram_matrix(inputs())

    def _sparse_layer(self, X: np.ndarray, gram: np.ndarray) -> np.ndarray:
        rng, width = np.random.default_rng([self._seed, len(X)]), self.layers[-1]
        if self.start == "principal":
            first = principal_atoms(gram, width)
        else:
            first = self._dense_codes(_floats(X[rng.permutation(len(X))[:width]]))
            first = first[np.linalg.norm(first, axis=1) > 0]
        start = np.vstack([first, rng.normal(size=(width - len(first), len(gram)))])
        start /= np.linalg.norm(start, axis=1, keepdims=True)

        def batch() -> np.ndarray:
            drawn = _floats(X[rng.integers(len(X), size=BATCH_ROWS)])
            # The same share of noisy rows as among all copies.
            n_clean = BATCH_ROWS // (1 + self.n_copies)
            drawn[n_clean:] = self._corrupt(drawn[n_clean:], rng)
            return self._dense_codes(drawn)

        return learn_dictionary((batch() for _ in range(self.n_steps)), start, self.alpha, self.tol)

    def _dense_codes(self, values: np.ndarray) -> np.ndarray:
        # Orthonormal atoms make least squares a product.
        for atoms, scale in zip(self.dictionaries_, self.scales_, strict=False):
            values = values @ atoms.T.astype(values.dtype, copy=False)
            if np.isfinite(scale):
                # Only a new row beyond every training row is clipped.
                values = scale * np.arctanh(np.clip(values / scale, -0.999, 0.999))
        return values

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class NDDL(DDL):
    """`DDL` learnt on the training rows and on noisy copies of them. `transform` adds no noise.

    Parameters
    ----------
    n_copies : noisy copies beside each clean row. They are made chunk by chunk as needed.
    gaussian, uniform : the SD of Gaussian noise, and the upper bound of uniform noise, in X's unit.
    impulse : the share of values that are set to an extreme of the training rows.
    extremes : whether those are each "column"'s own, or the "global" ones, as suits pixels.

    The other parameters, and the attributes, are those of `DDL`.
    """

    _parameter_constraints: ClassVar[dict] = {
        **DDL._parameter_constraints,
        "n_copies": [Interval(Integral, 0, None, closed="left")],
        "gaussian": [Interval(Real, 0, None, closed="left")],
        "impulse": [Interval(Real, 0, 1, closed="both")],
        "uniform": [Interval(Real, 0, None, closed="left")],
        "extremes": [StrOptions({"column", "global"})],
    }

    def __init__(
        self,
        layers: Sequence[int] = (100, 50, 25),
        *,
        alpha: float = 0.2,
        activation: str = "identity",
        n_copies: int = 5,
        gaussian: float = 0.2,
        impulse: float = 0.1,
        uniform: float = 0.05,
        extremes: str = "column",
        n_steps: int = 10,
        start: str = "principal",
        tol: float = 1e-3,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(
            layers,
            alpha=alpha,
            activation=activation,
            n_steps=n_steps,
            start=start,
            tol=tol,
            random_state=random_state,
        )
        self.n_copies = n_copies
        self.gaussian = gaussian
        self.impulse = impulse
        self.uniform = uniform
        self.extremes = extremes

    def _prepare(self, X: np.ndarray) -> None:
        axis = 0 if self.extremes == "column" else None
        self._extremes = (X.min(axis=axis), X.max(axis=axis))

    def _corrupt(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return Noise(self.gaussian, self.impulse, self.uniform).corrupt(X, self._extremes, rng)


def _floats(rows: np.ndarray) -> np.ndarray:
    return rows if rows.dtype in FLOATS else rows.astype(np.float64)
