"""Results to tables and figures. There is one table type, rendered once for each format."""
