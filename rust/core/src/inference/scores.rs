//! Sums of per-row scores, with their robust covariance and their law under random signs.

use std::ops::Range;

use super::Groups;
use super::null::Cumulants;
use crate::numeric::dense::{Mat, add_gram, add_product, mirror, squared_norm};
use crate::numeric::linalg::{add_scaled, dot};
use crate::numeric::parallel;
use crate::tuning;

const TILE_ROWS: usize = 256;

/// How the rows count. An empty slice stands for ones.
#[derive(Clone, Copy, Default)]
pub struct Rows<'a> {
    pub len: usize,
    /// Each row's factor in the sums.
    pub weights: &'a [f64],
    /// Its factor in their covariance: the weight, raised where a fit has shrunk the row.
    pub spreads: &'a [f64],
    /// The number of independent, equal rows for which it stands.
    pub copies: &'a [f64],
    pub groups: Option<&'a Groups<'a>>,
}

pub struct ScoreSums {
    pub sums: Vec<f64>,
    /// The sum over independent units, rows or groups, of the outer products of their scores.
    pub covariance: Mat<f64>,
    /// The sums of the fourth and sixth powers of the units' lengths.
    powers: [f64; 2],
    /// The sum of the units' scores, each times its squared length.
    skews: Vec<f64>,
}

impl ScoreSums {
    /// `fill(rows, scores)` writes the `count` scores of some rows, one column a score.
    pub fn new(
        count: usize,
        rows: Rows,
        fill: impl Fn(Range<usize>, &mut Mat<f64>) + Sync,
    ) -> Self {
        let Some(groups) = rows.groups else {
            let tasks = parallel::ranges(rows.len, parallel::task_rows(rows.len), |task| {
                let mut total = Self::zero(count);
                total.sums = for_tiles(count, rows, task, &fill, |tile, scores| {
                    total.add_units(scores, rows.copies.get(tile).unwrap_or(&[]));
                });
                total
            });
            return tasks.into_iter().fold(Self::zero(count), Self::add).done();
        };
        let mut units = Mat::zeros(groups.strata.len(), count);
        let sums = for_tiles(count, rows, 0..rows.len, &fill, |tile, scores| {
            for score in 0..count {
                let (unit, codes) = (units.col_as_slice_mut(score), &groups.strata.codes);
                for (&code, value) in codes[tile.clone()].iter().zip(scores.col_as_slice(score)) {
                    unit[code as usize] += value;
                }
            }
        });
        units *= groups.understatement.sqrt();
        let mut total = Self::zero(count);
        total.add_units(&units, &[]);
        Self { sums, ..total }.done()
    }

    fn zero(count: usize) -> Self {
        Self {
            sums: vec![0.0; count],
            covariance: Mat::zeros(count, count),
            powers: [0.0; 2],
            skews: vec![0.0; count],
        }
    }

    fn add_units(&mut self, scores: &Mat<f64>, copies: &[f64]) {
        add_gram(self.covariance.as_mut(), 1.0, scores.as_ref());
        let [fourth, sixth] = powers(scores, copies, &mut self.skews);
        self.powers = [self.powers[0] + fourth, self.powers[1] + sixth];
    }

    fn add(mut self, other: Self) -> Self {
        add_scaled(&mut self.sums, 1.0, &other.sums);
        add_scaled(&mut self.powers, 1.0, &other.powers);
        add_scaled(&mut self.skews, 1.0, &other.skews);
        self.covariance += other.covariance;
        self
    }

    fn done(mut self) -> Self {
        mirror(self.covariance.as_mut());
        self
    }

    /// Where a few heavy units all pull one way, a sum the other way means that some were missed, and
    /// their variance with them. This shrinks the sums by the variance that the units would have if they
    /// were tilted to sum to 0, to first order, if that is more.
    pub fn allow_for_skew(&mut self) {
        let square = squared_norm(self.covariance.as_ref()).max(f64::MIN_POSITIVE);
        let shrinkage = (1.0 - tuning::SKEW * dot(&self.skews, &self.sums) / square)
            .max(1.0)
            .sqrt();
        self.sums.iter_mut().for_each(|sum| *sum /= shrinkage);
    }

    /// The cumulants of the squared length of the sums when each unit gets a random sign.
    pub fn sign_flip(&self) -> Cumulants {
        let ([fourth, sixth], covariance) = (self.powers, self.covariance.as_ref());
        let mut square = Mat::zeros(self.sums.len(), self.sums.len());
        add_product(square.as_mut(), 1.0, covariance, covariance);
        let columns = 0..self.sums.len();
        let cube: f64 = columns
            .map(|j| dot(square.col_as_slice(j), self.covariance.col_as_slice(j)))
            .sum();
        let [trace, square] =
            [covariance, square.as_ref()].map(|m| m.diagonal().column_vector().sum());
        // Terms that use a unit twice are constant under random signs, and are taken out. For the
        // third cumulant each unit is taken to point in a typical direction, to save a second pass.
        let typical = square / trace.max(f64::MIN_POSITIVE);
        Cumulants {
            excess: dot(&self.sums, &self.sums) - trace,
            variance: 2.0 * (square - fourth),
            third: 8.0 * (cube - 3.0 * fourth * typical + 2.0 * sixth),
        }
    }
}

/// Returns the weighted sums, and hands `visit` each tile's scores times their spreads.
fn for_tiles(
    count: usize,
    rows: Rows,
    task: Range<usize>,
    fill: &impl Fn(Range<usize>, &mut Mat<f64>),
    mut visit: impl FnMut(Range<usize>, &Mat<f64>),
) -> Vec<f64> {
    let (mut sums, mut scores) = (
        vec![0.0; count],
        Mat::zeros(task.len().min(TILE_ROWS), count),
    );
    for start in task.clone().step_by(TILE_ROWS) {
        parallel::checkpoint();
        let tile = start..task.end.min(start + TILE_ROWS);
        scores.truncate(tile.len(), count);
        fill(tile.clone(), &mut scores);
        let [weights, spreads] = [rows.weights, rows.spreads]
            .map(|factors| factors.get(tile.clone()).unwrap_or(&[1.0; TILE_ROWS]));
        weigh(&mut scores, weights, spreads, &mut sums);
        visit(tile, &scores);
    }
    sums
}

simd! {
    fn weigh(scores: &mut Mat<f64>, weights: &[f64], spreads: &[f64], sums: &mut [f64]) {
        for (score, sum) in sums.iter_mut().enumerate() {
            let column = scores.col_as_slice_mut(score);
            *sum += dot(column, weights);
            column.iter_mut().zip(spreads).for_each(|(value, spread)| *value *= spread);
        }
    }
}

simd! {
    fn powers(scores: &Mat<f64>, copies: &[f64], skews: &mut [f64]) -> [f64; 2] {
        let mut squares = vec![0.0; scores.nrows()];
        for score in 0..scores.ncols() {
            for (square, value) in squares.iter_mut().zip(scores.col_as_slice(score)) {
                *square += value * value;
            }
        }
        for (score, skew) in skews.iter_mut().enumerate() {
            *skew += dot(scores.col_as_slice(score), &squares);
        }
        let mut each = squares.clone();
        each.iter_mut().zip(copies).for_each(|(each, copies)| *each /= copies);
        let fourth = dot(&squares, &each);
        squares.iter_mut().zip(&each).for_each(|(square, each)| *square *= each);
        [fourth, dot(&squares, &each)]
    }
}
