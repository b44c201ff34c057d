//! What the cost guard refuses, admits and tells.
