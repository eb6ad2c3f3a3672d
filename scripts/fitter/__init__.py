"""Training of the network that refines and scores hypotheses, on simulated images alone."""
