"""What the graph learns about its content: objects in images."""
