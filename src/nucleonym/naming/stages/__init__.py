"""Finding the stage of a developing body, together with its pose."""
