"""The search of `improve` for plain terms that improve a linear or nested logit."""
