"""Polite and safe requests to the web."""
