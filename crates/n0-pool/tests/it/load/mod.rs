//! Queries that would take the server down.
