"""The docks that name specimens and work on atlases."""
