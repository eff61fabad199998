//! Looks at what a fit has left, through the sums of its residuals over the cells of a grid.

use super::axis::Axis;
use super::criterion::threshold;
use super::grid::Grid;
use super::noise::DesignEffect;
use super::{Quad, each_target};
use crate::inference::Sampling;

/// With more cells for each row, too few rows share one to show anything.
pub const MAX_CELLS: f64 = 0.6;

/// Of a row or a cell: the weighted residuals of four targets in units of their noise, their squared
/// length, its square, and the weight. One vector instruction adds them all.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Sums([f32; 8]);

impl Sums {
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let mut sum = self;
        for lane in 0..8 {
            sum.0[lane] += other.0[lane];
        }
        sum
    }

    #[inline(always)]
    fn by(self, other: Self) -> Self {
        let mut product = self;
        for lane in 0..8 {
            product.0[lane] *= other.0[lane];
        }
        product
    }

    #[inline(always)]
    pub fn residual(&self, target: usize) -> f32 {
        self.0[target]
    }

    #[inline(always)]
    pub fn residuals(&self) -> Quad {
        each_target(|target| f64::from(self.0[target]))
    }

    /// The sums for a slope along a variable with this value, in place of those for a mean.
    #[inline(always)]
    pub fn times(self, value: f32) -> Self {
        let square = value * value;
        self.by(Self([
            value,
            value,
            value,
            value,
            square,
            square * square,
            square,
            0.0,
        ]))
    }

    pub fn square(&self) -> f64 {
        f64::from(self.0[4])
    }

    pub fn fourth(&self) -> f64 {
        f64::from(self.0[5])
    }

    #[inline(always)]
    pub fn weight(&self) -> f64 {
        f64::from(self.0[6])
    }
}

pub struct Scan {
    pub rows: Vec<Sums>,
    /// The reciprocal of each target's noise standard deviation; 0 if it is not used.
    pub units: Quad,
    /// The number of targets.
    pub targets: f64,
    pub effect: DesignEffect,
    /// The rows less the fit's degrees of freedom.
    pub freedom: f64,
}

/// What the cells of one grid show.
#[derive(Clone, Copy)]
pub struct Level {
    /// How many of the scanned cut's halvings it has.
    pub halvings: usize,
    pub cells: f64,
    /// An estimate of the signal that the cells' means would remove, for each target.
    pub signal: f64,
    /// Its standard error.
    pub error: f64,
    freedom: f64,
    rows: f64,
}

impl Level {
    /// Whether the criterion would pay `cost` for the cells.
    pub fn pays(&self, cost: f64) -> bool {
        self.surplus(cost) > 0.0
    }

    /// How far their chi-square is above the threshold for this cost.
    pub fn surplus(&self, cost: f64) -> f64 {
        self.signal / self.error * (2.0 * self.freedom).sqrt() + self.freedom
            - threshold(self.freedom, cost, self.rows)
    }

    /// The share of the rows that the cells' means would use up.
    pub fn share(&self) -> f64 {
        self.cells / self.rows
    }

    /// The signal that is sure to be there.
    pub fn sure_signal(&self) -> f64 {
        self.signal - 2.0 * self.error
    }
}

impl Scan {
    /// `left` holds the residuals' sums of squares, and `freedom` the rows less the fit's degrees of freedom.
    pub fn new(
        residuals: &[Vec<f64>],
        left: Quad,
        freedom: f64,
        effect: DesignEffect,
        sampling: &Sampling,
    ) -> Self {
        let units = left.map(|left| {
            if left > 1e-280 {
                (freedom / left).sqrt()
            } else {
                0.0
            }
        });
        let targets = units.iter().filter(|&&unit| unit > 0.0).count().max(1) as f64;
        Self {
            rows: standardise(residuals, units, sampling),
            units,
            targets,
            effect,
            freedom,
        }
    }

    /// Whether so little has been fitted since a scan with these `units` that no chi-square would be a
    /// twentieth greater now.
    pub fn is_as_noisy_as(&self, units: Quad) -> bool {
        (0..4).all(|at| self.units[at] <= 1.025 * units[at])
    }

    /// Other values, in the same units.
    pub fn of(&self, values: &[Vec<f64>], sampling: &Sampling) -> Self {
        Self {
            rows: standardise(values, self.units, sampling),
            ..*self
        }
    }

    /// The sums over the cells of `grid` with only its first `halvings`.
    pub fn histogram(&self, grid: &Grid, halvings: usize) -> Vec<Sums> {
        in_cells(&self.rows, grid, grid.cut.halved.len() - halvings)
    }

    /// The sums over 2^`halvings` bins of an axis. With `slopes`, they are those for a slope along them.
    pub fn along(&self, axis: &Axis, halvings: usize, slopes: &[f64]) -> Vec<Sums> {
        in_bins(&self.rows, axis, halvings, slopes)
    }

    /// The levels of a histogram with so many `halvings`, finest first. The fit has `spent` degrees of
    /// freedom on what each resolves, and the axes have this `persistence`.
    pub fn levels(
        &self,
        mut cells: Vec<Sums>,
        halvings: usize,
        spent: impl Fn(usize) -> f64,
        persistence: f64,
    ) -> Vec<Level> {
        let rows = self.rows.len() as f64;
        let effect = self.effect.grouping.min(persistence);
        let mut levels = Vec::new();
        for halvings in (0..=halvings).rev() {
            let [count, pairs, variance] = agreement(&cells);
            let share = 1.0 - count / rows;
            if count > 1.0
                && count < MAX_CELLS * rows
                && count * (self.effect.of(persistence) - 1.0) < rows / 3.0
                && variance > 1e-4 * count
            {
                // Fitting makes near residuals disagree, and dependent rows make them agree.
                let null = (effect - 1.0) * count
                    - spent(halvings).min(count) * share * self.freedom / rows;
                levels.push(Level {
                    halvings,
                    cells: count,
                    signal: (pairs / self.targets - null) / share,
                    error: effect * (2.0 * variance / self.targets.powi(3)).sqrt() / share,
                    freedom: count * self.targets,
                    rows,
                });
            }
            halve(&mut cells);
        }
        levels
    }
}

simd! {
    /// The sums of each `size` cells in a row.
    pub fn merged(cells: &[Sums], size: usize) -> Vec<Sums> {
        if size == 1 {
            return cells.to_vec();
        }
        let mut merged = Vec::with_capacity(cells.len().div_ceil(size));
        for run in cells.chunks(size) {
            merged.push(run[1..].iter().fold(run[0], |sum, &cell| sum.plus(cell)));
        }
        merged
    }
}

simd! {
    fn standardise(residuals: &[Vec<f64>], units: Quad, sampling: &Sampling) -> Vec<Sums> {
        const TILE_ROWS: usize = 256;
        let mut rows = Vec::with_capacity(residuals[0].len());
        let (mut tile, mut weights) = ([[0.0f32; TILE_ROWS]; 4], [1.0f32; TILE_ROWS]);
        for start in (0..residuals[0].len()).step_by(TILE_ROWS) {
            if let Some(given) = sampling.weights() {
                weights.iter_mut().zip(&given[start..]).for_each(|(weight, &given)| *weight = given as f32);
            }
            for ((column, target), unit) in tile.iter_mut().zip(residuals).zip(units) {
                for ((scaled, residual), weight) in column.iter_mut().zip(&target[start..]).zip(weights) {
                    *scaled = (unit * residual) as f32 * weight;
                }
            }
            rows.extend((0..TILE_ROWS.min(residuals[0].len() - start)).map(|row| {
                let [a, b, c, d] = each_target(|target| tile[target][row]);
                let square = (a * a + b * b) + (c * c + d * d);
                Sums([a, b, c, d, square, square * square, weights[row], 0.0])
            }));
        }
        rows
    }
}

#[inline(always)]
fn histogram(
    rows: &[Sums],
    count: usize,
    codes: impl Iterator<Item = usize>,
    slopes: &[f64],
) -> Vec<Sums> {
    let mut cells = vec![Sums::default(); count];
    if slopes.is_empty() {
        codes
            .zip(rows)
            .for_each(|(code, &row)| cells[code] = cells[code].plus(row));
    } else {
        for ((code, row), &slope) in codes.zip(rows).zip(slopes) {
            cells[code] = cells[code].plus(row.times(slope as f32));
        }
    }
    cells
}

simd! {
    fn in_cells(rows: &[Sums], grid: &Grid, dropped: usize) -> Vec<Sums> {
        histogram(rows, grid.sizes.len() >> dropped, grid.codes.iter().map(|&code| code as usize >> dropped), &grid.offsets)
    }
}

simd! {
    fn in_bins(rows: &[Sums], axis: &Axis, halvings: usize, slopes: &[f64]) -> Vec<Sums> {
        histogram(rows, 1 << halvings, axis.levels().iter().map(axis.bin(halvings)), slopes)
    }
}

simd! {
    /// The number of cells; the sum of products of two different rows of a cell, over its weight; and
    /// half that sum's variance for one target. No single row can make it large.
    fn agreement(cells: &[Sums]) -> [f64; 3] {
        let mut totals = [0.0; 3];
        for chunk in cells.chunks(128) {
            let mut sums = [Sums::default(); 4];
            for &cell in chunk {
                let scale = Sums([cell.0[6].max(1e-12).recip(); 8]);
                let mean = cell.by(scale);
                sums = [sums[0].plus(mean), sums[1].plus(mean.by(cell)), sums[2].plus(mean.by(mean)), sums[3].plus(mean.by(scale))];
            }
            let [means, gains, squares, fourths] = std::hint::black_box(sums);
            let found = [means.weight(), gains.residuals().iter().sum::<f64>() - means.square(), squares.square() - fourths.fourth()];
            totals = [totals[0] + found[0].round(), totals[1] + found[1], totals[2] + found[2]];
        }
        totals
    }
}

simd! {
    fn halve(cells: &mut Vec<Sums>) {
        for cell in 0..cells.len() / 2 {
            cells[cell] = cells[2 * cell].plus(cells[2 * cell + 1]);
        }
        cells.truncate(cells.len() / 2);
    }
}
