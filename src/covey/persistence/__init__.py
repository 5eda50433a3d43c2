"""Saving a result to a pickle-free file, and loading it. See docs/saved-format.md."""
