"""The document model, and its text and HTML renderers."""
