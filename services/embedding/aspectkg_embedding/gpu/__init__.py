"""Pictures that are decoded and framed on a GPU, where Pillow would starve the model."""
