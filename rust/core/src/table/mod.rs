//! Typed columns, exact groups of rows, and the checks that come before any test.

mod column;
mod determined;
mod question;
mod repeats;
mod strata;

pub use column::{Column, Kind, Ranks, SharedColumn, range, spread_rows};
pub use determined::is_determined;
pub use question::{Question, are_copies, informative, refuse_identifiers};
pub use repeats::distinct_records;
pub use strata::Strata;
