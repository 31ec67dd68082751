"""The parts of the returns study: its rows, and its second question of large moves."""
