//! Group means, for categories with too many levels to have a term each.

use super::Columns;
use crate::table::Strata;

pub fn subtract_means(strata: &Strata, values: &mut [f64]) {
    let mut means = vec![0.0; strata.len()];
    for (&code, value) in strata.codes.iter().zip(values.iter()) {
        means[code as usize] += value;
    }
    means
        .iter_mut()
        .zip(&strata.counts)
        .for_each(|(mean, &count)| *mean /= count as f64);
    for (&code, value) in strata.codes.iter().zip(values) {
        *value -= means[code as usize];
    }
}

/// The normal score of the residuals' agreement within groups, for the one that agrees most.
pub fn evidence(strata: &Strata, residuals: &Columns) -> f64 {
    let score = |values: &Vec<f64>| {
        let mut totals = vec![Agreement::default(); strata.len()];
        for (&code, &value) in strata.codes.iter().zip(values) {
            totals[code as usize].add(value);
        }
        Agreement::score(
            totals
                .into_iter()
                .zip(strata.counts.iter().map(|&count| count as usize)),
        )
    };
    residuals.iter().map(score).fold(f64::MIN, f64::max)
}

/// One group's sums of the first, second and fourth powers.
#[derive(Clone, Copy, Default)]
pub struct Agreement([f64; 3]);

impl Agreement {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        let (sums, square) = (&mut self.0, value * value);
        *sums = [sums[0] + value, sums[1] + square, sums[2] + square * square];
    }

    /// The products of two members of a group, summed and scaled to be standard under random signs.
    pub fn score(groups: impl Iterator<Item = (Self, usize)>) -> f64 {
        let (mut total, mut variance) = (0.0, 1e-300);
        for (Self([sum, squares, fourths]), size) in groups {
            let weight = (size as f64).recip();
            total += (sum * sum - squares) * weight;
            variance += 2.0 * (squares * squares - fourths).max(0.0) * weight * weight;
        }
        total / variance.sqrt()
    }
}
