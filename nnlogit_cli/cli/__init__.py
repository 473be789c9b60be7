"""One module a command: parse the options, call `study`, and hand the result to `report`.

These modules import only Click at the top, so that `--help` and completion are quick.
"""
