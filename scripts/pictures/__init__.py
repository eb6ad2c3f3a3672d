"""The manual's pictures, all of simulated samples: `xvfb-run -a python -m scripts.pictures`."""
