"""The steps of `covey.compare`: load data sets, then plan, execute, checkpoint and rank runs."""
