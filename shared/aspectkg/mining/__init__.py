"""Labelled examples for linking, from the text of a graph. Training and exports share them."""
