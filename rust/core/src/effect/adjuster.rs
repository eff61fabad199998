//! The learner, for any number of columns.

use super::vectors::Vectors;
use crate::learn::{Design, Learner, MAX_TARGETS, Targets};

/// What a fit misses in terms too faint to find, for each degree of freedom in the rough ones it found.
const UNSEEN: f64 = 1.1;

pub struct Adjuster<'a> {
    pub design: &'a Design,
    pub learner: Learner<'a>,
    freedom: f64,
    /// Of the first fit, which is x's, and of the latest: the roughness and the leftover.
    fits: [Option<[f64; 2]>; 2],
}

impl<'a> Adjuster<'a> {
    pub fn new(design: &'a Design) -> Self {
        Self {
            design,
            learner: Learner::new(design),
            freedom: design.base_freedom(),
            fits: [None; 2],
        }
    }

    /// Learns the terms that these columns need, on top of those it has, and returns the residuals.
    pub fn fit(&mut self, columns: &[Vec<f64>]) -> Vectors {
        by_fours(columns, |targets| {
            let fit = self.learner.fit(targets);
            self.freedom = fit.degrees_of_freedom;
            let own = Some([fit.roughness, fit.leftover]);
            self.fits = [self.fits[0].or(own), own];
            fit.residuals
        })
    }

    /// The residuals under the terms and penalties learnt so far: a symmetric linear map.
    pub fn residuals(&self, columns: &[impl AsRef<[f64]>]) -> Vectors {
        by_fours(columns, |mut targets| {
            self.learner.residualise(&mut targets);
            targets
        })
    }

    /// The squared bias that the fits of x and y may share, in units of the estimate's variance.
    pub fn bias(&self) -> f64 {
        let [x, y] = self.fits.map(Option::unwrap_or_default);
        let freedom = (self.design.rows as f64 - self.freedom).max(1.0);
        (UNSEEN.powi(2) * x[0] * y[0] / freedom).min(2.0) + x[1] * y[1] / freedom
    }

    pub fn freedom(&self) -> f64 {
        self.freedom
    }
}

fn by_fours(columns: &[impl AsRef<[f64]>], map: impl FnMut(Targets) -> Targets) -> Vectors {
    let copies = columns
        .chunks(MAX_TARGETS)
        .map(|four| four.iter().map(|column| column.as_ref().to_vec()).collect());
    copies.flat_map(map).collect()
}
