"""AspectKG: entities, their aspects, and the pictures of each."""
