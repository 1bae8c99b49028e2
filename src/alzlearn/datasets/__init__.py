"""Public, simulated and users' own data."""
