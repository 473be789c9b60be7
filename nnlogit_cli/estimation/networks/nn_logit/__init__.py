"""The global search for the maximum of NN logit I and II."""
