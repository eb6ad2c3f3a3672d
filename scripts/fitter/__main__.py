"""Train the detection network: `python -m scripts.fitter [OUTPUT]`.

It takes about a quarter of an hour on one core, and 3 GB. The only real data that it reads are the
centres of the training tables, less the worms whose images are scored.
"""

import sys

import numpy as np

from benchmarks.common import IMAGED, worm_tables
from nucleonym.detection.fitter import WEIGHTS
from nucleonym.io import read_nuclei
from scripts.fitter.examples import specimen
from scripts.fitter.training import initial_layers, train

SCENES = 180
HIDDEN = (448, 320, 256, 192)
PASSES = 170


def main(output=WEIGHTS):
    rng = np.random.default_rng(0)
    worms = [read_nuclei(path) for path in worm_tables("train", without=IMAGED)]
    specimens = [specimen(worms[k % len(worms)], rng) for k in range(SCENES)]
    layers = initial_layers(specimens[0], HIDDEN, rng)
    for done, (shift, strain, odds) in enumerate(train(layers, specimens, PASSES, rng), 1):
        print(f"{done}/{PASSES} shift {shift:.4f} strain {strain:.4f} odds {odds:.4f}", flush=True)
        np.savez(output, *[layer.astype(np.float16) for layer in layers])


if __name__ == "__main__":
    main(*sys.argv[1:])
