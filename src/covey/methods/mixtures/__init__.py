"""Gaussian mixture models, fitted by expectation-maximization or sampled by Markov chain Monte Carlo."""
