"""The page of the Batch dock that shows one cell in every worm, to be confirmed or corrected."""
