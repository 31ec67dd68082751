"""Backward-looking features: a frame in, a frame out."""
