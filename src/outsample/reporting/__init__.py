"""Draws an evaluation for the terminal and the browser. Computes no statistic."""
