"""Reports and events as text."""
