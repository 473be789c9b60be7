"""The command line. Each command parses its options, calls `study`, and prints through `report`.

These modules import only Click at the top, so that `--help` and completion are quick.
"""
