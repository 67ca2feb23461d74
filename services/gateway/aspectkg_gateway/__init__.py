"""Every use case, written once over the services, and the HTTP API in front of them."""
