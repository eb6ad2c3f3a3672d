"""Projects, autosaves and exports."""
