"""Detecting and importing instances, and scoring a detector."""
