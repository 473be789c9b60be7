"""The flexible utility: smooth curves and interactions, whose coefficients are penalised."""
