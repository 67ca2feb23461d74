"""The services over gRPC: each interface is joined to its proto by names and types."""
