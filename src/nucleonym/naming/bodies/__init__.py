"""Separating the animals of a field of view: propose bodies, score each once, select."""
