//! Removes from some targets whatever can be predicted from a set of columns.
//!
//! The residuals matter here, not the predictions. Bias costs a test its validity while variance
//! costs only a little power, so every stage errs on the side of fitting too much.

mod axis;
mod candidates;
mod design;
mod groups;
mod index;
mod least_squares;
mod local;
mod neighborhoods;
mod steps;
mod stepwise;
mod terms;

pub use axis::{Axis, Warp, standardise};
pub use design::Design;
pub use neighborhoods::{Neighborhoods, Runs};
pub use stepwise::{Fit, Targets, fit};
pub use terms::{Variable, half_turn};

/// Columns of equal length.
pub type Columns = Vec<Vec<f64>>;

pub fn knob(name: &str, default: f64) -> f64 {
    static KNOBS: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("K_")?.to_string(), v.parse().ok()?)))
            .collect()
    });
    KNOBS.iter().find(|k| k.0 == name).map_or(default, |k| k.1)
}
