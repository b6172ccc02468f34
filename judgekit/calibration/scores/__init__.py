"""Calibrating a judge that gives each trajectory a score or a category."""
