"""Wiring for one process of a cluster. Each role imports only what it runs."""
