"""One module for each family of methods. Each module's `JOBS` list is discovered automatically."""
