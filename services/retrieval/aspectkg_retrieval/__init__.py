"""Vectors, and search among them."""
