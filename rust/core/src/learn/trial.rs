//! Fits of made-up targets, for the unit tests.

use std::sync::Arc;

use rand_distr::{Distribution, StandardNormal};

use super::{Design, Fit, Learner, Source};
use crate::numeric::random;
use crate::table::Column;

pub fn normal(seed: u64, rows: usize) -> Vec<f64> {
    StandardNormal
        .sample_iter(random::stream(seed, 0))
        .take(rows)
        .collect()
}

pub fn codes(seed: u64, rows: usize, levels: u64) -> Vec<u64> {
    (0..rows as u64)
        .map(|row| random::hash(seed, row) % levels)
        .collect()
}

pub struct Trial {
    pub fit: Fit,
    /// The mean squared error of the fitted values, over the noise variance.
    pub error: f64,
}

impl Trial {
    /// The target is `signal` of the row, plus normal noise.
    pub fn new(z: Vec<Column>, noise: f64, signal: impl Fn(usize) -> f64) -> Self {
        let (rows, z) = (z[0].len(), Vec::from_iter(z.into_iter().map(Arc::new)));
        let errors = normal(999, rows);
        let target = Vec::from_iter((0..rows).map(|row| signal(row) + noise * errors[row]));
        let fit = Learner::new(&Design::new(&z, rows, &Arc::default())).fit(vec![target.clone()]);
        // Predicting the training rows must give the fitted values, whatever the family.
        let own = Vec::from_iter(
            z.iter()
                .map(|column| (0..rows).map(|row| column.at(row)).collect()),
        );
        for (row, predicted) in fit.model.predict(&own)[0].iter().enumerate() {
            assert!((predicted + fit.residuals[0][row] - target[row]).abs() < 1e-5 * noise);
        }
        let misses = fit.residuals[0]
            .iter()
            .zip(errors)
            .map(|(left, error)| (left / noise - error).powi(2));
        Self {
            error: misses.sum::<f64>() / rows as f64,
            fit,
        }
    }

    /// The same on `count` normal columns, with `signal` of their values.
    pub fn on_normal(count: u64, rows: usize, noise: f64, signal: impl Fn(&[f64]) -> f64) -> Self {
        let z = Vec::from_iter((0..count).map(|seed| normal(seed, rows)));
        let columns = z.iter().cloned().map(Column::numeric).collect();
        Self::new(columns, noise, |row| {
            signal(&Vec::from_iter(z.iter().map(|column| column[row])))
        })
    }

    /// The sources of the axes that the fit uses.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        let model = &self.fit.model;
        model
            .terms
            .iter()
            .flatten()
            .map(|factor| &model.axes[factor.0].source)
    }
}
