"""An experiment as independent jobs: split the cases, run the fits, collect and save."""
