//! The grids whose cells' means a fit absorbs, with their inner products.

use std::sync::Arc;

use super::axis::Axis;
use super::basis::{Basis, column};
use super::grid::{Cells, Grid, add_cells, add_rows, cell_sums, zeros};
use super::terms::Term;
use super::{MAX_TARGETS, Quad, each_target};
use crate::inference::Sampling;
use crate::numeric::dense::{Mat, add_product};
use crate::numeric::linalg::{add_combination, add_scaled, dots};
use crate::numeric::parallel;

/// At most this many terms are summed in one pass. They share factors, but their sums should stay in cache.
const BATCH: usize = 16;

#[derive(Clone, Default)]
pub struct Absorbed {
    /// Each grid, with the sums over its cells of the base terms and then the others.
    grids: Vec<(Arc<Grid>, Vec<Vec<f64>>)>,
    /// The tables of pairs of grids. Once they are known, no step of a solution passes over the rows.
    crossings: Vec<Arc<Crossing>>,
}

struct Crossing {
    grids: [Arc<Grid>; 2],
    table: Mat<f64>,
}

impl Absorbed {
    pub fn grids(&self) -> impl Iterator<Item = &Arc<Grid>> + Clone {
        self.grids.iter().map(|(grid, _)| grid)
    }

    /// Whether `cells` are those of just these grids.
    pub fn matches(&self, cells: &Cells) -> bool {
        let others = cells.iter().map(|(grid, _)| Arc::as_ptr(grid));
        self.grids().map(Arc::as_ptr).eq(others)
    }

    /// Whether `grid` is new: no absorbed grid spans it.
    pub fn lacks(&self, grid: &Grid) -> bool {
        !self.grids().any(|known| known.covers(grid))
    }

    /// Absorbs a new grid in place of those that it spans. It has no sums until [`Self::refresh`].
    pub fn insert(&mut self, grid: Arc<Grid>) {
        self.grids.retain(|(known, _)| !grid.covers(known));
        self.grids.push((grid, Vec::new()));
    }

    /// Sums the `stale` ones of `terms` over the cells of each grid, and all over those of a new one.
    pub fn refresh(
        &mut self,
        axes: &[Arc<Axis>],
        terms: &[&Term],
        stale: Vec<usize>,
        sampling: &Sampling,
    ) {
        let (new, known): (Vec<_>, Vec<_>) =
            self.grids.iter_mut().partition(|(_, sums)| sums.is_empty());
        let has_changed = !new.is_empty();
        for (mut grids, wanted) in [(new, Vec::from_iter(0..terms.len())), (known, stale)] {
            let Some(rows) = grids.first().map(|(grid, _)| grid.codes.len()) else {
                continue;
            };
            let cells = zeros(grids.iter().map(|(grid, _)| grid));
            let size = wanted
                .len()
                .div_ceil(8)
                .next_multiple_of(MAX_TARGETS)
                .clamp(MAX_TARGETS, BATCH);
            let found = parallel::each(wanted.chunks(size), |batch| {
                let basis = Basis::new(axes, rows, batch.iter().map(|&term| terms[term]));
                term_sums(&basis, batch.len(), &cells, sampling)
            });
            grids
                .iter_mut()
                .for_each(|(_, sums)| sums.resize(terms.len(), Vec::new()));
            for (&term, columns) in wanted.iter().zip(found.into_iter().flatten()) {
                grids
                    .iter_mut()
                    .zip(columns)
                    .for_each(|((_, sums), column)| sums[term] = column);
            }
        }
        if has_changed {
            self.cross(sampling);
        }
    }

    /// Tabulates each pair of grids, unless a pass over the rows is as quick as one over the tables.
    fn cross(&mut self, sampling: &Sampling) {
        let grids = Vec::from_iter(self.grids().cloned());
        let pairs = || pairs(grids.len()).map(|pair| pair.map(|at| &grids[at]));
        let entries: usize = pairs().map(|[a, b]| a.sizes.len() * b.sizes.len()).sum();
        let known = std::mem::take(&mut self.crossings);
        if entries < grids.len() * grids[0].codes.len() {
            self.crossings = parallel::each(pairs(), |[a, b]| {
                let is_same = |known: &&Arc<Crossing>| {
                    Arc::ptr_eq(&known.grids[0], a) && Arc::ptr_eq(&known.grids[1], b)
                };
                known.iter().find(is_same).cloned().unwrap_or_else(|| {
                    let (grids, table) = (
                        [a.clone(), b.clone()],
                        a.table(&b.codes, b.sizes.len(), &b.offsets, sampling),
                    );
                    Arc::new(Crossing { grids, table })
                })
            });
        }
    }

    /// The sums over each grid's cells of the fitted values that the other grids' means give so many `targets`.
    pub fn cross_sums(&self, cells: &Cells, targets: usize, sampling: &Sampling) -> Cells {
        if cells.len() > 1 && self.crossings.is_empty() {
            let mut fitted = vec![vec![0.0; cells[0].0.codes.len()]; targets];
            add_cells(cells, 1.0, &mut fitted);
            let mut sums = cell_sums(&Vec::from_iter(self.grids()), &fitted, sampling);
            for ((grid, sums), (_, means)) in sums.iter_mut().zip(cells) {
                for ((sum, mean), size) in sums.iter_mut().zip(means).zip(&grid.sizes) {
                    *sum = each_target(|at| sum[at] - size * mean[at]);
                }
            }
            return sums;
        }
        let column = |(_, means): &(_, Vec<Quad>)| {
            Mat::from_fn(means.len(), targets, |cell, at| means[cell][at])
        };
        let means = Vec::from_iter(cells.iter().map(column));
        let mut sums = Vec::from_iter(means.iter().map(|means| Mat::zeros(means.nrows(), targets)));
        for ([a, b], crossing) in pairs(cells.len()).zip(&self.crossings) {
            add_product(
                sums[a].as_mut(),
                1.0,
                crossing.table.as_ref(),
                means[b].as_ref(),
            );
            add_product(
                sums[b].as_mut(),
                1.0,
                crossing.table.transpose(),
                means[a].as_ref(),
            );
        }
        let quads = |sums: Mat<f64>| {
            let quad = |cell| each_target(|at| if at < targets { sums[(cell, at)] } else { 0.0 });
            Vec::from_iter((0..sums.nrows()).map(quad))
        };
        self.grids()
            .cloned()
            .zip(sums.into_iter().map(quads))
            .collect()
    }

    /// The products of some `terms`, counted from the first base term, with the values that the means
    /// in `cells` give so many `targets`.
    pub fn products_with(&self, cells: &Cells, terms: &[usize], targets: usize) -> Mat<f64> {
        let mut products = Mat::zeros(terms.len(), targets);
        for ((_, sums), (_, means)) in self.grids.iter().zip(cells) {
            add_products(&mut products, sums, terms, means);
        }
        products
    }

    /// Takes from `cells` the sums over each of the fit that these `terms` give.
    pub fn subtract_fit(&self, cells: &mut Cells, terms: &[usize], coefficients: &Mat<f64>) {
        for ((_, sums), (_, totals)) in self.grids.iter().zip(cells) {
            subtract_sums(totals, sums, terms, coefficients);
        }
    }

    pub fn bytes(&self) -> usize {
        let sums = self
            .grids
            .iter()
            .map(|(grid, sums)| grid.sizes.len() * sums.len());
        let tables = self
            .crossings
            .iter()
            .map(|known| known.table.nrows() * known.table.ncols());
        8 * sums.chain(tables).sum::<usize>()
    }
}

/// The pairs among so many grids, in the order in which their crossings are kept.
fn pairs(count: usize) -> impl Iterator<Item = [usize; 2]> {
    (0..count).flat_map(|b| (0..b).map(move |a| [a, b]))
}

/// For each of the `count` terms of `basis`, its sums over `cells`, which start at 0.
fn term_sums(
    basis: &Basis,
    count: usize,
    cells: &Cells,
    sampling: &Sampling,
) -> Vec<Vec<Vec<f64>>> {
    let mut sums = vec![cells.clone(); count.div_ceil(MAX_TARGETS)];
    basis.for_tiles(0..cells[0].0.codes.len(), |rows, values| {
        for (first, sums) in (0..).step_by(MAX_TARGETS).zip(&mut sums) {
            let columns = each_target(|at| column(values.as_ref(), (first + at).min(count - 1)));
            add_rows(sums, rows.start, &columns, sampling);
        }
    });
    let of_term = |term: usize| {
        let grids = sums[term / MAX_TARGETS].iter();
        grids
            .map(|(_, sums)| sums.iter().map(|sum| sum[term % MAX_TARGETS]).collect())
            .collect()
    };
    (0..count).map(of_term).collect()
}

simd! {
    fn add_products(products: &mut Mat<f64>, sums: &[Vec<f64>], terms: &[usize], means: &[Quad]) {
        for target in 0..products.ncols() {
            let means = Vec::from_iter(means.iter().map(|mean| mean[target]));
            for (out, terms) in products.col_as_slice_mut(target).chunks_mut(4).zip(terms.chunks(4)) {
                add_scaled(out, 1.0, &dots(&means, each_target(|at| &sums[terms[at % terms.len()]][..])));
            }
        }
    }
}

simd! {
    fn subtract_sums(totals: &mut [Quad], sums: &[Vec<f64>], terms: &[usize], coefficients: &Mat<f64>) {
        for target in 0..coefficients.ncols() {
            let mut fitted = vec![0.0; totals.len()];
            for (terms, coefficients) in terms.chunks(4).zip(coefficients.col_as_slice(target).chunks(4)) {
                add_combination(&mut fitted, terms.len(), |at| (coefficients[at], &sums[terms[at]][..]));
            }
            totals.iter_mut().zip(fitted).for_each(|(total, fitted)| total[target] -= fitted);
        }
    }
}
