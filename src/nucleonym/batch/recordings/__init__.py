"""Tracking many recordings into a results folder, and carrying on where a run stopped."""
