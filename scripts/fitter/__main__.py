"""Train a detection network: `python -m scripts.fitter larval|general [--start NETWORK]`.

From scratch it takes about a quarter of an hour on one core, and 4 GB. The only real data that it
reads are the centres of the training tables, less the worms whose images are scored.
"""

import argparse

import numpy as np

from nucleonym.detection.fitter import trained_layers, weights_file
from scripts.fitter.lessons import general_lessons, larval_lessons
from scripts.fitter.training import initial_layers, train

HIDDEN = (448, 320, 256, 192)
LESSONS = {"larval": larval_lessons, "general": general_lessons}
# Passes and the highest learning rate.
FROM_SCRATCH = 170, 2e-3
FINE_TUNING = 70, 5e-4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=LESSONS)
    parser.add_argument("--start", choices=LESSONS, help="fine-tune this network's weights")
    parser.add_argument("--output", help="a file to write, in place of the weights that ship")
    options = parser.parse_args()
    passes, rate = FINE_TUNING if options.start else FROM_SCRATCH
    rng = np.random.default_rng(int(bool(options.start)))
    lessons = LESSONS[options.network](rng)
    if options.start:
        layers = [layer.copy() for layer in trained_layers(options.start)]
    else:
        layers = initial_layers(lessons[0].scenes[0], HIDDEN, rng)
    output = options.output or weights_file(options.network)
    for done, (shift, strain, odds) in enumerate(train(layers, lessons, passes, rate, rng), 1):
        print(f"{done}/{passes} shift {shift:.4f} strain {strain:.4f} odds {odds:.4f}", flush=True)
        np.savez(output, *[layer.astype(np.float16) for layer in layers])


if __name__ == "__main__":
    main()
