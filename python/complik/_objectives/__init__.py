"""What the engine asks of a likelihood, and wrappers of the native drivers."""
