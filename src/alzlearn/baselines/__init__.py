"""The systems that the two papers are compared with."""
