"""Arguments in, a library call, output."""
