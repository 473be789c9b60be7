"""A model is a utility, which gives V, and a kernel, which turns V into probabilities.

Axes: S parameter sets (chains or draws), P parameters, J alternatives, n cases.
"""
