"""The upgrades of stored formats, with a module for each format.

A loader passes what it has read through here, and gets today's form. No other code knows an old version.
"""
