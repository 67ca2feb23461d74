"""The HTTP API from the caller's side: the client, and the bodies that the gateway shares."""
