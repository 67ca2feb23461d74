"""Stands in for an image: a Python that can import only what a set of extras installs."""

import re
import sys
import sysconfig
import venv
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


@cache
def _requires(name):
    return distribution(name).requires or ()


def _closure(name, extras, seen):
    for extra in ("", *extras):
        if (key := (canonicalize_name(name), extra)) not in seen:
            seen.add(key)
            for needed in map(Requirement, _requires(name)):
                if not needed.marker or needed.marker.evaluate({"extra": extra}):
                    _closure(needed.name, needed.extras, seen)
    return seen


def clean_python(folder, extras):
    """Links the installed packages in, since installing them again would take minutes."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for name in {name for name, _ in _closure("aspectkg", extras, set())}:
        installed = distribution(name)
        tops = {re.split("[/,]", line)[0] for line in installed.read_text("RECORD").splitlines()}
        for top in tops - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(installed.locate_file(top))
    return str(folder / "bin" / Path(sys.executable).name)
