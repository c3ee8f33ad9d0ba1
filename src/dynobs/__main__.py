"""`python -m dynobs` is the `dynobs` command."""

from dynobs.cli import main

main()
