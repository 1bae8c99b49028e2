"""Where notebook 08 imports `result_rows` from."""

from alzlearn.cohort.report import result_rows

__all__ = ["result_rows"]
