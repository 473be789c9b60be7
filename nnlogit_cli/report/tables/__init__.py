"""Builds tables from the records of results: a module for each command or shared topic.

`report.output` finds a command's module by the command's name, and calls its `tables(result)`.
"""
