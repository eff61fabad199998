//! The values of some terms, a tile of rows at a time. The matrix of all terms is never stored.

use std::ops::Range;
use std::sync::Arc;

use super::axis::{Axis, Function};
use super::terms::Term;
use super::{MAX_TARGETS, each_target, row_chunks};
use crate::numeric::dense::{Mat, MatMut, MatRef};
use crate::numeric::linalg::{add_combination, dot, dots, multiply};
use crate::numeric::parallel;
use crate::table::Strata;

pub const TILE_ROWS: usize = 256;

/// Columns lie a little further apart than they are long, or they would share cache lines' slots.
#[derive(Clone)]
#[repr(align(64))]
struct Column([f64; TILE_ROWS + 8]);

/// Fills the next column of a tile from earlier ones.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    One,
    Load(usize, Function),
    Multiply(usize, usize),
    /// Chebyshev's recurrence, from the first cosine and the two before this one.
    Recur(usize, usize, Option<usize>),
}

/// Terms on the same axes. They share factors, and few enough to stay in the nearest cache.
struct Group {
    steps: Range<usize>,
    terms: Range<usize>,
}

pub struct Basis<'a> {
    axes: &'a [Arc<Axis>],
    rows: usize,
    groups: Vec<Group>,
    steps: Vec<Step>,
    /// Each term's position among those given, and its column in its group's tile.
    terms: Vec<(usize, usize)>,
}

/// The steps of one group so far.
#[derive(Default)]
struct Program {
    steps: Vec<Step>,
    factors: Vec<((usize, Function), usize)>,
}

impl Program {
    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn factor(&mut self, factor: (usize, Function)) -> usize {
        if let Some(known) = self.factors.iter().rfind(|known| known.0 == factor) {
            return known.1;
        }
        let step = match factor {
            (axis, Function::Cosine(k @ 2..)) => {
                let mut cosine = |k| self.factor((axis, Function::Cosine(k)));
                Step::Recur(cosine(1), cosine(k - 1), (k > 2).then(|| cosine(k - 2)))
            }
            (axis, function) => Step::Load(axis, function),
        };
        let column = self.push(step);
        self.factors.push((factor, column));
        column
    }

    fn term(&mut self, term: &[(usize, Function)]) -> usize {
        match *term {
            [] => self.push(Step::One),
            [factor] => self.factor(factor),
            [ref first @ .., last] => {
                let step = Step::Multiply(self.term(first), self.factor(last));
                let known = self.steps.iter().rposition(|known| *known == step);
                known.unwrap_or_else(|| self.push(step))
            }
        }
    }
}

impl<'a> Basis<'a> {
    pub fn new<'t>(
        axes: &'a [Arc<Axis>],
        rows: usize,
        terms: impl IntoIterator<Item = &'t Term>,
    ) -> Self {
        // Any grouping gives the same values, so keys may collide.
        let key = |term: &Term| {
            term.iter()
                .fold(0usize, |key, factor| key << 11 ^ (factor.0 + 1))
        };
        let mut terms = Vec::from_iter(
            terms
                .into_iter()
                .enumerate()
                .map(|(at, term)| (key(term), at, term)),
        );
        terms.sort_unstable_by_key(|term| (term.0, term.1));
        let mut basis = Self {
            axes,
            rows,
            groups: Vec::new(),
            steps: Vec::new(),
            terms: Vec::new(),
        };
        let mut program = Program::default();
        for group in terms.chunk_by(|a, b| a.0 == b.0) {
            let (steps, terms) = (basis.steps.len(), basis.terms.len());
            basis
                .terms
                .extend(group.iter().map(|&(_, at, term)| (at, program.term(term))));
            basis.steps.append(&mut program.steps);
            basis.groups.push(Group {
                steps: steps..basis.steps.len(),
                terms: terms..basis.terms.len(),
            });
            program.factors.clear();
        }
        basis
    }

    fn new_tile(&self) -> Vec<Column> {
        let widest = self.groups.iter().map(|group| group.steps.len()).max();
        vec![Column([0.0; TILE_ROWS + 8]); widest.unwrap_or(0)]
    }

    #[inline(always)]
    fn evaluate(&self, group: &Group, rows: Range<usize>, tile: &mut [Column]) {
        let len = rows.len().min(TILE_ROWS);
        for (column, step) in self.steps[group.steps.clone()].iter().enumerate() {
            let (before, rest) = tile.split_at_mut(column);
            let (out, read) = (&mut rest[0].0[..len], |at: usize| &before[at].0[..len]);
            match *step {
                Step::One => out.fill(1.0),
                Step::Load(axis, function) => self.axes[axis].evaluate(function, rows.clone(), out),
                Step::Multiply(a, b) => multiply(out, read(a), read(b)),
                Step::Recur(first, last, before) => {
                    let (first, last) = (read(first), read(last));
                    let before = before.map_or(&[1.0; TILE_ROWS][..len], read);
                    for row in 0..len {
                        out[row] = 2.0 * first[row] * last[row] - before[row];
                    }
                }
            }
        }
    }

    /// Hands `visit` the terms' values on each tile of `rows`, one column a term.
    pub fn for_tiles(&self, rows: Range<usize>, mut visit: impl FnMut(Range<usize>, MatMut<f64>)) {
        let (mut values, mut tile) = (tile(rows.len(), self.terms.len()), self.new_tile());
        for rows in tiles(rows) {
            parallel::checkpoint();
            fill(self, rows.clone(), &mut tile, &mut values);
            visit(rows.clone(), values.subrows_mut(0, rows.len()));
        }
    }

    /// The sum over all tiles of what `add` adds to a matrix of this shape.
    pub fn sum(
        &self,
        shape: (usize, usize),
        add: impl Fn(MatMut<f64>, Range<usize>, MatMut<f64>) + Sync,
    ) -> Mat<f64> {
        // A task for each few thousand rows would hold more sums than there are values.
        let size = parallel::task_rows(self.rows).max(shape.0 * shape.1 / 16);
        total(parallel::ranges(self.rows, size, |task| {
            let mut sum = Mat::zeros(shape.0, shape.1);
            self.for_tiles(task, |rows, values| add(sum.as_mut(), rows, values));
            sum
        }))
    }

    /// The weighted sum of each term, which has a row, within each group.
    pub fn group_sums(&self, groups: &Strata, weights: Option<&[f64]>) -> Mat<f64> {
        let mut sums = Mat::zeros(self.terms.len(), groups.len());
        self.for_tiles(0..self.rows, |rows, values| {
            for (row, values) in rows.zip(values.as_ref().row_iter()) {
                let (group, weight) = (groups.codes[row], weights.map_or(1.0, |all| all[row]));
                for (sum, value) in sums
                    .col_as_slice_mut(group as usize)
                    .iter_mut()
                    .zip(values.iter())
                {
                    *sum += weight * value;
                }
            }
        });
        sums
    }

    /// X'W `targets`, with a row for each term.
    pub fn products(&self, targets: &[Vec<f64>], weights: Option<&[f64]>) -> Mat<f64> {
        total(parallel::ranges(
            self.rows,
            parallel::task_rows(self.rows),
            |rows| {
                let Some(weights) = weights else {
                    return products(
                        self,
                        rows.start,
                        &Vec::from_iter(targets.iter().map(|target| &target[rows.clone()])),
                    );
                };
                let mut weighted = vec![vec![0.0; rows.len()]; targets.len()];
                for (weighted, target) in weighted.iter_mut().zip(targets) {
                    multiply(weighted, &target[rows.clone()], &weights[rows.clone()]);
                }
                products(
                    self,
                    rows.start,
                    &Vec::from_iter(weighted.iter().map(Vec::as_slice)),
                )
            },
        ))
    }

    /// Adds `factor` times X `coefficients` to `targets`.
    pub fn add_to(&self, targets: &mut [Vec<f64>], factor: f64, coefficients: MatRef<f64>) {
        parallel::each(row_chunks(targets, 4096), |(start, mut chunk)| {
            add_terms(self, start, &mut chunk, factor, coefficients);
        });
    }
}

/// Room for a tile of a pass over so many `rows`, with its columns as far apart as a [`Column`]'s.
pub fn tile<T: Copy + Default>(rows: usize, columns: usize) -> Mat<T> {
    let rows = rows.min(TILE_ROWS);
    let height = rows.next_multiple_of(128 / size_of::<T>()) + 64 / size_of::<T>();
    let mut tile = Mat::full(height, columns, T::default());
    tile.truncate(rows, columns);
    tile
}

#[inline(always)]
pub fn column<'a>(tile: MatRef<'a, f64>, at: usize) -> &'a [f64] {
    let column = tile.col(at).try_as_col_major();
    column.expect("tiles are stored by column").as_slice()
}

pub fn tiles(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone()
        .step_by(TILE_ROWS)
        .map(move |start| start..rows.end.min(start + TILE_ROWS))
}

fn total(sums: Vec<Mat<f64>>) -> Mat<f64> {
    sums.into_iter()
        .reduce(|sum, task| sum + task)
        .unwrap_or_else(Mat::new)
}

simd! {
    fn fill(basis: &Basis, rows: Range<usize>, tile: &mut [Column], values: &mut Mat<f64>) {
        for group in &basis.groups {
            basis.evaluate(group, rows.clone(), tile);
            for &(term, column) in &basis.terms[group.terms.clone()] {
                values.col_as_slice_mut(term)[..rows.len()].copy_from_slice(&tile[column].0[..rows.len()]);
            }
        }
    }
}

simd! {
    /// `targets` hold the rows from `start` on.
    fn products(basis: &Basis, start: usize, targets: &[&[f64]]) -> Mat<f64> {
        let (mut tile, mut sums) = (basis.new_tile(), Mat::zeros(basis.terms.len(), targets.len()));
        for group in &basis.groups {
            parallel::checkpoint();
            for rows in tiles(0..targets[0].len()) {
                basis.evaluate(group, start + rows.start..start + rows.end, &mut tile);
                let parts = each_target(|at| &targets[at % targets.len()][rows.clone()]);
                for &(term, column) in &basis.terms[group.terms.clone()] {
                    let values = &tile[column].0[..rows.len()];
                    let found = if targets.len() == 1 { [dot(values, parts[0]); MAX_TARGETS] } else { dots(values, parts) };
                    for (target, product) in found.iter().enumerate().take(targets.len()) {
                        sums[(term, target)] += product;
                    }
                }
            }
        }
        sums
    }
}

simd! {
    fn add_terms(basis: &Basis, start: usize, targets: &mut [&mut [f64]], factor: f64, coefficients: MatRef<f64>) {
        let mut tile = basis.new_tile();
        for group in &basis.groups {
            for rows in tiles(0..targets[0].len()) {
                basis.evaluate(group, start + rows.start..start + rows.end, &mut tile);
                for terms in basis.terms[group.terms.clone()].chunks(4) {
                    for (target, out) in targets.iter_mut().enumerate() {
                        let scaled = |at: usize| (factor * coefficients[(terms[at].0, target)], &tile[terms[at].1].0[..]);
                        add_combination(&mut out[rows.clone()], terms.len(), scaled);
                    }
                }
            }
        }
    }
}

simd! {
    pub fn scale_rows(values: MatMut<f64>, factors: &[f64]) {
        for column in values.col_iter_mut() {
            let column = column.try_as_col_major_mut().expect("tiles are stored by column");
            column.as_slice_mut().iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
        }
    }
}
