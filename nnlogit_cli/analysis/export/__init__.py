"""A fitted model as tables and arithmetic that another program can work out."""
