"""Drafts a spec from a data file's names and values: what `nnlogit init` writes."""
