"""The parts that several docks are built from."""
