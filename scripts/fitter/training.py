"""Gradient descent on examples that follow the network's own mistakes."""

import itertools

import numpy as np
from scipy.special import expit

from nucleonym.detection import fitter
from scripts.fitter.examples import examples
from scripts.fitter.optimiser import Optimiser

_BATCH = 1024


def initial_layers(specimen, hidden, rng):
    inputs = fitter.patch_features(
        specimen.volume.astype("f4"), specimen.noise, specimen.truth
    ).shape[1]
    layers = [
        rng.normal(0, np.sqrt(1.5 / rows), (rows + 1, columns)).astype(np.float32)
        for rows, columns in itertools.pairwise([inputs, *hidden, 10])
    ]
    layers[-1] *= 0.05
    return layers


def train(layers, lessons, passes, top_rate, rng):
    """Improve `layers` in place, and yield the mean losses of each pass."""
    optimisers = [Optimiser(layer) for layer in layers]
    for done in range(passes):
        parts = [
            part
            for scenes, shown, starts in lessons
            for k in rng.choice(len(scenes), shown, replace=False)
            for part in examples(scenes[k], layers, starts, rng)
        ]
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        order = rng.permutation(len(columns[0]))
        rate = top_rate * min((done + 1) / 3, 1, 1.4 * (1 - done / passes))
        losses = []
        for rows in np.array_split(order, len(order) // _BATCH):
            gradients, loss = _gradients(layers, *(column[rows] for column in columns))
            losses.append(loss)
            for optimiser, gradient in zip(optimisers, gradients, strict=True):
                optimiser.step(gradient, rate)
        yield np.mean(losses, axis=0)


def _gradients(layers, inputs, targets, in_reach):
    """The shift and strain are judged by distance, not its square, so as not to average two
    nuclei; the odds by cross entropy."""
    *values, outputs = fitter.activations(layers, inputs)
    errors, losses = outputs - targets, []
    for part, weight in ((slice(0, 3), 1.0), (slice(3, 9), 0.6)):
        distance = np.sqrt((errors[:, part] ** 2).sum(axis=1) + 0.05**2)
        errors[:, part] *= (weight * in_reach / distance)[:, None]
        losses.append(distance[in_reach].mean())
    errors[:, -1] = expit(outputs[:, -1]) - targets[:, -1]
    losses.append(np.mean(np.logaddexp(0, outputs[:, -1]) - targets[:, -1] * outputs[:, -1]))
    gradients = []
    for layer, value in zip(layers[::-1], values[::-1], strict=True):
        gradients.append(np.vstack([value.T @ errors, errors.sum(axis=0)]))
        if layer is not layers[0]:
            errors = errors @ layer[:-1].T
            errors *= value > 0
    return gradients[::-1], losses
