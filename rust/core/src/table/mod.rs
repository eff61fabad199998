//! Typed columns, exact groups of rows, and the checks that come before any test.

mod column;
mod determined;
mod question;
mod repeats;
mod strata;

pub use column::{Column, Kind, Ranks, SharedColumn};
pub use question::{Question, informative};
pub use strata::Strata;
