//! The inner products of the terms. Base terms are never penalised, so they are projected out once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::absorbed::Absorbed;
use super::axis::Axis;
use super::basis::{Basis, scale_rows};
use super::terms::Term;
use crate::inference::Sampling;
use crate::numeric::dense::{Cholesky, Mat, MatMut, MatRef, add_gram_rows, add_product, mirror};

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
    pub absorbed: Absorbed,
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
            absorbed: Absorbed::default(),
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

    /// The degrees of freedom of the base terms and the grids.
    pub fn unpenalised_freedom(&self) -> f64 {
        self.absorbed
            .grids()
            .fold(self.base.rank.max(1) as f64, |sum, grid| {
                sum + grid.freedom()
            })
    }

    /// Computes the missing products, and returns the terms that lacked them.
    pub fn refresh(&mut self, axes: &[Arc<Axis>], rows: usize, sampling: &Sampling) -> Vec<usize> {
        let mut stale = std::mem::take(&mut self.stale);
        stale.sort_unstable();
        stale.dedup();
        let (base, count) = (self.base.terms.len(), self.terms.len());
        if self.absorbed.grids().next().is_some() {
            let terms = Vec::from_iter(self.base.terms.iter().chain(&self.terms));
            let stale = stale.iter().map(|term| base + term).collect();
            self.absorbed.refresh(axes, &terms, stale, sampling);
        }
        if stale.is_empty() {
            return stale;
        }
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
