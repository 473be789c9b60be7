"""A model is a utility, which gives V, a kernel, which turns V into probabilities, and perhaps a
mixture, which lets the utility's parameters differ between people. `protocols` defines the three.

Axes: S parameter sets (chains, draws or classes), P parameters, J alternatives, n cases. Cases by
respondent have G respondents, T choices each, and R sets of K parameters that differ among them.
"""
