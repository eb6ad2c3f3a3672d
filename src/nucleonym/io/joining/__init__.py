"""Specimens whose channels and masks are in separate files."""
