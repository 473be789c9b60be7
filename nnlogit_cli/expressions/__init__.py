"""The expressions of a spec: parsed from an allow-list, and evaluated on columns."""
