"""Utilities that are linear in their parameters, and the linear one in willingness-to-pay space.

`base.py` has the arithmetic of them all. Each other class says what its coefficients multiply.
"""
