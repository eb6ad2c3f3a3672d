"""Naming and measuring many worms, in parallel and with resuming."""
