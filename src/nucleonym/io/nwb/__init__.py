"""Neurodata Without Borders: the files of NeuroPAL heads on DANDI, and our own exports."""
