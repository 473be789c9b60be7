"""Maximum likelihood where everyone has the same coefficients: logit, nested, ordered, formula."""
