//! The ways in: the milter and HTTP.
