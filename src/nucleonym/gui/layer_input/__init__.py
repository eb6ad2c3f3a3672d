"""The one edge between a user's layers and the algorithms."""
