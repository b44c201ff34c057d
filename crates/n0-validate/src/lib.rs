//! Checks SQL against a catalog and a policy.
