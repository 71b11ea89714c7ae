"""Sentries: small detectors with a certified false-positive rate."""

from ._panel import Panel
from ._recipe import Recipe
from ._sentry import Certificate, Sentry, Verdict
from ._train import train

__all__ = ["Certificate", "Panel", "Recipe", "Sentry", "Verdict", "train"]
