//! The ways in which the core refuses its input.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// `column` is the position in z, so that the caller can put a name to it.
    #[error("{levels} levels in {rows} rows, like an identifier: nothing is left to compare")]
    Identifier {
        column: usize,
        levels: usize,
        rows: usize,
    },
    /// Any other bad input. The text is shown to the user as it is.
    #[error("{0}")]
    Invalid(String),
}
