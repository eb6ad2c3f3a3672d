"""Train the detection network: `python -m scripts.fitter [--fine-tune] [OUTPUT]`.

From scratch it takes about a quarter of an hour on one core, and 3 GB. The only real data that it
reads are the centres of the training tables, less the worms whose images are scored.
"""

import argparse

import numpy as np

from benchmarks.common import IMAGED, worm_tables
from nucleonym.detection.fitter import WEIGHTS, trained_layers
from nucleonym.io import read_nuclei
from scripts.fitter.examples import specimen
from scripts.fitter.training import initial_layers, train

HIDDEN = (448, 320, 256, 192)
# Scenes, passes and the highest learning rate.
FROM_SCRATCH = 180, 170, 2e-3
FINE_TUNING = 130, 70, 5e-4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", default=WEIGHTS)
    parser.add_argument("--fine-tune", action="store_true", help="start from the present weights")
    options = parser.parse_args()
    scenes, passes, rate = FINE_TUNING if options.fine_tune else FROM_SCRATCH
    rng = np.random.default_rng(int(options.fine_tune))
    worms = [read_nuclei(path) for path in worm_tables("train", without=IMAGED)]
    specimens = [specimen(worms[k % len(worms)], rng) for k in range(scenes)]
    if options.fine_tune:
        layers = [layer.copy() for layer in trained_layers()]
    else:
        layers = initial_layers(specimens[0], HIDDEN, rng)
    for done, (shift, strain, odds) in enumerate(train(layers, specimens, passes, rate, rng), 1):
        print(f"{done}/{passes} shift {shift:.4f} strain {strain:.4f} odds {odds:.4f}", flush=True)
        np.savez(options.output, *[layer.astype(np.float16) for layer in layers])


if __name__ == "__main__":
    main()
