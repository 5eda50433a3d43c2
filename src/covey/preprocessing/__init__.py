"""Converting a table or an array to finite numeric features.

`fitting.fit_preprocessor` is the entry point. It selects columns (`column_selection`), chooses their scaling
(`scaling`), encodes them (`encoder`), imputes missing values (`imputation`) and reduces very wide data
(`dimensionality_reduction`). The resulting `Preprocessor` applies the same steps to new rows.

`categorical` and `unit_conversion` import Polars, so they are imported only where a table is processed.
"""
