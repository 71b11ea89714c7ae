"""Builds the API reference from the docstrings, with pdoc. The argument is the folder, by default runs/api."""

import pkgutil
import sys
import warnings
from importlib import import_module
from pathlib import Path

import pdoc

import masresearch

# These names load on first use, and pdoc reads only those that are there.
vars(masresearch).update({name: getattr(masresearch, name) for name in masresearch.__all__})


def modules(package=masresearch):
    """The package's public modules, itself first."""
    yield package.__name__
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if not found.name.startswith("_") and found.name != "cli":
            yield from modules(import_module(f"{package.__name__}.{found.name}"))


if __name__ == "__main__":
    out = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent / "runs" / "api"
    warnings.filterwarnings("error", module="pdoc")
    pdoc.render.configure(docformat="google", footer_text=f"masresearch {masresearch.__version__}")
    pdoc.pdoc(*modules(), output_directory=out)
    print(out / "index.html")
