//! Removes from some targets whatever can be predicted from a set of columns.
//!
//! The residuals matter here, not the predictions. Bias costs a test its validity while variance
//! costs only a little power, so every stage errs on the side of fitting too much.
//!
//! A [`Design`] holds what depends on the predictors alone. [`fit`] then grows a model from it.

mod axis;
mod candidates;
mod chain;
mod design;
mod groups;
mod least_squares;
mod local;
mod neighborhoods;
mod pursuit;
mod search;
mod signal;
mod steps;
mod terms;

pub use axis::{Axis, Warp, standardise};
pub use design::Design;
pub use neighborhoods::{Neighborhoods, Runs};
pub use search::{Fit, Targets, fit};
pub use terms::{Variable, half_turn};

/// Columns of equal length.
pub type Columns = Vec<Vec<f64>>;
