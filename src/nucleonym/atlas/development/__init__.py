"""Atlases of bodies whose cells are born, move and divide."""
