"""One module for each command. Each imports only Click at the top, so that `--help` is quick."""
