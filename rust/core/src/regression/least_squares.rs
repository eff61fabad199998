//! Passes over the rows that fit and score terms.

use std::ops::Range;

use super::Columns;
use super::terms::{Plan, Term, Variable};
use crate::lanes::Lanes;
use crate::linalg::Cholesky;
use crate::parallel;
use crate::tile::{self, Tile, add_products, sum_over, task_rows, tiles};

/// A term that earlier ones explain to this share is dropped.
const COLLINEAR: f64 = 1e-11;
/// Terms are scored this many at a time, so that they stay in the fastest cache.
const BATCH: usize = 8;

/// Some terms and the factorisation that projects onto them.
#[derive(Clone, Default)]
pub struct Model {
    pub terms: Vec<Term>,
    /// The lower triangle of the terms' Gram matrix, row by row.
    gram: Columns,
    factor: Cholesky,
}

impl Model {
    pub fn extend(&mut self, variables: &[&Variable], terms: &[Term], rows: usize) {
        let old = self.terms.len();
        self.terms.extend(terms);
        let (size, plan) = (self.terms.len(), Plan::new(variables, &self.terms));
        let sums = sum_over(rows, |rows| {
            let (mut factors, mut values) = (plan.scratch(rows.len()), Tile::new(size, rows.len()));
            let mut sums = vec![0.0; terms.len() * size];
            for rows in tiles(rows) {
                plan.evaluate(rows, &mut factors);
                plan.multiply(&factors, 0, &mut values);
                add_products(&values, old..size, &values, true, &mut sums);
            }
            sums
        });
        self.gram.extend(
            sums.chunks(size)
                .zip(old..)
                .map(|(row, i)| row[..=i].to_vec()),
        );
        let mut upper = vec![0.0; size * size];
        for (i, row) in self.gram.iter().enumerate() {
            row.iter()
                .enumerate()
                .for_each(|(j, &value)| upper[j * size + i] = value);
        }
        self.factor = Cholesky::new(upper, size, COLLINEAR);
    }

    /// The degrees of freedom that a projection uses.
    pub fn rank(&self) -> usize {
        (0..self.terms.len())
            .filter(|&term| self.factor.keeps(term))
            .count()
    }

    /// Subtracts each target's least-squares fit from it.
    pub fn project(&self, variables: &[&Variable], targets: &mut Columns) {
        let sums = Correlations::new(variables, &self.terms, targets);
        let weights = Vec::from_iter((0..targets.len()).map(|target| {
            let mut weights =
                Vec::from_iter((0..self.terms.len()).map(|term| sums.with_targets(term)[target]));
            self.factor.solve(&mut weights);
            weights
        }));
        subtract(variables, &self.terms, &weights, targets);
    }
}

/// Subtracts from each target the sum of the terms under that target's weights.
pub fn subtract(variables: &[&Variable], terms: &[Term], weights: &Columns, targets: &mut Columns) {
    let plan = Plan::new(variables, terms);
    let size = task_rows(targets[0].len());
    parallel::each(by_rows(targets, size).enumerate(), |(task, mut chunks)| {
        let (start, len) = (task * size, chunks[0].len());
        let (mut factors, mut values) = (plan.scratch(len), Tile::new(BATCH, len));
        let mut left = Tile::new(chunks.len(), len);
        for rows in tiles(0..len) {
            plan.evaluate(start + rows.start..start + rows.end, &mut factors);
            load(&chunks, rows.clone(), &mut left);
            for first in (0..plan.len()).step_by(BATCH) {
                plan.multiply(&factors, first, &mut values);
                for (target, weights) in weights.iter().enumerate() {
                    subtract_batch(&values, &weights[first..], left.column_mut(target));
                }
            }
            for (target, chunk) in chunks.iter_mut().enumerate() {
                left.store(target, &mut chunk[rows.clone()]);
            }
        }
    });
}

simd! {
    fn subtract_batch(values: &Tile, weights: &[f64], target: &mut [Lanes]) {
        for (slot, &weight) in weights.iter().take(BATCH).enumerate() {
            for (target, &value) in target.iter_mut().zip(values.column(slot)) {
                *target -= Lanes::splat(weight) * value;
            }
        }
    }
}

/// Cuts all the columns into runs of `size` rows, and gives each run's pieces together.
fn by_rows(columns: &mut Columns, size: usize) -> impl Iterator<Item = Vec<&mut [f64]>> {
    let mut chunks = Vec::from_iter(columns.iter_mut().map(|column| column.chunks_mut(size)));
    std::iter::from_fn(move || chunks.iter_mut().map(Iterator::next).collect())
}

simd! {
    fn load<C: AsRef<[f64]>>(columns: &[C], rows: Range<usize>, tile: &mut Tile) {
        for (slot, column) in columns.iter().enumerate() {
            tile.fill(slot, &column.as_ref()[rows.clone()], |value| value);
        }
    }
}

simd! {
    fn add_squares(values: &Tile, sums: &mut [f64]) {
        for (slot, sum) in sums.iter_mut().take(BATCH).enumerate() {
            *sum += tile::dot(values.column(slot), values.column(slot));
        }
    }
}

/// Each term's sum of products with each target, and with itself.
pub struct Correlations {
    sums: Vec<f64>,
    terms: usize,
    targets: usize,
}

impl Correlations {
    pub fn new(variables: &[&Variable], terms: &[Term], targets: &Columns) -> Self {
        let (plan, count) = (Plan::new(variables, terms), targets.len());
        let sums = sum_over(targets[0].len(), |rows| {
            let (mut factors, mut values) =
                (plan.scratch(rows.len()), Tile::new(BATCH, rows.len()));
            let (mut loaded, mut sums) = (
                Tile::new(count, rows.len()),
                vec![0.0; terms.len() * (count + 1)],
            );
            let (squares, products) = sums.split_at_mut(terms.len());
            for rows in tiles(rows) {
                plan.evaluate(rows.clone(), &mut factors);
                load(targets, rows, &mut loaded);
                for first in (0..terms.len()).step_by(BATCH) {
                    plan.multiply(&factors, first, &mut values);
                    let batch = 0..BATCH.min(terms.len() - first);
                    add_products(
                        &values,
                        batch,
                        &loaded,
                        false,
                        &mut products[first * count..],
                    );
                    add_squares(&values, &mut squares[first..]);
                }
            }
            sums
        });
        Self {
            sums,
            terms: terms.len(),
            targets: count,
        }
    }

    pub fn with_targets(&self, term: usize) -> &[f64] {
        &self.sums[self.terms + term * self.targets..][..self.targets]
    }

    pub fn with_itself(&self, term: usize) -> f64 {
        self.sums[term]
    }
}
