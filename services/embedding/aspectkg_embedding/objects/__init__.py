"""Finding objects in pictures, and training a model to."""
