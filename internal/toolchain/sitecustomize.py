"""Keeps editable installs from importing the user's working tree."""

import importlib.machinery
import importlib.util
import json
import os
import sys

HERE = os.path.dirname(__file__)

with open(os.path.join(HERE, "folders.json"), encoding="utf-8") as listed:
    FOLDERS = json.load(listed)


def below(path, folders):
    return (os.path.realpath(path) + "/").startswith(tuple(folder + "/" for folder in folders))


def in_tree(path):
    return below(path, FOLDERS["hidden"]) and not below(path, FOLDERS["own"])


sys.path[:] = [path for path in sys.path if path != HERE and not in_tree(path)]

for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        mapping = getattr(module, "MAPPING", {})
        for package in [package for package in mapping if in_tree(mapping[package])]:
            del mapping[package]

# This module stands in front of the one that Python would have run.
shadowed = importlib.machinery.PathFinder.find_spec("sitecustomize")
if shadowed:
    shadowed.loader.exec_module(importlib.util.module_from_spec(shadowed))
