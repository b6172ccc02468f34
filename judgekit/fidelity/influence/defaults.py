"""Defaults, kept apart so that `--help` need not import the audit."""

CONTROLS = ("random", "fixed-stance", "follow-the-majority")
MARGIN = 0.05
"""The least lead over a control that matters, as a share of the other agents."""
