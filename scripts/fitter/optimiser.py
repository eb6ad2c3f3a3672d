"""Adam in the eigenbasis of each layer's gradients, which needs far fewer steps than plain Adam."""

import numpy as np

_MOMENTUM, _MEMORY = 0.92, 0.99
_DECAY = 0.03
_REFRESH = 80


class Optimiser:
    """Updates one weight matrix in place."""

    def __init__(self, weights):
        self._weights, self._steps = weights, 0
        self._mean, self._square = np.zeros_like(weights), np.zeros_like(weights)
        self._bases = [np.eye(size, dtype=np.float32) for size in weights.shape]
        self._moments = [1e-12 * basis for basis in self._bases]

    def step(self, gradient, rate):
        if self._steps % 4 == 0:
            for moment, side in zip(self._moments, (gradient, gradient.T), strict=True):
                moment *= 0.97
                moment += side @ side.T
        if self._steps % _REFRESH == 0 or self._steps == 16:
            mean = self._bases[0] @ self._mean @ self._bases[1].T
            self._bases = [np.linalg.eigh(moment)[1] for moment in self._moments]
            self._mean = self._bases[0].T @ mean @ self._bases[1]
        self._steps += 1
        left, right = self._bases
        turned = left.T @ gradient @ right
        self._mean += (1 - _MOMENTUM) * (turned - self._mean)
        self._square += max(1 - _MEMORY, 1 / self._steps) * (turned**2 - self._square)
        change = (self._mean / (np.sqrt(self._square) + 1e-9)).clip(-2, 2)
        self._weights *= 1 - rate * _DECAY
        self._weights -= rate * (left @ change @ right.T)
