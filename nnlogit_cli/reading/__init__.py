"""Reads data files and DataFrames into tables of columns.

`sources.read_table` is the way in. It picks the reader for the format, which returns a `Table` of
raw cells. The table then interprets one column at a time, as a `Column` of values or as `Ids`.
"""
