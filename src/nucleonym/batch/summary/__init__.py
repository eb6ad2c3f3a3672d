"""The tables and the report that sum up a results folder."""
