"""Readers of the files that hold tables and sentences. docs/own-tables.md lists what they accept."""
