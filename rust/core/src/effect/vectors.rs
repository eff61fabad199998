//! Columns of numbers, each with a value for every row, under the rows' weights.

use crate::inference::Sampling;
use crate::numeric::linalg::{self, add_scaled};
use crate::numeric::parallel;
use crate::table::Column;

pub type Vectors = Vec<Vec<f64>>;

/// Residuals with this share of a column's variance are rounding error.
pub const ROUNDING: f64 = 1e-14;

/// The numbers with mean 0 and variance 1, and the size of that unit.
pub fn standardised(column: &Column) -> (Vec<f64>, f64) {
    let values = column.standardised();
    let ((low, high), (least, most)) = (crate::table::range(&values), column.range());
    let unit = if high > low {
        most / (high - low) - least / (high - low)
    } else {
        0.0
    };
    (values, unit)
}

pub fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

pub fn weighted_dot(a: &[f64], b: &[f64], sampling: &Sampling) -> f64 {
    linalg::weighted_dot(a, b, sampling.weights())
}

/// The part of each column that neither `basis` nor the earlier ones span, with a mean square of 1.
pub fn orthonormal(
    basis: &[Vec<f64>],
    columns: impl IntoIterator<Item = Vec<f64>>,
    sampling: &Sampling,
) -> Vectors {
    let mut fresh: Vectors = Vec::new();
    for mut column in columns {
        parallel::checkpoint();
        let (rows, before) = (
            column.len() as f64,
            weighted_dot(&column, &column, sampling),
        );
        project_out(&mut column, basis, sampling);
        project_out(&mut column, &fresh, sampling);
        let after = weighted_dot(&column, &column, sampling);
        if after > 1e-8 * before + ROUNDING * rows {
            fresh.push(
                column
                    .iter()
                    .map(|value| value * (rows / after).sqrt())
                    .collect(),
            );
        }
    }
    fresh
}

/// Takes from `column` what a basis from [`orthonormal`] spans.
pub fn project_out(column: &mut [f64], basis: &[Vec<f64>], sampling: &Sampling) {
    for known in basis {
        let overlap = weighted_dot(known, column, sampling) / column.len() as f64;
        add_scaled(column, -overlap, known);
    }
}
