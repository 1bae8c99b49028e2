"""Telling a student what is wrong with a function, without telling the answer."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from traceback import extract_tb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from alzlearn.plots.display import say, someone_is_there

BLANK = "Not answered yet."


class Mistake(AssertionError):
    """What is wrong with an answer, in words for the student."""


def check(examine: Callable[[Callable], str]) -> Callable[..., None]:
    """Make a check of `examine`, which raises a `Mistake` or returns a remark on a right answer.

    The check shows its finding and lets the lesson go on. With `strict=True`, for grading, it shows
    nothing and raises unless the answer is right.
    """

    def run(answer: Callable | None, *, strict: bool = False) -> None:
        if strict:
            _examined(examine, answer)
            return
        try:
            finding = f"Right. {_examined(examine, answer)}"
        except Mistake as mistake:
            finding = str(mistake)
        # A kernel keeps the last function that was defined, and never hears of an emptied cell.
        if someone_is_there() and not finding.startswith(BLANK):
            finding += " (This judges your function as it last ran, whatever its cell holds now.)"
        say(finding)

    return run


def _examined(examine: Callable[[Callable], str], answer: Callable | None) -> str:
    if not callable(answer):
        raise Mistake(f"{BLANK} Write the function above, then run both cells.")
    try:
        return examine(answer)
    except Mistake:
        raise
    except Exception as error:
        # No check can foresee every kind of object that an answer may return.
        raise wrong(
            f"The check could not use your result ({type(error).__name__}: {error}). "
            "Return plain numbers or NumPy arrays, as the exercise describes."
        ) from error


def wrong(reason: str) -> Mistake:
    return Mistake(f"Not right yet. {reason}")


def call(answer: Callable, *arguments: Any) -> Any:
    """What the student's function returns. It must run, and leave its arrays as they were."""
    copies = deepcopy(arguments)
    try:
        with np.errstate(all="ignore"):
            found = answer(*copies)
    except NotImplementedError as error:
        # The blank may be that of an earlier exercise, which this one calls.
        name = extract_tb(error.__traceback__)[-1].name
        raise Mistake(f"{BLANK} Write `{name}`, run its cell, and then run this one.") from None
    except Exception as error:
        frames = extract_tb(error.__traceback__)[1:]
        where = f" at `{frames[0].line}`" if frames and frames[0].line else ""
        raise wrong(f"Your function raised {type(error).__name__}{where}: {error}") from error
    for before, after in zip(arguments, copies, strict=True):
        if isinstance(before, np.ndarray) and not np.array_equal(before, after):
            raise wrong("Your function changes an array that it was given. Work on a copy.")
    if found is None:
        raise Mistake(f"{BLANK} Your function returns nothing. Is `return` missing?")
    parts = found if isinstance(found, tuple | list) else [found]
    if any(isinstance(part, np.matrix) for part in parts):
        raise wrong(
            "Your function returns an `np.matrix`, for which `*` is a matrix product and a row "
            "stays two-dimensional. Use plain arrays with `@`, or convert with `np.asarray`."
        )
    return found


def unpack(found: Any, *names: str) -> list[np.ndarray]:
    """The arrays of a function that should return several."""
    several = isinstance(found, tuple | list) and len(found) == len(names)
    if not several or not all(isinstance(each, np.ndarray) for each in found):
        raise wrong(f"Return {len(names)} NumPy arrays: {', '.join(names)}.")
    return list(found)


def split_conclusion(found: Any, n_numbers: int) -> tuple[list, Any]:
    """The numbers of a comparison, and the conclusion that follows them."""
    if not isinstance(found, tuple | list) or len(found) != n_numbers + 1:
        raise wrong(f"Return {n_numbers + 1} things: {n_numbers} numbers, then your conclusion.")
    return list(found[:-1]), found[-1]


def expect(
    found: Any, right: ArrayLike, mistakes: Mapping[str, Any], what: str = "The result"
) -> None:
    """Raise a `Mistake` unless `found` is `right`.

    `mistakes` maps the words for each usual mistake to the value that it would give.
    """
    try:
        found, right = np.asarray(found, dtype=float), np.asarray(right, dtype=float)
    except (TypeError, ValueError):
        raise wrong(f"{what} should be numbers, not a {type(found).__name__}.") from None
    if _same(found, right):
        return
    for words, value in mistakes.items():
        if _same(found, np.asarray(value, dtype=float)):
            raise wrong(words)
    if found.shape != right.shape:
        raise wrong(f"{what} is {_size(found)}, but should be {_size(right)}.")
    if not np.isfinite(found).all():
        raise wrong(f"{what} holds NaN or infinity. Look for a division by 0, or a log or root.")
    if _same(found, -right):
        raise wrong(f"{what} has the wrong sign.")
    if _same(found, right.T):
        raise wrong(f"{what} is transposed. The order of a matrix product matters.")
    factor = np.sum(found * right) / np.sum(right**2)
    if factor > 0 and _same(found, factor * right):
        raise wrong(f"{what} is {factor:.4g} times what it should be on the check's example.")
    n_off = np.sum(~np.isclose(found, right, rtol=1e-5))
    where = f" in {n_off} of its {right.size} values" if right.ndim else ""
    raise wrong(f"{what} is off{where}. Try a case that is small enough to work by hand.")


def expect_choice(found: Any, right: str, reasons: Mapping[str, str]) -> None:
    """Raise a `Mistake` unless `found` is the word `right`.

    `reasons` maps each of the other words to why it is wrong here, and may hold `right` too.
    """
    word = found.strip().lower() if isinstance(found, str) else None
    if word == right.lower():
        return
    for choice, reason in reasons.items():
        if word == choice.lower():
            raise wrong(reason)
    choices = ", ".join(f"“{choice}”" for choice in sorted({right, *reasons}))
    raise wrong(f"Your conclusion should be one of {choices}.")


def _same(found: np.ndarray, right: np.ndarray) -> bool:
    return found.shape == right.shape and np.allclose(found, right, rtol=1e-5)


def _size(array: np.ndarray) -> str:
    return f"an array of shape {array.shape}" if array.ndim else "one number"
