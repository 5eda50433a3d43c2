"""The survey's subjects. Each module's `SUBJECTS` list is discovered automatically."""
