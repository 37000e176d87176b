"""One module a kind of step: settings and a workspace in, facts out."""
