"""Runs the command line for `python -m wikirescore`."""

from wikirescore.cli import main

main()
