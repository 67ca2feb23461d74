"""Choosing among allowed values for a record, and saying why."""
