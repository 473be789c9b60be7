"""From a file's rows to cases: which rows are kept, and the case and alternative of each."""
