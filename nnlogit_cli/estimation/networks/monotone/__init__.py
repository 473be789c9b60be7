"""Training and tuning of the monotone network."""
