//! Robust standard errors, corrected for what the fits take from each row or cluster.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::adjuster::Adjuster;
use super::vectors::{times, weighted_dot};
use crate::inference::scores::{Rows, ScoreSums};
use crate::inference::{Groups, Sampling};
use crate::numeric::dense::eigenpairs;
use crate::numeric::linalg::{add_scaled, dot};
use crate::numeric::tails;

/// An error that has lost more than this share of its variance is taken to be as large as the others.
const MOST_LOST: f64 = 0.9;
/// Against y's variance, errors this small are rounding.
const LEAST_VARIANCE: f64 = 1e-24;

/// A value whose error, over `error`, follows Student's t.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    pub value: f64,
    pub error: f64,
    pub freedom: f64,
}

impl Estimate {
    pub const UNKNOWN: Self = Self {
        value: f64::NAN,
        error: f64::INFINITY,
        freedom: 1.0,
    };

    pub fn scaled(self, factor: f64) -> Self {
        Self {
            value: factor * self.value,
            error: factor * self.error,
            ..self
        }
    }

    pub fn shifted(self, by: f64) -> Self {
        Self {
            value: self.value + by,
            ..self
        }
    }

    /// The two-sided interval at `confidence`, and the p-value against a value of 0.
    pub fn inference(self, confidence: f64) -> ([f64; 2], f64) {
        let Some(law) = StudentsT::new(0.0, 1.0, self.freedom.min(1e6))
            .ok()
            .filter(|_| self.error.is_finite())
        else {
            return ([f64::NEG_INFINITY, f64::INFINITY], 1.0);
        };
        let margin = self.error * law.inverse_cdf(0.5 + confidence / 2.0);
        let score = (self.value / self.error).abs();
        (
            [self.value - margin, self.value + margin],
            if score > 0.0 {
                2.0 * law.sf(score)
            } else {
                1.0
            },
        )
    }
}

/// The mean of `values` over the rows at which `rows` is 1. It errs because those rows are a sample,
/// and by the weighted sum of `loading` times `errors`, because the coefficients are estimates.
pub struct Average<'a> {
    pub values: &'a [f64],
    pub rows: &'a [f64],
    pub loading: &'a [f64],
    pub errors: &'a [f64],
}

pub struct Precision<'a> {
    pub sampling: &'a Sampling,
    groups: Option<&'a Groups<'a>>,
    /// The share of its own error that the fit on z takes from each row, or from a shift in each group.
    leverages: Vec<f64>,
    /// The same for errors that cancel within a group.
    within: f64,
    /// The distance between y's values, if it has just two.
    step: Option<f64>,
    /// The squared bias that the fits may leave, as a share of the variance.
    bias: f64,
}

/// The sums over one independent unit, a row or a group.
#[derive(Clone, Copy, Default)]
struct Unit {
    rows: f64,
    weight: f64,
    /// Of the weighted loadings, of their squares, and of the loadings' weighted squares.
    loading: f64,
    squares: f64,
    information: f64,
    errors: f64,
    /// The unit's two contributions to the error of the average.
    fitted: f64,
    sampled: f64,
    presence: f64,
}

/// The units of one average. Only groups are stored.
struct Units<'a> {
    precision: &'a Precision<'a>,
    average: &'a Average<'a>,
    /// The mean of its values, and the weight of its rows.
    mean: f64,
    size: f64,
    groups: Vec<Unit>,
}

impl<'a> Units<'a> {
    fn new(precision: &'a Precision, average: &'a Average, mean: f64) -> Self {
        let mut units = Self {
            precision,
            average,
            mean,
            size: weighted_dot(average.rows, average.rows, precision.sampling),
            groups: Vec::new(),
        };
        if let Some(Groups { strata, .. }) = precision.groups {
            let mut groups = vec![Unit::default(); strata.len()];
            for (row, &group) in strata.codes.iter().enumerate() {
                units.add_row(&mut groups[group as usize], row);
            }
            units.groups = groups;
        }
        units
    }

    #[inline(always)]
    fn add_row(&self, unit: &mut Unit, row: usize) {
        let (average, weight) = (self.average, self.precision.sampling.weight(row));
        let (loading, error) = (average.loading[row], average.errors[row]);
        let presence = weight * average.rows[row] / self.size;
        unit.rows += 1.0;
        unit.weight += weight;
        unit.loading += weight * loading;
        unit.squares += (weight * loading).powi(2);
        unit.information += weight * loading * loading;
        unit.errors += error;
        unit.fitted += weight * loading * error;
        unit.sampled += presence * (average.values[row] - self.mean);
        unit.presence += presence;
    }

    /// The sums of some figures of each unit and its leverage.
    fn total<const N: usize>(&self, figures: impl Fn(&Unit, f64) -> [f64; N]) -> [f64; N] {
        let mut sums = [0.0; N];
        for (at, &leverage) in self.precision.leverages.iter().enumerate() {
            let unit = self.groups.get(at).copied().unwrap_or_else(|| {
                let mut unit = Unit::default();
                self.add_row(&mut unit, at);
                unit
            });
            add_scaled(&mut sums, 1.0, &figures(&unit, leverage));
        }
        sums
    }
}

impl<'a> Precision<'a> {
    pub fn new<'b: 'a>(
        adjuster: &Adjuster<'b>,
        groups: Option<&'a Groups<'a>>,
        step: Option<f64>,
    ) -> Self {
        let (design, learner) = (adjuster.design, &adjuster.learner);
        let within = learner.dense_freedom() / design.rows as f64;
        let leverages = match groups {
            Some(groups) => learner.group_leverages(&groups.strata),
            None if within < 0.01 => learner.rough_leverages(),
            None => learner.leverages(),
        };
        Self {
            sampling: &design.sampling,
            groups,
            leverages,
            within,
            step,
            bias: adjuster.bias(),
        }
    }

    pub fn mean(&self, values: &[f64], rows: &[f64]) -> f64 {
        weighted_dot(values, rows, self.sampling) / weighted_dot(rows, rows, self.sampling)
    }

    /// The variance is the sandwich with Bell and McCaffrey's correction for leverage, and the degrees
    /// of freedom count the units that carry the loading, by Satterthwaite's rule.
    pub fn average(&self, average: &Average) -> Estimate {
        let Average {
            values,
            rows,
            errors,
            ..
        } = *average;
        let value = self.mean(values, rows);
        let units = Units::new(self, average, value);
        let [information, squares, pairs, joint, sampled, presence, heavy] =
            units.total(|unit, _| {
                [
                    unit.information,
                    unit.squares,
                    unit.rows * (unit.rows - 1.0),
                    unit.errors.powi(2),
                    unit.sampled.powi(2),
                    unit.presence.powi(2),
                    unit.squares.powi(2) / unit.rows,
                ]
            });
        let information = information.max(f64::MIN_POSITIVE);
        let (noise, count) = (dot(errors, errors), errors.len() as f64);
        let shared = ((joint - noise) / pairs.max(1.0)).clamp(0.0, noise / count);
        let [variance, expected, expected_square, tied, tied_square] =
            units.total(|unit, leverage| {
                // The share of this unit's variance that comes from a shift in all its rows.
                let level =
                    unit.loading.powi(2) / (unit.weight * unit.information).max(f64::MIN_POSITIVE);
                let shift = shared * unit.loading.powi(2);
                let rest = (noise / count - shared) * unit.squares;
                let between = (shift + level * rest) / (shift + rest).max(f64::MIN_POSITIVE);
                let share = unit.information / information;
                let lost = between * leverage + (1.0 - between) * self.within + share;
                let variance = (unit.fitted / (1.0 - lost.min(MOST_LOST)).sqrt() + unit.sampled)
                    .powi(2)
                    + f64::from(lost > MOST_LOST) * (shift + rest);
                let expected = shift + rest + sampled / presence * unit.presence.powi(2);
                // A few rows that share a fitted mean have errors that move together: m of them count as m - 1.
                let share = share.min(MOST_LOST);
                let tied = f64::from(self.groups.is_none()) * expected * share / (1.0 - share);
                [variance, expected, expected.powi(2), tied, tied.powi(2)]
            });
        let understatement = self.groups.map_or(1.0, |groups| groups.understatement);
        let mut variance =
            (variance + LEAST_VARIANCE * squares) * (1.0 + self.bias) * understatement;
        let freedom = expected.powi(2)
            / (expected_square + (tied.powi(2) - tied_square)).max(f64::MIN_POSITIVE);
        // Rows with no event would claim no error at all, so two are allowed for, as in the plus-four interval.
        if let Some(step) = self.step {
            variance += 2.0 * step * step * heavy / squares.max(f64::MIN_POSITIVE);
        }
        Estimate {
            value,
            error: variance.sqrt(),
            freedom: freedom.clamp(1.0, self.leverages.len() as f64 - 1.0),
        }
    }

    /// The correlation of two residuals on Fisher's scale, with an error that assumes no normal law.
    pub fn correlation(&self, x: &[f64], y: &[f64]) -> Estimate {
        let step = self
            .step
            .map(|step| step / weighted_dot(y, y, self.sampling).sqrt());
        let [x, y] = [x, y].map(|side| {
            let size = weighted_dot(side, side, self.sampling).sqrt();
            Vec::from_iter(side.iter().map(|value| value / size))
        });
        let r = weighted_dot(&x, &y, self.sampling).clamp(-1.0 + 1e-9, 1.0 - 1e-9);
        // The influence of a row is x (y - r x) + r (x² - y²) / 2; the first part is the slope's.
        let errors = Vec::from_iter(x.iter().zip(&y).map(|(x, y)| y - r * x));
        let count = x.len() as f64;
        let values = Vec::from_iter(
            x.iter()
                .zip(&y)
                .map(|(x, y)| r * (1.0 + count * (x * x - y * y) / 2.0)),
        );
        let plain = Precision {
            step,
            leverages: self.leverages.clone(),
            ..*self
        };
        let found = plain.average(&Average {
            values: &values,
            rows: &vec![1.0; x.len()],
            loading: &x,
            errors: &errors,
        });
        Estimate {
            value: r.atanh(),
            error: found.error / (1.0 - r * r),
            freedom: found.freedom,
        }
    }

    /// The score test of further terms, given their `instruments` less what the present ones explain.
    pub fn pvalue(&self, instruments: &[Vec<f64>], errors: &[f64]) -> f64 {
        if instruments.is_empty() {
            return 1.0;
        }
        let weights = self.sampling.weights().unwrap_or(&[]);
        let rows = Rows {
            len: errors.len(),
            weights,
            spreads: weights,
            groups: self.groups,
            ..Rows::default()
        };
        let scores = ScoreSums::new(instruments.len(), rows, |tile, scores| {
            for (at, instrument) in instruments.iter().enumerate() {
                scores
                    .col_as_slice_mut(at)
                    .copy_from_slice(&times(&instrument[tile.clone()], &errors[tile.clone()]));
            }
        });
        let pairs = eigenpairs(scores.covariance.as_ref());
        let least = 1e-9 * pairs.last().map_or(0.0, |pair| pair.0) + LEAST_VARIANCE;
        let used = Vec::from_iter(pairs.iter().filter(|pair| pair.0 > least));
        let statistic: f64 = used
            .iter()
            .map(|(variance, direction)| dot(direction, &scores.sums).powi(2) / variance)
            .sum();
        tails::chi_square(statistic * (1.0 - self.within), used.len() as f64)
    }
}
