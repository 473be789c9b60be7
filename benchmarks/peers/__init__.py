"""One script a peer, run in that peer's environment with the arguments SPEC MODEL.

Each prints, as its last line, JSON with `seconds` (the fit with its errors) and `log_likelihood`.
"""
