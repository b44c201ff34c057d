//! An n0 gateway over MCP and REST.
