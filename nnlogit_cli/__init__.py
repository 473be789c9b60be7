"""Fit and compare discrete choice models. The Python interface is `nnlogit_cli.api`."""

__version__ = "0.2.0"
