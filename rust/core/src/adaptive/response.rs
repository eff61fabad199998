//! The scale on which a number is regressed: its raw one or its even one.
//!
//! Skew may come from the noise, as in an income, or from a curved effect of z. On the wrong scale a sum
//! of a few effects becomes a surface that takes hundreds of terms.

use std::cell::Cell;

use crate::learn::{Design, Fit, Learner, Scale};
use crate::numeric::linalg::sum;
use crate::numeric::parallel;
use crate::table::Column;

/// Residuals this small against the column's spread are rounding error.
pub const ROUNDING: f64 = 1e-9;

pub struct Response {
    pub values: Vec<f64>,
    /// The size of their floating-point error.
    pub rounding: f64,
    pub is_raw: bool,
    /// The mean logarithm of the scale's slope against the raw one.
    stretch: f64,
}

impl Response {
    /// Starts on the scale that suits the linear fit. If the terms found there come to suit the other
    /// better, `learner` starts again on that.
    pub fn fit_best<'a>(
        column: &Column,
        scale: &Scale,
        learner: &mut Learner<'a>,
        design: &'a Design,
    ) -> (Self, Fit) {
        let (mut first, other) = Self::scales(column, scale);
        let Some(mut other) = other else {
            let fit = learner.fit(vec![first.values.clone()]);
            return (first, fit);
        };
        let mut left = [first.values.clone(), other.values.clone()];
        design.base_fit(&mut left);
        if other.loss(&left[1]) < first.loss(&left[0]) {
            std::mem::swap(&mut first, &mut other);
        }
        let is_beaten = Cell::new(false);
        let fit = learner.fit_unless(vec![first.values.clone()], &|learner, residuals| {
            let mut left = [other.values.clone()];
            learner.residualise(&mut left);
            is_beaten.set(other.loss(&left[0]) < first.loss(&residuals[0]));
            is_beaten.get()
        });
        if !is_beaten.get() {
            return (first, fit);
        }
        *learner = Learner::new(design);
        let fit = learner.fit(vec![other.values.clone()]);
        (other, fit)
    }

    /// The column on one scale, and on another if there is a choice.
    fn scales(column: &Column, scale: &Scale) -> (Self, Option<Self>) {
        let (values, (low, high)) = (column.values(), column.range());
        let largest = low.abs().max(high.abs());
        let last_digit =
            (scale.raw(largest) - scale.raw(largest * (1.0 - 8.0 * f64::EPSILON))).abs();
        let raw = Self {
            values: values.iter().map(|&value| scale.raw(value)).collect(),
            rounding: ROUNDING * scale.bulk + last_digit,
            is_raw: true,
            stretch: 0.0,
        };
        if !scale.bends {
            return (raw, None);
        }
        let even = Self {
            values: parallel::tabulate(values.len(), |row| scale.even(values[row])),
            rounding: ROUNDING,
            is_raw: false,
            stretch: sum(values, |value| scale.log_slope(value)) / values.len() as f64,
        };
        // An outlier can be so large that the bulk is lost to rounding.
        if last_digit > 1e-4 * scale.bulk {
            (even, None)
        } else {
            (raw, Some(even))
        }
    }

    /// Minus the Laplace log likelihood of a row, but for a constant.
    fn loss(&self, residuals: &[f64]) -> f64 {
        sum(residuals, f64::abs).ln() - self.stretch
    }
}
