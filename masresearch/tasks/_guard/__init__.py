"""Labelled cases for the three guard sentries."""
