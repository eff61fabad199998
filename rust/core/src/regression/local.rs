//! Nested runs of rows that are near each other, and polynomial fits within them.

use std::ops::Range;

use super::groups::Agreement;
use super::{Axis, Columns, knob};
use crate::linalg::{Cholesky, add_scaled, dot};
use crate::neighbors::Tree;
use crate::table::{Column, Kind, Strata};
use crate::{parallel, random};

/// Beyond this many columns, nothing is near anything.
const MAX_DIMENSIONS: usize = 6;
/// Discrete columns are matched exactly while the cells keep this many rows on average.
const ROWS_PER_CELL: usize = 10;
const ROWS_PER_TASK: usize = 8192;

/// Consecutive ranges that cover the rows.
#[derive(Clone, Default)]
pub struct Runs(Vec<u32>);

impl Runs {
    pub fn from_starts(starts_and_end: Vec<u32>) -> Self {
        Self(starts_and_end)
    }

    pub fn len(&self) -> usize {
        self.0.len() - 1
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.0
            .windows(2)
            .map(|pair| pair[0] as usize..pair[1] as usize)
    }

    /// The same runs, in batches for parallel work.
    pub fn batches(&self) -> Vec<Runs> {
        let rows = self.0[self.len()] as usize;
        let size = (self.len() * ROWS_PER_TASK / rows.max(1)).max(1);
        let starts = (0..self.len()).step_by(size);
        starts
            .map(|start| Self(self.0[start..=self.len().min(start + size)].to_vec()))
            .collect()
    }

    pub fn subtract_means(&self, values: &mut [f64]) {
        for run in self.iter() {
            let values = &mut values[run];
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            values.iter_mut().for_each(|value| *value -= mean);
        }
    }

    /// The normal score of the agreement of `values` within the runs.
    pub fn agreement(&self, values: &[f64]) -> f64 {
        Agreement::score(self.iter().map(|run| {
            let mut sums = Agreement::default();
            values[run.clone()]
                .iter()
                .for_each(|&value| sums.add(value));
            (sums, run.len())
        }))
    }
}

/// The rows, put in an order in which near rows are adjacent: by cell, then along a k-d tree.
pub struct Neighborhoods {
    pub order: Vec<u32>,
    /// Runs of about 64, 16 and 4 rows. Where matching is exact, all three are the cells.
    pub leaves: Runs,
    pub blocks: Runs,
    pub huddles: Runs,
    /// The coordinates of the local fits, and their runs from coarse to fine.
    coordinates: Columns,
    scales: Vec<Runs>,
}

impl Neighborhoods {
    pub(super) fn exact(cells: &Strata) -> Self {
        let runs = Runs(cells.starts());
        Self {
            order: cells.rows_by_group(),
            leaves: runs.clone(),
            blocks: runs.clone(),
            huddles: runs,
            coordinates: Vec::new(),
            scales: Vec::new(),
        }
    }

    pub(super) fn new(z: &[&Column], rows: usize, seed: u64) -> Self {
        let mut discrete = Vec::from_iter(z.iter().copied().filter(|c| c.is_discrete()));
        discrete.sort_by_key(|column| {
            (
                column.kind() == Kind::Ordinal && column.levels() > 2,
                column.levels(),
            )
        });
        let mut numeric = Vec::from_iter(z.iter().copied().filter(|c| !c.is_discrete()));
        let (mut cells, mut full) = (Strata::of([], rows), false);
        for column in discrete {
            let finer = (!full).then(|| Strata::crossing([&cells, column.ranks()], rows));
            match finer.filter(|finer| finer.len() * ROWS_PER_CELL <= rows) {
                Some(finer) => cells = finer,
                None => {
                    full = true;
                    numeric.extend((column.kind() == Kind::Ordinal).then_some(column));
                }
            }
        }
        if numeric.is_empty() {
            return Self::exact(&cells);
        }
        numeric.truncate(MAX_DIMENSIONS);
        let positions = parallel::each(numeric.into_iter().zip(0..), |(column, index)| {
            // The jitter breaks ties, which the tree would break by row order.
            let positions = Axis::new(column.values().to_vec()).positions;
            let (seed, size) = (
                random::hash(seed, index),
                if column.has_ties() { 1e-15 } else { 0.0 },
            );
            let jittered = positions
                .iter()
                .zip(0..)
                .map(|(&p, row)| p as f64 + size * (random::hash(seed, row) >> 40) as f64);
            Vec::from_iter(jittered)
        });
        let (by_cell, starts) = (cells.rows_by_group(), Runs(cells.starts()));
        let tree = Tree::grouped(
            &Vec::from_iter(positions.iter().map(Vec::as_slice)),
            starts.iter().map(|run| &by_cell[run]),
            4,
        );
        let runs = |size: usize| {
            let mut ends = vec![0];
            for node in tree.nodes().iter().map(|node| node.positions()) {
                if node.start == ends[ends.len() - 1] as usize && 2 * node.len() < 3 * size {
                    ends.push(node.end as u32);
                }
            }
            Runs(ends)
        };
        let finest = knob("FINEST", 5.0) as usize * monomials(positions.len(), usize::MAX).len();
        Self {
            order: tree.rows().to_vec(),
            leaves: runs(64),
            blocks: runs(knob("BLOCK", 16.0) as usize),
            huddles: runs(4),
            scales: [4 * finest, 2 * finest, finest].map(runs).into(),
            coordinates: tree.columns().to_vec(),
        }
    }

    /// The number of columns in which neighbours are only near, not equal.
    pub fn dimensions(&self) -> usize {
        self.coordinates.len()
    }

    /// Values given in row order, in this order.
    pub fn arrange<T: Copy + Default + Send + Sync>(&self, values: &[T]) -> Vec<T> {
        parallel::tabulate(values.len(), |position| {
            values[self.order[position] as usize]
        })
    }

    /// How strongly near rows agree, as a normal score, in the residual where they do so most.
    pub fn roughness(&self, residuals: &[Vec<f64>]) -> f64 {
        if self.coordinates.is_empty() {
            return 0.0;
        }
        let scores = residuals
            .iter()
            .flat_map(|r| [self.blocks.agreement(r), self.huddles.agreement(r)]);
        scores.fold(f64::MIN, f64::max)
    }

    /// Subtracts local polynomials, ever finer while near rows still agree.
    pub fn refine(&self, residuals: &mut Columns, kept: &mut [f32]) -> f64 {
        let roughness = self.roughness(residuals);
        if roughness < knob("LOCAL", 3.0) {
            return roughness;
        }
        let mut used = Vec::new();
        for runs in &self.scales {
            let fits = parallel::each(runs.batches(), |batch| {
                Vec::from_iter(batch.iter().map(|run| self.fit(run, residuals)))
            });
            let fits = Vec::from_iter(runs.iter().zip(fits.into_iter().flatten()));
            let (mut gain, mut degrees) = (vec![0.0; residuals.len()], 0.0);
            for (run, (rank, fitted)) in &fits {
                degrees += *rank as f64;
                for (target, fitted) in fitted.chunks(run.len()).enumerate() {
                    add_scaled(&mut residuals[target][run.clone()], -1.0, fitted);
                    gain[target] += dot(fitted, fitted);
                }
            }
            let spent = degrees - used.iter().map(|(_, rank)| *rank as f64).sum::<f64>();
            used = fits
                .into_iter()
                .map(|(run, (rank, _))| (run, rank))
                .collect();
            let left = (kept.len() as f64 - degrees).max(1.0);
            let excess = |(gain, r): (&f64, &Vec<f64>)| gain * left / (dot(r, r) + 1e-300) - spent;
            if gain
                .iter()
                .zip(residuals.iter())
                .map(excess)
                .all(|excess| excess < knob("FINER", 2.0) * (2.0 * spent).sqrt())
            {
                break;
            }
        }
        for (run, rank) in used {
            let share = 1.0 - rank.saturating_sub(1) as f32 / run.len() as f32;
            kept[run].iter_mut().for_each(|kept| *kept *= share);
        }
        roughness
    }

    /// The rank of one run's fit, and the fitted values of each target in turn.
    fn fit(&self, run: Range<usize>, targets: &Columns) -> (usize, Vec<f64>) {
        let len = run.len();
        let offsets = Vec::from_iter(self.coordinates.iter().map(|column| {
            let values = &column[run.clone()];
            let mean = values.iter().sum::<f64>() / len as f64;
            let (low, high) = crate::table::range(values);
            // Rows that differ by jitter alone are equal.
            let scale = if high - low > 1e-7 {
                (high - low).recip()
            } else {
                0.0
            };
            Vec::from_iter(values.iter().map(|value| (value - mean) * scale))
        }));
        let basis = Vec::from_iter(monomials(offsets.len(), len / 3).into_iter().map(|axes| {
            let mut column = vec![1.0; len];
            for axis in axes.into_iter().flatten() {
                column
                    .iter_mut()
                    .zip(&offsets[axis])
                    .for_each(|(value, offset)| *value *= offset);
            }
            column
        }));
        let size = basis.len();
        let gram = (0..size * size).map(|at| {
            if at % size < at / size {
                0.0
            } else {
                dot(&basis[at / size], &basis[at % size])
            }
        });
        let factor = Cholesky::new(gram.collect(), size, 1e-8);
        let mut fitted = vec![0.0; len * targets.len()];
        for (target, fitted) in targets.iter().zip(fitted.chunks_mut(len)) {
            let mut weights =
                Vec::from_iter(basis.iter().map(|column| dot(column, &target[run.clone()])));
            factor.solve(&mut weights);
            basis
                .iter()
                .zip(weights)
                .for_each(|(column, weight)| add_scaled(fitted, weight, column));
        }
        ((0..size).filter(|&term| factor.keeps(term)).count(), fitted)
    }
}

/// The axes multiplied in each term of the highest degree, up to two, that has at most `most` terms.
fn monomials(dimensions: usize, most: usize) -> Vec<[Option<usize>; 2]> {
    let mut terms = vec![[None, None]];
    if dimensions < most {
        terms.extend((0..dimensions).map(|a| [Some(a), None]));
    }
    if dimensions <= knob("QUAD", 3.0) as usize && (dimensions + 1) * (dimensions + 2) / 2 <= most {
        terms.extend((0..dimensions).flat_map(|a| (0..=a).map(move |b| [Some(a), Some(b)])));
    }
    terms
}
