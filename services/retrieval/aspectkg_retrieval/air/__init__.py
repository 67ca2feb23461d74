"""Aspect-related image retrieval: how well a picture fits each aspect of an entity."""
