"""Schemes, the one fold loop, and the look-ahead audit."""
