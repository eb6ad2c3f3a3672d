"""A results folder: its layout, and what it remembers between runs."""
