//! The bias that the two fits may share: how large it could be, and what near rows say of it.
//!
//! Under the null, one row's x residual times a near row's y residual has the mean of the product of
//! the fits' errors there, and no noise in common with the statistic. The fits give a normal prior for
//! the bias and those products an observation. The posterior mean is taken off the statistic, and the
//! posterior variance is added to its own.

use super::neighbours::Neighbours;
use super::side::Side;
use crate::learn::Design;
use crate::numeric::linalg::dot;
use crate::table::Strata;
use crate::tuning;

/// In more dimensions than this, no rows are near.
const MAX_DIMENSIONS: f64 = 6.0;

/// A prior variance below this moves no p-value by more than a few hundredths of itself.
const SLIGHT: f64 = 0.04;
/// A column on which each fit spends the root of this many degrees of freedom is still plain.
const PLAIN: f64 = 50.0;

/// Variances are in units of the statistic's own.
pub struct Bias {
    /// Of the sum of products of each leading feature of x with each of y; empty if not measured.
    pub means: Vec<f64>,
    /// Of the bias in those sums, once `means` is taken off.
    pub variance: f64,
    /// Of the bias in the other parts.
    pub other_variance: f64,
}

impl Bias {
    pub fn new(sides: [&Side; 2], design: &Design, rows_are_independent: bool) -> Self {
        let [x, y] = sides.map(|side| &side.fit);
        let freedom = design.rows as f64 - x.degrees_of_freedom.max(y.degrees_of_freedom);
        let shared = Vec::from_iter(
            x.column_roughness
                .iter()
                .zip(&y.column_roughness)
                .map(|(x, y)| x * y),
        );
        let most = shared.iter().copied().fold(0.0, f64::max);
        // Rows are near in the columns in which both fits are roughest, or in all if neither is rough.
        let weight = |shared: f64| {
            (4.0 * (shared + PLAIN) / (most + PLAIN) - 0.4)
                .clamp(0.0, 1.0)
                .sqrt()
        };
        let chosen = Vec::from_iter((0..shared.len()).filter(|&at| weight(shared[at]) > 0.0));
        let axes = Vec::from_iter(
            chosen
                .iter()
                .map(|&at| (&*design.axes()[at], weight(shared[at]))),
        );
        let numbers = Vec::from_iter(
            chosen
                .into_iter()
                .filter(|&at| design.axes()[at].scale.is_some()),
        );
        // Whatever took many terms to fit has more in terms too faint to find.
        let likeness = (tuning::LIKENESS * cosine(&x.detail, &y.detail)).min(1.0);
        let unseen = tuning::UNSEEN * (x.roughness * y.roughness / freedom).sqrt();
        let prior = (likeness * unseen.min(tuning::MAX_UNSEEN)).powi(2);
        // Either fit may be the one to show how rough a shared effect is, but a plain fit shares none.
        let [known, other] = [0, 1].map(|at| {
            let [x_most, y_most] = [x, y].map(|fit| fit.roughness + fit.leftover[at]);
            (likeness * x.leftover[at].max(y.leftover[at]).min(x_most).min(y_most)).powi(2)
                / freedom
        });
        let mut bias = Self {
            means: Vec::new(),
            variance: prior,
            other_variance: tuning::EXPOSURE * (prior + other),
        };
        // Under a slight prior the observation matters only by overruling it, so the search for neighbours
        // is left for statistics that a bias too faint for the fits could explain, and of which cells show a hint.
        let leading = sides.map(|side| side.features.first().map_or(&[][..], Vec::as_slice));
        let score = dot(leading[0], leading[1]) / (design.rows as f64).sqrt();
        let is_telling = || {
            numbers.len() <= 3
                && !design.is_exact()
                && (1.7..8.0).contains(&score.abs())
                && score.signum() * agreement(leading, &design.near_rows(2)) > 0.5
        };
        let can_observe = rows_are_independent
            && leading.iter().all(|feature| !feature.is_empty())
            && (1..=16).contains(&numbers.len());
        if can_observe && (prior > SLIGHT || is_telling()) {
            let dimensions = design.dimensions(&numbers);
            if dimensions <= MAX_DIMENSIONS {
                bias.observe(
                    sides,
                    &Neighbours::new(&axes, design.rows),
                    dimensions,
                    freedom,
                );
            }
        }
        bias.variance += known;
        bias
    }

    fn observe(&mut self, [x, y]: [&Side; 2], near: &Neighbours, dimensions: f64, freedom: f64) {
        let rows = x.features[0].len() as f64;
        let [near_x, near_y] = [x, y].map(|side| {
            Vec::from_iter(
                side.features
                    .iter()
                    .take(side.leading.max(4))
                    .map(|feature| near.means(feature)),
            )
        });
        // Fitting makes near residuals disagree, which ties the observation to the statistic.
        let own = [(x, &near_x), (y, &near_y)]
            .into_iter()
            .flat_map(|(side, near)| side.features.iter().zip(near));
        let disagreement = (-own
            .map(|(feature, near)| dot(feature, near) / dot(feature, feature))
            .sum::<f64>()
            / (near_x.len() + near_y.len()) as f64)
            .max(0.0);
        let (mut observed, mut along, mut length) = (Vec::new(), 0.0, f64::MIN_POSITIVE);
        for (a, b) in (0..x.leading).flat_map(|a| (0..y.leading).map(move |b| (a, b))) {
            let sum = dot(&x.features[a], &y.features[b]);
            let cross = (dot(&x.features[a], &near_y[b]) + dot(&near_x[a], &y.features[b])) / 2.0
                + disagreement * sum;
            (along, length) = (along + cross * sum, length + sum * sum);
            observed.push(cross);
        }
        // The share of the bias that near rows have in common falls as they lie further apart.
        let seen = tuning::SEEN / dimensions.sqrt();
        let noise = near.noise;
        // An observation far beyond the prior, in the statistic's direction, overrules it.
        let score = along.max(0.0).powi(2) / length * freedom / (rows * rows);
        let prior = self.variance.max((score - 7.0 * noise) / (seen * seen));
        let gain = seen * prior / (seen * seen * prior + noise);
        self.means = observed.into_iter().map(|cross| gain * cross).collect();
        self.other_variance += tuning::EXPOSURE * (prior - self.variance);
        // The noise of the observation, and doubt about the share that it sees.
        self.variance =
            prior * noise / (seen * seen * prior + noise) + 0.25 * (prior - self.variance);
    }
}

/// The products of x in one row and y in another of its cell, as a normal score.
fn agreement([x, y]: [&[f64]; 2], cells: &Strata) -> f64 {
    let mut sums = vec![[0.0; 3]; cells.len()];
    for ((x, y), &cell) in x.iter().zip(y).zip(&cells.codes) {
        let sum = &mut sums[cell as usize];
        *sum = [sum[0] + x, sum[1] + y, sum[2] + x * y];
    }
    let (mut total, mut variance) = (0.0, f64::MIN_POSITIVE);
    for ([x, y, own], size) in sums
        .into_iter()
        .zip(cells.counts.iter().map(|&count| f64::from(count)))
    {
        (total, variance) = (total + (x * y - own) / size, variance + 1.0 - size.recip());
    }
    total / variance.sqrt()
}

/// The greatest cosine between a target of one and a target of the other: fits whose details agree are
/// likely to miss the same things.
fn cosine(x: &[Vec<f64>], y: &[Vec<f64>]) -> f64 {
    let [x, y] = [x, y]
        .map(|all| Vec::from_iter(all.iter().map(|one| (one, dot(one, one).sqrt() + 1e-150))));
    let pairs = x.iter().flat_map(|x| y.iter().map(move |y| (x, y)));
    pairs
        .map(|(x, y)| dot(x.0, y.0).abs() / (x.1 * y.1))
        .fold(0.0, f64::max)
}
