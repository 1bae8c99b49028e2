"""Where notebook 08 imports `plot_models` from."""

from alzlearn.cohort.findings import plot_models

__all__ = ["plot_models"]
