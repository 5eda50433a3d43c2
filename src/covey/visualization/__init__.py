"""Figures, layouts and animations of the pipeline's records, drawn with `covey.plots`."""
