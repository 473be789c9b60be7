"""Maximum simulated likelihood for mixed logits, by adaptive importance sampling."""
