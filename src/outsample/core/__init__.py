"""The types every other part shares. Imports nothing of ours."""
