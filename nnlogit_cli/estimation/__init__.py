"""Finding a model's parameters and their covariance."""
