from .problem import Problem as Problem
from .solver import Solution as Solution
from .solver import solve as solve
