"""Importing large libraries quickly."""

import gc
import sys
from importlib import import_module
from types import ModuleType


def import_quickly(module: str) -> ModuleType:
    """A fifth of the import of torch and MONAI goes on searching their objects for garbage, which none of them is."""
    if module in sys.modules or not gc.isenabled():
        return import_module(module)
    gc.disable()
    try:
        return import_module(module)
    finally:
        gc.freeze()
        gc.unfreeze()  # which puts them all in the oldest generation, unsearched
        gc.enable()
