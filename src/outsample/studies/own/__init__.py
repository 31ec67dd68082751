"""The parts of a user's own study: its file, its rows, its features and its models."""
