"""Maximum likelihood for latent class models."""
