"""Fit and compare discrete choice models. The Python interface is `nnlogit_cli.api`."""

__version__ = "0.4.0"

# Jobs and blocks use the cores, not BLAS. Only the environment can tell Apple's Accelerate so.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
