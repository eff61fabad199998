//! Typed columns and exact groups of rows: storage, with no statistical policy.

mod column;
mod keys;
mod strata;

pub use column::{Column, Kind, Ranks, SharedColumn, all_finite, are_keys, range, spread_rows};
pub use strata::Strata;
