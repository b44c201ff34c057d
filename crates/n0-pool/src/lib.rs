//! Connection budgets, the cost guard and guarded execution.
