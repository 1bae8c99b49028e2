"""Figures, running the notebooks, and HTML."""
