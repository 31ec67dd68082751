"""The sections of the error analysis."""
