"""Sentries: small detectors with a certified false-positive rate."""

from ._certificate import Certificate
from ._monitor import Monitor
from ._panel import Panel
from ._recipe import Recipe
from ._sentry import Sentry
from ._shift import Shift
from ._train import train
from ._verdict import Verdict
from ._view import Labelling

__all__ = ["Certificate", "Labelling", "Monitor", "Panel", "Recipe", "Sentry", "Shift", "Verdict", "train"]
