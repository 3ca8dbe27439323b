"""The command line. Results go to standard output; progress and errors go to standard error."""

from grammarx.cli.app import main

__all__ = ["main"]
