"""An experiment as independent jobs: split the cases, run the fits, collect and save."""

# Every study needs this module, so import it first. At the end of a long chain of imports it can
# take five times as long, since Python then maps and unmaps a piece of its stack on many calls.
import pyarrow.compute  # noqa: F401
