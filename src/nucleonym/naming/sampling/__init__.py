"""From the best matching to the probability of each name."""
