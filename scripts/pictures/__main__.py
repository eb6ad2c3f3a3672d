"""Make every picture, or those of the modules named on the command line."""

import importlib
import pkgutil
import sys

import scripts.pictures

modules = {module.name for module in pkgutil.iter_modules(scripts.pictures.__path__)}
for name in sys.argv[1:] or sorted(modules - {"__main__", "screenshots"}):
    importlib.import_module(f"scripts.pictures.{name}").main()
