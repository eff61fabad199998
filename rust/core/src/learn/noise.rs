//! How much noisier a sum of residuals is than independent rows of equal weight would make it.

use crate::inference::Sampling;

#[derive(Clone, Copy)]
pub struct DesignEffect {
    /// Due to the weights.
    pub weighting: f64,
    /// Due to the rows of a group moving together.
    pub grouping: f64,
}

impl DesignEffect {
    pub const NONE: Self = Self {
        weighting: 1.0,
        grouping: 1.0,
    };

    /// The greatest among the targets. Fitting hides noise where it is scarce, in the heavy rows and in
    /// the groups' means; so the weights' part never falls below that of `earlier` residuals, and the
    /// groups' part allows for the degrees of freedom that the fit has `spent` on those means.
    pub fn new(residuals: &[Vec<f64>], sampling: &Sampling, earlier: Self, spent: f64) -> Self {
        let mut most = Self {
            grouping: 1.0,
            ..earlier
        };
        let used = residuals
            .iter()
            .filter(|target| !sampling.is_simple() && target.iter().any(|&value| value != 0.0));
        for target in used {
            let value = |row: usize| target[row];
            if let Some(weights) = sampling.weights() {
                let mut sums = [0.0; 3];
                for (row, weight) in weights.iter().enumerate() {
                    let square = weight * value(row).powi(2);
                    sums = [
                        sums[0] + square,
                        sums[1] + weight * square,
                        sums[2] + (weight * square).powi(2),
                    ];
                }
                most.weighting = most
                    .weighting
                    .max(sums[1] / sums[0] * student(sums[1].powi(2) / sums[2]));
            }
            if let Some(groups) = sampling.coarse_groups() {
                let left = (groups.len() as f64 - spent).max(0.5);
                let found = sampling.persistence(target.len(), value) * groups.len() as f64 / left;
                most.grouping = most.grouping.max(1.0 + (found - 1.0) * student(left));
            }
        }
        most
    }

    /// For a term with this persistence; see [`Sampling::persistence`].
    pub fn of(self, persistence: f64) -> f64 {
        self.weighting * self.grouping.min(persistence)
    }
}

/// About the square of Student's quantile over the normal one, three deviations out.
fn student(freedom: f64) -> f64 {
    1.0 + 6.0 / freedom
}
