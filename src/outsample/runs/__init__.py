"""Carries out a plan, and keeps the result in a run folder."""
