"""The nuclei that tables, masks and images offer for naming."""
