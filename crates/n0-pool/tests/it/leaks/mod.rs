//! Policies as people write them, and migrations as people run them.
