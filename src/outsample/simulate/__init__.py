"""Seeded simulated markets, for demos, tests and benchmarks."""
