//! The inner products of the terms. Base terms are never penalised, so they are projected out once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::axis::Axis;
use super::basis::{Basis, scale_rows};
use super::grid::{Cells, Grid, cell_sums};
use super::terms::Term;
use super::{MAX_TARGETS, Quad, each_target};
use crate::inference::Sampling;
use crate::numeric::dense::{Cholesky, Mat, MatMut, MatRef, add_gram_rows, add_product, mirror};
use crate::numeric::linalg::{add_combination, add_scaled, dots};
use crate::numeric::parallel;

/// Added to the base terms' diagonal, relative to it, so that collinear columns need no search.
const JITTER: f64 = 1e-12;

pub struct Base {
    pub terms: Vec<Term>,
    pub gram: Mat<f64>,
    pub factor: Cholesky,
    pub rank: usize,
}

impl Base {
    /// Takes B'y above X'y, in place, to L⁻¹ B'y above X'y less what B explains. `cross` is L⁻¹ B'X.
    pub fn reduce(&self, products: MatMut<f64>, cross: MatRef<f64>) {
        let (mut base, penalised) = products.split_at_row_mut(self.terms.len());
        self.factor.forward(base.as_mut());
        add_product(penalised, -1.0, cross.transpose(), base.as_ref());
    }
}

#[derive(Clone)]
pub struct Gram {
    pub base: Arc<Base>,
    /// The penalised terms.
    pub terms: Vec<Term>,
    positions: FxHashMap<Term, usize>,
    /// L⁻¹ B'X, for base terms B with Gram matrix L L', and penalised terms X.
    pub cross: Mat<f64>,
    /// X'X less what B explains.
    pub reduced: Mat<f64>,
    /// The diagonal of X'X.
    pub squares: Vec<f64>,
    /// The absorbed grids, each with the sums over its cells of the base terms and then the others.
    absorbed: Vec<(Arc<Grid>, Mat<f64>)>,
    /// The terms whose products are yet to be computed.
    stale: Vec<usize>,
}

impl Gram {
    pub fn new(axes: &[Arc<Axis>], rows: usize, terms: Vec<Term>, sampling: &Sampling) -> Self {
        let gram = products(axes, rows, &Vec::from_iter(&terms), terms.len(), sampling);
        let floor = |term: usize| JITTER * gram[(term, term)].max(1.0);
        let mut raised = gram.clone();
        (0..terms.len()).for_each(|term| raised[(term, term)] += floor(term));
        let factor = Cholesky::new(raised);
        let rank = (0..terms.len())
            .filter(|&term| factor.pivot(term) > 1e4 * floor(term))
            .count();
        Self {
            cross: Mat::zeros(terms.len(), 0),
            base: Arc::new(Base {
                terms,
                gram,
                factor,
                rank,
            }),
            terms: Vec::new(),
            positions: FxHashMap::default(),
            reduced: Mat::new(),
            squares: Vec::new(),
            absorbed: Vec::new(),
            stale: Vec::new(),
        }
    }

    pub fn contains(&self, term: &Term) -> bool {
        self.positions.contains_key(term)
    }

    /// The term's position. A new term has no products until [`Self::refresh`].
    pub fn insert(&mut self, term: Term) -> usize {
        *self.positions.entry(term).or_insert_with_key(|term| {
            self.stale.push(self.terms.len());
            self.terms.push(term.clone());
            self.terms.len() - 1
        })
    }

    /// Forgets the products of the terms on an axis whose values have changed.
    pub fn outdate(&mut self, axis: usize) {
        let uses = |term: &usize| self.terms[*term].iter().any(|factor| factor.0 == axis);
        self.stale.extend((0..self.terms.len()).filter(uses));
    }

    pub fn grids(&self) -> impl Iterator<Item = &Arc<Grid>> + Clone {
        self.absorbed.iter().map(|(grid, _)| grid)
    }

    /// Whether `grid` is new: no absorbed grid spans it.
    pub fn lacks(&self, grid: &Grid) -> bool {
        !self.grids().any(|known| known.covers(grid))
    }

    /// Absorbs a new grid in place of those that it spans. It has no sums until [`Self::refresh`].
    pub fn absorb(&mut self, grid: Arc<Grid>) {
        self.absorbed.retain(|(known, _)| !grid.covers(known));
        self.absorbed
            .push((grid.clone(), Mat::zeros(grid.sizes.len(), 0)));
    }

    /// The degrees of freedom of the base terms and the grids.
    pub fn unpenalised_freedom(&self) -> f64 {
        self.grids()
            .fold(self.base.rank.max(1) as f64, |sum, grid| {
                sum + grid.freedom()
            })
    }

    /// The products of some `terms`, counted from the first base term, with the values that the means
    /// in `cells` give so many `targets`.
    pub fn products_with(&self, cells: &Cells, terms: &[usize], targets: usize) -> Mat<f64> {
        let mut products = Mat::zeros(terms.len(), targets);
        for ((_, sums), (_, means)) in self.absorbed.iter().zip(cells) {
            add_products(&mut products, sums, terms, means);
        }
        products
    }

    /// Takes from `cells` the sums over each of the fit that these `terms` give.
    pub fn subtract_fit(&self, cells: &mut Cells, terms: &[usize], coefficients: &Mat<f64>) {
        for ((_, sums), (_, totals)) in self.absorbed.iter().zip(cells) {
            subtract_sums(totals, sums, terms, coefficients);
        }
    }

    /// Sums the `stale` terms over the cells of each grid, and all terms over those of a new one.
    fn refresh_sums(
        &mut self,
        axes: &[Arc<Axis>],
        rows: usize,
        stale: &[usize],
        sampling: &Sampling,
    ) {
        let terms = Vec::from_iter(self.base.terms.iter().chain(&self.terms));
        let (new, known): (Vec<_>, Vec<_>) = self
            .absorbed
            .iter_mut()
            .partition(|(_, sums)| sums.ncols() == 0);
        let stale = Vec::from_iter(stale.iter().map(|term| self.base.terms.len() + term));
        for (mut grids, wanted) in [(new, Vec::from_iter(0..terms.len())), (known, stale)] {
            let cells = Cells::from_iter(grids.iter().map(|(grid, _)| (grid.clone(), Vec::new())));
            grids.iter_mut().for_each(|(grid, sums)| {
                sums.resize_with(grid.sizes.len(), terms.len(), |_, _| 0.0)
            });
            for batch in wanted
                .chunks(16 * MAX_TARGETS)
                .filter(|_| !cells.is_empty())
            {
                let found = parallel::each(batch.chunks(MAX_TARGETS), |few| {
                    cell_sums(
                        &cells,
                        &Basis::new(axes, rows, few.iter().map(|&term| terms[term])).values(),
                        sampling,
                    )
                });
                for (at, &term) in batch.iter().enumerate() {
                    for ((_, sums), (_, found)) in grids.iter_mut().zip(&found[at / MAX_TARGETS]) {
                        sums.col_as_slice_mut(term)
                            .iter_mut()
                            .zip(found)
                            .for_each(|(sum, found)| *sum = found[at % MAX_TARGETS]);
                    }
                }
            }
        }
    }

    /// Computes the missing products, and returns the terms that lacked them.
    pub fn refresh(&mut self, axes: &[Arc<Axis>], rows: usize, sampling: &Sampling) -> Vec<usize> {
        let mut stale = std::mem::take(&mut self.stale);
        stale.sort_unstable();
        stale.dedup();
        self.refresh_sums(axes, rows, &stale, sampling);
        if stale.is_empty() {
            return stale;
        }
        let (base, count) = (self.base.terms.len(), self.terms.len());
        let fresh = (0..count).filter(|term| stale.binary_search(term).is_err());
        let order = Vec::from_iter(fresh.chain(stale.iter().copied()));
        let terms = self
            .base
            .terms
            .iter()
            .chain(order.iter().map(|&term| &self.terms[term]));
        let mut found = products(axes, rows, &Vec::from_iter(terms), stale.len(), sampling);
        let (mut cross, mut reduced) = found.as_mut().split_at_row_mut(base);
        self.base.factor.forward(cross.as_mut());
        self.cross.resize_with(base, count, |_, _| 0.0);
        self.reduced.resize_with(count, count, |_, _| 0.0);
        self.squares.resize(count, 0.0);
        for (column, &term) in stale.iter().enumerate() {
            self.cross
                .col_mut(term)
                .copy_from(cross.as_ref().col(column));
            self.squares[term] = reduced[(count - stale.len() + column, column)];
        }
        let ordered = Mat::from_fn(base, count, |row, term| self.cross[(row, order[term])]);
        add_product(reduced.as_mut(), -1.0, ordered.transpose(), cross.as_ref());
        for (column, &term) in stale.iter().enumerate() {
            for (row, &other) in order.iter().enumerate() {
                self.reduced[(other, term)] = reduced[(row, column)];
                self.reduced[(term, other)] = reduced[(row, column)];
            }
        }
        stale
    }
}

/// The weighted inner products of all `terms` with the last `count` of them.
fn products(
    axes: &[Arc<Axis>],
    rows: usize,
    terms: &[&Term],
    count: usize,
    sampling: &Sampling,
) -> Mat<f64> {
    let earlier = terms.len() - count;
    if count == 0 {
        return Mat::zeros(earlier, 0);
    }
    let basis = Basis::new(axes, rows, terms.iter().copied());
    let mut sums = basis.sum((count, terms.len()), |sums, rows, mut values| {
        if let Some(weights) = sampling.weights() {
            scale_rows(
                values.as_mut(),
                &Vec::from_iter(weights[rows].iter().map(|w| w.sqrt())),
            );
        }
        add_gram_rows(sums, values.as_ref());
    });
    mirror(sums.as_mut().subcols_mut(earlier, count));
    sums.transpose().to_owned()
}

simd! {
    fn add_products(products: &mut Mat<f64>, sums: &Mat<f64>, terms: &[usize], means: &[Quad]) {
        for target in 0..products.ncols() {
            let means = Vec::from_iter(means.iter().map(|mean| mean[target]));
            for (out, terms) in products.col_as_slice_mut(target).chunks_mut(4).zip(terms.chunks(4)) {
                add_scaled(out, 1.0, &dots(&means, each_target(|at| sums.col_as_slice(terms[at % terms.len()]))));
            }
        }
    }
}

simd! {
    fn subtract_sums(totals: &mut [Quad], sums: &Mat<f64>, terms: &[usize], coefficients: &Mat<f64>) {
        for target in 0..coefficients.ncols() {
            let mut fitted = vec![0.0; totals.len()];
            for (terms, coefficients) in terms.chunks(4).zip(coefficients.col_as_slice(target).chunks(4)) {
                add_combination(&mut fitted, terms.len(), |at| (coefficients[at], sums.col_as_slice(terms[at])));
            }
            totals.iter_mut().zip(fitted).for_each(|(total, fitted)| total[target] -= fitted);
        }
    }
}
