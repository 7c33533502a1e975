"""NuMax: a sensing matrix that preserves the secants of a data set.

`designer.NuMax` resolves its parameters into one of the five records in `options`. Each record has
one function, from the `training.TrainingSecants` to the rows and their certificate:

==============  ===================================  ==========================================
Record          Function                             Finds
==============  ===================================  ==========================================
`Convex`        `convex.fit_convex`                  The least trace within delta
`FewestRows`    `fewest_rows.fit_fewest_rows`        As few rows as it can, within delta
`LeastSquares`  `least_squares.fit_least_squares`    The least mean squared distortion at M rows
`WorstCase`     `worst_case.fit_worst_case`          The least worst distortion at M rows
`Boosted`       `boosting.fit_boosted`               The fewest mistakes of a task at M rows
==============  ===================================  ==========================================

`factored` and `admm` are the two solvers of the convex programme.
"""
