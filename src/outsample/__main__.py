"""`python -m outsample`."""

from outsample.cli import main

main()
