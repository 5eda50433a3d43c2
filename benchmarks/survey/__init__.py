"""Benchmark every method, score and embedding on held-out sizes and shapes, to find performance gaps."""
