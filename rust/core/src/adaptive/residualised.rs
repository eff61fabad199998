//! The features of one column, with z removed.

use std::sync::Arc;

use super::contrast::{Labels, Slices};
use super::features::{Discrete, falling_weight, mid_ranks, rank_features, smooth_ranks};
use super::response::{ROUNDING, Response};
use crate::learn::{Axis, Design, Fit, Learner, MAX_TARGETS, Scale, Targets};
use crate::numeric::linalg::{dot, sum, weighted_dot};
use crate::numeric::parallel;
use crate::table::{Column, Strata, range};

/// Residuals this small against what the linear terms left are the curves' own error.
const APPROXIMATION: f64 = 2e-4;
/// Products are made from the leading features of this many columns.
const MAX_CROSSED: usize = 5;

pub struct Feature {
    pub values: Vec<f64>,
    /// 0 for location, and higher for spread and shape.
    pub order: usize,
    pub weight: f64,
}

#[derive(Default)]
pub struct Residualised {
    pub features: Vec<Feature>,
    pub labels: Option<Labels>,
    pub fit: FitSummary,
    pub bounds: Option<Bounds>,
}

/// What the test needs to know of a column's fits.
#[derive(Default)]
pub struct FitSummary {
    /// The fitted values, along which an effect may vary.
    pub link: Option<Arc<Axis>>,
    /// For each row, about what share of its noise variance the fit has left.
    pub kept: Vec<f32>,
    pub degrees_of_freedom: f64,
    /// Of the fit of location, as in [`Fit`].
    pub roughness: f64,
    pub column_roughness: Vec<f64>,
    pub detail: Targets,
    /// The squared bias left in the features of location, and in the others.
    pub leftover: [f64; 2],
}

impl FitSummary {
    fn add(&mut self, fit: &mut Fit, is_location: bool) {
        self.degrees_of_freedom = fit.degrees_of_freedom;
        self.leftover[1] = self.leftover[1].max(fit.leftover);
        if is_location {
            (self.roughness, self.column_roughness) = (fit.roughness, fit.column_roughness.clone());
            self.leftover[0] = self.leftover[1];
            if self.detail.is_empty() {
                self.detail = std::mem::take(&mut fit.detail);
            }
        }
    }
}

/// What the fitted means of a bounded feature say of its residuals, in units of its range.
pub struct Bounds {
    pub residuals: Vec<f32>,
    /// The most variance that a variable between 0 and 1 can have with each row's mean.
    pub variances: Vec<f32>,
}

impl Residualised {
    /// `None` if z determines the column.
    pub fn new(column: &Column, design: &Design) -> Option<Self> {
        // Among the rows of a heap, such as all the zeros, the residual's rank would describe z alone.
        let is_heaped = || {
            column
                .ranks()
                .counts
                .iter()
                .any(|&count| f64::from(count) > column.len() as f64 / 2.0)
        };
        match column.is_discrete() || column.has_ties() && is_heaped() {
            true => Self::discrete(column, design),
            false => Self::continuous(column, design),
        }
    }

    fn discrete(column: &Column, design: &Design) -> Option<Self> {
        let place = design.axes().last();
        let mut discrete = Discrete::new(column, |row| match place {
            Some(axis) if axis.scale.is_some() => axis.levels()[row].into(),
            Some(axis) => axis.column.ranks().counts[axis.levels()[row] as usize].into(),
            None => 0,
        });
        discrete.rescore(column, design);
        let (mut learner, mut found) = (Learner::new(design), Self::default());
        let mut noise = ROUNDING.powi(2) * column.len() as f64;
        for tables in discrete.tables.chunks(MAX_TARGETS) {
            let at_rows = |table: &Vec<f64>| {
                column
                    .codes()
                    .iter()
                    .map(|&level| table[level as usize])
                    .collect()
            };
            let mut fit = learner.fit(tables.iter().map(at_rows).collect());
            found.fit.add(&mut fit, true);
            noise = noise.max(APPROXIMATION.powi(2) * fit.base_square);
            for values in fit.residuals {
                let at = found.features.len();
                found.features.push(Feature {
                    values,
                    order: if discrete.is_ordered { at } else { 0 },
                    weight: discrete.weight(at),
                });
            }
        }
        if let Some(first) = found.features.first().filter(|_| {
            design.sampling.is_simple() && (discrete.is_ordered || column.levels() == 2)
        }) {
            found.bounds = Some(Bounds::new(
                &discrete.tables[0],
                column.codes(),
                &first.values,
            ));
        }
        found
            .features
            .retain(|feature| weighted_dot(&feature.values, &feature.values, None) > noise);
        // Levels that nothing tells apart have no feature, and only the local part compares them.
        let varies = |sites: Strata| {
            Strata::crossing([column.ranks(), &sites], column.len()).len() > sites.len()
        };
        let is_left =
            !found.features.is_empty() || discrete.tables.is_empty() && varies(design.near_rows(0));
        is_left.then(|| found.with_fit(&learner, design))
    }

    /// Features of the residual, not of the column: where z explains most of a column, features of
    /// the column itself would describe mostly z.
    fn continuous(column: &Column, design: &Design) -> Option<Self> {
        let (mut learner, mut found) = (Learner::new(design), Self::default());
        let (scale, is_marginal) = (Scale::new(column), design.axes().is_empty());
        let (shares, slices) = match is_marginal {
            true => (marginal_ranks(column, &scale), None),
            false => found.fit_location(column, &scale, &mut learner, design)?,
        };
        let mut fit = learner.fit_features(rank_features(&shares));
        found.fit.add(&mut fit, false);
        if !is_marginal {
            even_out(&mut fit.residuals, &shares, fit.degrees_of_freedom);
        }
        let feature = |(order, values)| Feature {
            values,
            order,
            weight: falling_weight(order),
        };
        found.features = fit.residuals.into_iter().enumerate().map(feature).collect();
        found.labels = Some(Labels::Ranks { shares, slices });
        Some(found.with_fit(&learner, design))
    }

    /// Fits the number itself, and ranks what is left. `None` if that is only rounding error.
    fn fit_location<'a>(
        &mut self,
        column: &Column,
        scale: &Scale,
        learner: &mut Learner<'a>,
        design: &'a Design,
    ) -> Option<(Vec<f32>, Option<Slices>)> {
        let (response, mut fit) = Response::fit_best(column, scale, learner, design);
        let Response {
            values,
            rounding,
            is_raw,
            ..
        } = response;
        self.fit.add(&mut fit, true);
        let (residuals, rows) = (&fit.residuals[0], values.len() as f64);
        if sum(residuals, f64::abs) / rows
            <= rounding + APPROXIMATION * (fit.base_square / rows).sqrt()
        {
            return None;
        }
        // Noise of over a step leaves less than a millionth of the sawtooth that rounding makes.
        let step = (is_raw && column.has_ties()).then(|| rounding_step(column, scale));
        if let Some(step) = step.filter(|step| dot(residuals, residuals) < step * step * rows) {
            let fitted = values
                .iter()
                .zip(residuals)
                .map(|(value, residual)| value - residual);
            learner.allow_for_rounding(&fit, fitted.collect(), step);
        }
        let along = learner
            .link()
            .or(design.axes().first())
            .filter(|axis| axis.curves() && !design.is_exact());
        Some(parallel::join(
            || smooth_ranks(residuals),
            || along.map(|axis| Slices::new(axis, values, residuals)),
        ))
    }

    /// Dependence on several columns may lie in their product, as in an exclusive or.
    pub fn crossed(columns: &[Self], design: &Design) -> Self {
        let firsts = Vec::from_iter(
            columns
                .iter()
                .filter_map(|column| Some(&column.features.first()?.values))
                .take(MAX_CROSSED),
        );
        let pairs = Vec::from_iter(
            firsts
                .iter()
                .enumerate()
                .flat_map(|(at, a)| firsts[..at].iter().map(move |b| (a, b))),
        );
        let (mut learner, mut found) = (Learner::new(design), Self::default());
        for pairs in pairs.chunks(MAX_TARGETS) {
            let products = pairs
                .iter()
                .map(|(a, b)| a.iter().zip(b.iter()).map(|(a, b)| a * b).collect());
            let feature = |values| Feature {
                values,
                order: 1,
                weight: falling_weight(1),
            };
            found.features.extend(
                learner
                    .fit(products.collect())
                    .residuals
                    .into_iter()
                    .map(feature),
            );
        }
        found
    }

    fn with_fit(mut self, learner: &Learner, design: &Design) -> Self {
        // A mean leverage errs by a share of the variance about equal to itself.
        let heaviest = design
            .sampling
            .weights()
            .map_or(1.0, |weights| range(weights).1);
        let is_light = heaviest * learner.dense_freedom() < 0.02 * design.rows as f64;
        let mut lost = if is_light {
            learner.rough_leverages()
        } else {
            learner.leverages()
        };
        if let (Some(groups), Some(first)) =
            (design.sampling.coarse_groups(), self.features.first())
        {
            // What the rows of a group share is lost at the group's own, higher rate.
            let mut sums = vec![0.0; groups.len()];
            groups
                .codes
                .iter()
                .zip(&first.values)
                .for_each(|(&group, value)| sums[group as usize] += value);
            let between: f64 = sums
                .iter()
                .zip(&groups.counts)
                .map(|(sum, &size)| sum * sum / f64::from(size))
                .sum();
            let (share, of_groups) = (
                between / sum(&first.values, |value| value * value).max(f64::MIN_POSITIVE),
                learner.group_leverages(groups),
            );
            for (lost, &group) in lost.iter_mut().zip(&groups.codes) {
                *lost += share * (of_groups[group as usize] - *lost).max(0.0);
            }
        }
        // A few heavy rows can rule a weighted sum, and then the jackknife's correction is the safer one.
        let twice = f64::from(design.sampling.weights().is_some());
        self.fit.kept = lost
            .into_iter()
            .map(|lost| ((1.0 - lost) * (1.0 - twice * lost)).max(0.02) as f32)
            .collect();
        self.fit.link = learner.link().filter(|axis| axis.curves()).cloned();
        self
    }
}

impl Bounds {
    fn new(table: &[f64], codes: &[u32], residuals: &[f64]) -> Self {
        let (low, high) = range(table);
        let mean = |(&code, residual): (&u32, &f64)| {
            ((table[code as usize] - residual - low) / (high - low)).clamp(0.0, 1.0)
        };
        Self {
            residuals: residuals
                .iter()
                .map(|residual| (residual / (high - low)) as f32)
                .collect(),
            variances: codes
                .iter()
                .zip(residuals)
                .map(mean)
                .map(|mean| (mean * (1.0 - mean)) as f32)
                .collect(),
        }
    }
}

/// With no z there is nothing to fit, and long tails need true ranks.
fn marginal_ranks(column: &Column, scale: &Scale) -> Vec<f32> {
    if !scale.bends {
        return smooth_ranks(&Vec::from_iter(
            column.values().iter().map(|&value| scale.raw(value)),
        ));
    }
    let levels = Vec::from_iter(mid_ranks(
        column.ranks().counts.iter().copied(),
        column.len(),
    ));
    column
        .codes()
        .iter()
        .map(|&level| levels[level as usize])
        .collect()
}

/// The least gap between the column's middle values, on its raw scale.
fn rounding_step(column: &Column, scale: &Scale) -> f64 {
    let middle = column.levels() / 2;
    let values = column.distinct_at(&Vec::from_iter(
        middle.saturating_sub(8)..column.levels().min(middle + 8),
    ));
    values
        .windows(2)
        .map(|pair| scale.raw(pair[1]) - scale.raw(pair[0]))
        .fold(f64::INFINITY, f64::min)
}

/// Weights the leading feature against its spread, as far as the second feature's fit stands above
/// its own noise.
fn even_out(features: &mut [Vec<f64>], shares: &[f32], freedom: f64) {
    let [first, second, ..] = features else {
        return;
    };
    let rows = shares.len() as f64;
    // The second feature is a multiple of the squared rank, so its fit gives the rank's variance.
    let relative = |(&share, residual): (&f32, &f64)| {
        3.0 * (2.0 * f64::from(share) - 1.0).powi(2) - residual * (1.0 / 1.118)
    };
    let variances = Vec::from_iter(shares.iter().zip(second.iter()).map(relative));
    let mean = sum(&variances, |variance| variance) / rows;
    let noise =
        freedom * sum(second, |residual| residual * residual) / (1.25 * (rows - freedom).max(1.0));
    let trust = (1.0
        - 2.0 * noise
            / sum(&variances, |variance| (variance - mean).powi(2)).max(f64::MIN_POSITIVE))
    .max(0.0);
    if trust == 0.0 {
        return;
    }
    for (value, variance) in first.iter_mut().zip(variances) {
        *value /= (1.0 + trust * (variance / mean - 1.0)).max(0.3).sqrt();
    }
}
