"""Rebuilds the weights of `auto` from synthetic datasets: `python -m training`."""
