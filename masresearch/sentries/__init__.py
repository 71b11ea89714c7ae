"""Sentries: small detectors with a certified false-positive rate."""

from ._calibration import Certificate
from ._monitor import Monitor, Shift
from ._panel import Panel
from ._recipe import Recipe
from ._sentry import Sentry
from ._train import train
from ._verdict import Labelling, Verdict

__all__ = ["Certificate", "Labelling", "Monitor", "Panel", "Recipe", "Sentry", "Shift", "Verdict", "train"]
