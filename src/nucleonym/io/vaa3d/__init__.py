"""Vaa3D's own image and link files."""
