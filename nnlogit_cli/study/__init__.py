"""An experiment as independent jobs: split the cases, run the fits, collect and save."""

# Every study needs it. At the end of a long chain of imports it can take five times as long, as
# Python then maps and unmaps a piece of its stack on each of many calls.
import pyarrow.compute  # noqa: F401
