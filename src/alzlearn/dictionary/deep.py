"""Deep dictionary learning, with and without noisy copies (Singhal and Majumdar)."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, assert_all_finite, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from alzlearn.compute.checks import check_amount, check_choice, check_count, check_layers
from alzlearn.compute.parallel import own_threads, thread_map
from alzlearn.dictionary import dense
from alzlearn.dictionary.noise import Noise
from alzlearn.dictionary.sparse import FLOATS, learn_dictionary, sparse_code

CHUNK_ROWS, BATCH_ROWS = 2048, 256
MAX_FEATURES, MAX_KEPT_VALUES = 10_000, 2**20
# "tanh" maps the largest training code to this point of its range, and clips only new rows.
TANH_REACH, TANH_CLIP = 0.99, 0.999
# "bent_tanh" ends at this multiple of each atom's root mean square code, and clips at TANH_REACH.
BENT_RANGE = 2.5


@dataclass(eq=False, repr=False)
class DDL(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Deep dictionary learning: x ≈ φ(φ(z·D₃)·D₂)·D₁ with z sparse, learnt one layer at a time.

    Columns are not scaled or centred, so standardise those of mixed units first. X may have up to
    10,000 columns. It is read chunk by chunk, so a memory-mapped array stays on disk. Chunks
    share the threads that BLAS is allowed, and the result does not depend on their number.

    Parameters
    ----------
    layers : sequence of int, default=(100, 50, 25)
        Atoms in each layer. The last layer is sparse. The others are dense, and are capped at the
        rank of their input with a `NarrowLayerWarning`.
    alpha : float, default=0.2
        The weight λ of sparsity, as a multiple of `unit`.
    unit : "auto" or float, default="auto"
        The size of X's values. "auto" is the root of the columns' mean variance, which makes the
        result independent of X's unit. With 1.0, `alpha` is absolute, as in the paper.
    density : float, optional
        If given, it replaces `alpha`: λ is set so that this share of the codes is non-zero with
        the first atoms. Learning then lowers the share a little.
    activation : {"identity", "tanh", "bent_tanh"}, default="identity"
        φ. Both others are s·tanh(u/s). For "tanh", s is just above a layer's largest training
        code, so most codes lie where it is nearly straight. For "bent_tanh", s is 2.5 times each
        atom's root mean square code, and larger codes are clipped.
    solver : {"svd", "alternating"}, default="svd"
        How dense layers are found: exactly, with orthonormal atoms, or by 10 rounds of
        alternating least squares from a random start.
    n_steps : int, default=10
        Mini-batch updates of the sparse layer. More steps give sparser codes and a lower
        objective, but often worse nearest neighbours.
    start : {"principal", "rows"}, default="principal"
        The sparse layer's first atoms: principal directions, or random training rows. For the
        lowest objective, use "rows" with 50 steps or more.
    tol : float, default=1e-3
        The tolerance of `sparse_code`, at fit and at transform.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    dictionaries_ : list of ndarray of shape (n_atoms, n_inputs)
        One a layer, with unit-norm atoms as rows.
    scales_ : list of float or ndarray of shape (n_atoms,)
        s for each dense layer; infinite with the identity.
    unit_ : float
        The value of `unit`.
    alpha_ : float
        λ in X's own unit, as `sparse_code` takes it.

    References
    ----------
    Tariyal, Majumdar, Singh and Vatsa (2016), Deep dictionary learning, IEEE Access. Equation
    numbers are those of Singhal and Majumdar, as in `alzlearn.dictionary.reference`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 12))
    >>> model = DDL((8, 4), random_state=0).fit(X)
    >>> codes = model.transform(X)
    >>> codes.shape, model.inverse_transform(codes).shape
    ((60, 4), (60, 12))
    """

    layers: Sequence[int] = (100, 50, 25)
    _: KW_ONLY
    alpha: float = 0.2
    unit: float | str = "auto"
    density: float | None = None
    activation: str = "identity"
    solver: str = "svd"
    n_steps: int = 10
    start: str = "principal"
    tol: float = 1e-3
    random_state: int | np.random.RandomState | None = None

    n_copies = 0  # a parameter only of NDDL

    @own_threads()
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the layers (eq. 6 to 8) from X of shape (n_rows, n_features). `y` is not used."""
        self._check_settings()
        rows = self._checked(X, reset=True)
        if rows.shape[1] > MAX_FEATURES:
            raise ValueError(f"X has over {MAX_FEATURES:,} columns. Reduce them, as with PCA.")
        self._seed = check_random_state(self.random_state).randint(2**31)
        self.unit_ = _spread(rows) if self.unit == "auto" else float(self.unit)
        self._prepare(rows)
        self.dictionaries_: list[np.ndarray] = []
        self.scales_: list[float | np.ndarray] = []
        self._encoders: list[tuple[np.ndarray, float | np.ndarray | None]] = []

        # Few rows are kept with their copies as the next layer's input, and not made again.
        kept = None
        if rows.size * (1 + self.n_copies) <= MAX_KEPT_VALUES:
            kept = np.vstack([chunk for _, chunk in self.training_chunks(rows)])
        rng = np.random.default_rng([self._seed, len(rows)])
        gram = self._measure_input(dense.gram_matrix, sum, rows, kept)
        for width in self.layers[:-1]:
            encoder = self._add_dense_layer(gram, width, rng)
            kept, gram = self._add_activation(encoder, rows, kept, gram)
        self._add_sparse_layer(rows, kept, gram, rng)
        self._n_features_out = self.layers[-1]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Encode rows one layer after another (eq. 10 to 12), into shape (n_rows, layers[-1])."""
        check_is_fitted(self)
        return self.training_codes(self._checked(X, reset=False), with_copies=False)[0]

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Decode codes of shape (n_rows, layers[-1]) into rows of shape (n_rows, n_features)."""
        check_is_fitted(self)
        values = check_array(X) @ self.dictionaries_[-1]
        for atoms, scale in zip(self.dictionaries_[-2::-1], self.scales_[::-1], strict=True):
            values = (values if np.isinf(scale).all() else scale * np.tanh(values / scale)) @ atoms
        return values

    def training_chunks(self, X: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """The rows that the layers learn from, each chunk with the part of X that it came from."""
        for part in _parts(X):
            for chunk in self._with_copies(X, part, self.n_copies):
                yield part, chunk

    def training_codes(self, X: np.ndarray, with_copies: bool) -> tuple[np.ndarray, np.ndarray]:
        """The codes of a sound array, and perhaps of its copies, and the row that each is of."""
        times = 1 + self.n_copies if with_copies else 1
        codes = np.empty((times * len(X), self._n_features_out), _floats(X[:0]).dtype)
        sources = np.empty(len(codes), dtype=int)

        def encode(part: slice) -> None:
            values = np.vstack([*map(self._dense_codes, self._with_copies(X, part, times - 1))])
            place = slice(times * part.start, times * part.stop)
            codes[place] = sparse_code(values, self.dictionaries_[-1], self.alpha_, tol=self.tol)
            sources[place] = np.tile(np.arange(part.start, part.stop), times)

        thread_map(encode, _parts(X))
        return codes, sources

    def _check_settings(self) -> None:
        check_layers(self.layers, "atoms")
        check_amount("alpha", self.alpha)
        if self.unit != "auto":
            check_amount("unit, unless it is 'auto',", self.unit, zero=False)
        if self.density is not None:
            check_amount("density", self.density, zero=False, most=1)
        check_choice("activation", self.activation, ("identity", "tanh", "bent_tanh"))
        check_choice("solver", self.solver, ("svd", "alternating"))
        check_count("n_steps", self.n_steps, least=0)
        check_choice("start", self.start, ("principal", "rows"))
        check_amount("tol", self.tol, zero=False)

    def _checked(self, X: ArrayLike, reset: bool) -> np.ndarray:
        """Validate X without a copy of the whole, which may not fit in memory."""
        rows = validate_data(self, X, reset=reset, ensure_all_finite=False)
        if rows.dtype == object:  # as from a list that holds None
            rows = rows.astype(np.float64)
        for part in _parts(rows):
            assert_all_finite(rows[part], input_name="X")
        return rows

    def _prepare(self, X: np.ndarray) -> None:
        """Learn what `_corrupt` needs."""

    def _corrupt(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return X

    def _with_copies(self, X: np.ndarray, part: slice, n_copies: int) -> Iterator[np.ndarray]:
        yield (clean := _floats(X[part]))
        rng = np.random.default_rng([self._seed, part.start])
        for _ in range(n_copies):
            yield self._corrupt(clean, rng)

    def _measure_input(
        self, measure: Callable, combine: Callable, X: np.ndarray, kept: np.ndarray | None
    ) -> Any:
        """Measure each chunk that the layer being learnt sees of X, and `combine` the results."""
        if kept is not None:
            return measure(kept)

        def of_part(part: slice) -> Any:
            chunks = self._with_copies(X, part, self.n_copies)
            return combine(measure(self._dense_codes(chunk)) for chunk in chunks)

        parts = _parts(X)
        # One part for each thread at a time, because a measure may be a large matrix.
        with own_threads() as n_threads:
            rounds = (parts[at : at + n_threads] for at in range(0, len(parts), n_threads))
            return combine(found for some in rounds for found in thread_map(of_part, some))

    def _add_dense_layer(
        self, gram: np.ndarray, width: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Learn atoms from their input's Gram matrix. Return the matrix that gives their codes."""
        if self.solver == "svd":
            atoms = dense.principal_atoms(gram, width)
            encoder = atoms.T  # orthonormal atoms make least squares a product
        else:
            atoms = dense.alternating_atoms(gram, width, rng)
            encoder = np.linalg.pinv(atoms)
        if len(atoms) < width:
            message = f"A layer of {width} atoms is capped at its input's rank, {len(atoms)}."
            warnings.warn(message, dense.NarrowLayerWarning, stacklevel=3)
        self.dictionaries_.append(atoms)
        return encoder

    def _add_activation(
        self, encoder: np.ndarray, X: np.ndarray, kept: np.ndarray | None, gram: np.ndarray
    ) -> tuple[np.ndarray | None, np.ndarray]:
        """Scale φ to the newest layer's codes. Return `kept` and `gram` for the next layer."""
        gram = encoder.T @ gram @ encoder
        if self.activation == "identity":
            self.scales_.append(np.inf)
            # Straight layers in a row are one product.
            self._encoders = [(self._encoders[0][0] @ encoder if self._encoders else encoder, None)]
            return (None if kept is None else self._through(kept, encoder, None)), gram
        if self.activation == "tanh":
            largest = self._measure_input(
                lambda chunk: np.abs(self._through(chunk, encoder, None)).max(), max, X, kept
            )
            self.scales_.append(float(largest) / TANH_REACH or 1.0)
        else:
            sizes = np.sqrt(gram.diagonal().clip(0) / (len(X) * (1 + self.n_copies)))
            self.scales_.append(BENT_RANGE * np.where(sizes > 0, sizes, 1))
        self._encoders.append((encoder, self.scales_[-1]))
        kept = None if kept is None else self._through(kept, *self._encoders[-1])
        return kept, self._measure_input(dense.gram_matrix, sum, X, kept)

    def _add_sparse_layer(
        self, X: np.ndarray, kept: np.ndarray | None, gram: np.ndarray, rng: np.random.Generator
    ) -> None:
        width = self.layers[-1]
        if self.start == "principal":
            first = dense.principal_atoms(gram, width)
        else:
            first = self._dense_codes(_floats(X[rng.permutation(len(X))[:width]]))
            first = first[np.linalg.norm(first, axis=1) > 0]
        start = np.vstack([first, rng.normal(size=(width - len(first), len(gram)))])
        start /= np.linalg.norm(start, axis=1, keepdims=True)

        batches = self._batches(X, kept, rng)
        self.alpha_ = self.alpha * self.unit_
        if self.density is not None:
            # With orthonormal atoms, a weight is non-zero where |x·atom| > λ/2.
            sample = next(batches)
            self.alpha_ = 2 * float(np.quantile(np.abs(sample @ start.T), 1 - self.density))
            batches = chain([sample], batches)
        atoms = learn_dictionary(islice(batches, self.n_steps), start, self.alpha_, self.tol)
        self.dictionaries_.append(atoms)

    def _batches(
        self, X: np.ndarray, kept: np.ndarray | None, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        """The sparse layer's input, in random batches without end."""
        while kept is not None:
            yield kept[rng.permutation(len(kept))[:BATCH_ROWS]]
        while True:
            drawn = _floats(X[rng.integers(len(X), size=BATCH_ROWS)])
            # The same share of noisy rows as among all copies.
            n_clean = BATCH_ROWS // (1 + self.n_copies)
            drawn[n_clean:] = self._corrupt(drawn[n_clean:], rng)
            yield self._dense_codes(drawn)

    def _dense_codes(self, values: np.ndarray) -> np.ndarray:
        for encoder, scale in self._encoders:
            values = self._through(values, encoder, scale)
        return values

    def _through(
        self, values: np.ndarray, encoder: np.ndarray, scale: float | np.ndarray | None
    ) -> np.ndarray:
        """Least squares, then φ⁻¹."""
        codes = values @ encoder.astype(values.dtype, copy=False)
        if scale is None:
            return codes
        s = np.asarray(scale, codes.dtype)
        limit = TANH_CLIP if self.activation == "tanh" else TANH_REACH
        u = np.clip(codes / s, -limit, limit)
        return s / 2 * np.log((1 + u) / (1 - u))  # s·artanh(u), which NumPy's own takes longer over

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


@dataclass(eq=False, repr=False)
class NDDL(DDL):
    """`DDL` learnt on the training rows and on noisy copies of them. `transform` adds no noise.

    Parameters
    ----------
    layers : sequence of int, default=(100, 50, 25)
        Atoms in each layer. The last layer is sparse.
    alpha : float, default=0.2
        The weight λ of sparsity, as a multiple of `unit`.
    unit : "auto" or float, default="auto"
        The size of X's values. "auto" is the root of the columns' mean variance, which makes the
        result independent of X's unit. With 1.0, λ and the noise are absolute, as in the paper.
    n_copies : int, default=5
        Noisy copies beside each clean row. They are made chunk by chunk as needed.
    gaussian : float, default=0.2
        The SD of Gaussian noise, as a multiple of `unit`.
    impulse : float, default=0.1
        The share of values that are set to one of the `extremes`.
    uniform : float, default=0.05
        The upper bound of uniform noise, as a multiple of `unit`.
    extremes : {"column", "global"} or (float, float), default="column"
        An impulse's two values: each column's lowest and highest training value, those of all
        columns, as suits pixels, or two multiples of `unit`.
    density, activation, solver, n_steps, start, tol, random_state : optional
        As for `DDL`, which also describes the attributes.

    References
    ----------
    Singhal and Majumdar, Noisy deep dictionary learning: application to Alzheimer's disease
    classification.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 12))
    >>> model = NDDL((8, 4), random_state=0)
    >>> np.allclose(model.fit_transform(X / 1000) * 1000, model.fit_transform(X), atol=1e-3)
    True
    """

    _: KW_ONLY
    n_copies: int = 5
    gaussian: float = 0.2
    impulse: float = 0.1
    uniform: float = 0.05
    extremes: str | tuple[float, float] = "column"

    def _check_settings(self) -> None:
        super()._check_settings()
        check_count("n_copies", self.n_copies, least=0)
        check_amount("gaussian", self.gaussian)
        check_amount("impulse", self.impulse, most=1)
        check_amount("uniform", self.uniform)
        ends = np.asarray(self.extremes)
        is_pair = ends.shape == (2,) and ends.dtype.kind in "iuf" and np.isfinite(ends).all()
        if not is_pair and ends.tolist() not in ("column", "global"):
            raise ValueError(
                f"extremes must be 'column', 'global' or two numbers, not {self.extremes!r}."
            )

    def _prepare(self, X: np.ndarray) -> None:
        if isinstance(self.extremes, str):
            axis = 0 if self.extremes == "column" else None
            self._extremes = (X.min(axis=axis), X.max(axis=axis))
        else:
            self._extremes = tuple(self.unit_ * np.asarray(self.extremes))

    def _corrupt(self, X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        noise = Noise(self.gaussian * self.unit_, self.impulse, self.uniform * self.unit_)
        return noise.corrupt(X, self._extremes, rng)


def _parts(rows: np.ndarray) -> list[slice]:
    return [slice(at, min(at + CHUNK_ROWS, len(rows))) for at in range(0, len(rows), CHUNK_ROWS)]


def _floats(rows: np.ndarray) -> np.ndarray:
    return rows if rows.dtype in FLOATS else rows.astype(np.float64)


def _spread(X: np.ndarray) -> float:
    """The root of the columns' mean variance or, if no column varies, the size of the values."""
    # Measured from the first row, so that a large offset costs no precision.
    origin, sums, squares = X[0].astype(np.float64), np.zeros(X.shape[1]), 0.0
    for part in _parts(X):
        shifted = X[part] - origin
        sums += shifted.sum(axis=0)
        squares += np.vdot(shifted, shifted)
    variance = squares / X.size - np.mean((sums / len(X)) ** 2)
    return float(np.sqrt(variance if variance > 0 else np.mean(origin**2))) or 1.0
