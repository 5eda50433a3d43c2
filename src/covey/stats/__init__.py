"""Statistics that the methods, preprocessing and validation share, by the question that each answers.

Density dip
    Is a one-dimensional sample unimodal, and where is the cut?   `dip.compute_dip` (Isocut, as published)
    Does a weighted histogram have a significant dip?             `histogram_dip.find_significant_dips`
    Which peak is a bin compared with?                            `histogram_dip.compute_flanking_peaks`
    `histogram_dip` says why there are two tests. Trust has `validation.density_dip`, to be independent.

Sample weights (`effective_weights`)
    Is the data only a few heavy rows, and is each a cluster?     `count_point_mass_observations`
    How many independent observations is each point, in a test?   `estimate_observation_counts`
    Which weight does a typical point have, for a neighbor count? `estimate_weight_unit`

Quantization (`column_levels` for one column, `quantization` for a matrix)
    At which step is a column rounded?                            `ColumnLevels.step`
    Which interval was rounded to a value?                        `ColumnLevels.bin_extents`
    Which variance does rounding explain?                         `ColumnLevels.rounding_variance`
    How are tied values spread over their interval?               `add_jitter`
    Which distance between rows does rounding explain?            `estimate_quantization_radius`
    How narrow may a Gaussian component be?                       `estimate_variance_floor`

Outliers (`outliers`)
    Which single rows are probably mistyped?                      `find_isolated_outliers`
    Which rows lie beyond a gap, and would determine the extent?  `find_remote_points`
    Which rows would dominate a sum of squares?                   `find_extreme_points`
    How are those kept without dominating it?                     `compress_outliers`, `compress_radii`
"""
