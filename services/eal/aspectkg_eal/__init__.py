"""Entity aspect linking: from a text to the aspect that it speaks of."""
