"""Changes to columns of the data, and the changes in the variables that follow from them."""
