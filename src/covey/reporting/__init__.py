"""The self-contained HTML report: its contents, page templates and images."""
