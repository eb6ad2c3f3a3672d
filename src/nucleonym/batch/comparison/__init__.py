"""What differs between a group of worms and the control, beyond what imaging explains."""
