"""Where the atlas lies on one body: starts by body plan, and one annealed search from them."""
