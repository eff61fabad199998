//! What is set aside before a method runs, and the notes that say so.

mod determined;
mod notes;
mod question;
mod repeats;

pub use determined::is_determined;
pub use notes::Notes;
pub use question::{Question, are_in_step, distinct_columns, informative, refuse_identifiers};
pub use repeats::distinct_records;
