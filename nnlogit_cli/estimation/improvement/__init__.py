"""The search for plain terms that improve a linear or nested logit."""
