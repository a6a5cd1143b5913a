"""Outside programs that some tests need."""

import os
import shutil
from importlib import import_module

import pytest


def skip_or_fail(reason):
    """Skip for a user who lacks a tool; fail under CI, which must have them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_tool(program):
    """The path of a program on PATH."""
    return shutil.which(program) or skip_or_fail(f"{program} is not installed")


def require_module(name):
    """Import an optional package."""
    try:
        return import_module(name)
    except ImportError:
        skip_or_fail(f"{name} is not installed")
