"""The data behind the figures: response curves, observed shares, surfaces and calibration."""
