"""From the records of results to tables: a module for each command or shared topic."""
