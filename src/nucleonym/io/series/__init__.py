"""Recordings, whose volumes are read one at a time."""
