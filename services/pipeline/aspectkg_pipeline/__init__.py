"""The steps of long work as plain functions, and a runner for them."""
