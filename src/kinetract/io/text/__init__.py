"""Parsing of delimited text tables. `reading` is the entry point."""
