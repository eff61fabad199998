//! The ridge regression for given prior variances, from the Gram matrix alone.

use std::sync::{Arc, OnceLock};

use super::gram::{Base, Gram};
use super::terms::Term;
use crate::numeric::dense::{Cholesky, Mat, add_product};
use crate::numeric::linalg::dot;

/// The products of the targets with the penalised terms, in the form that [`Gram`] has.
#[derive(Clone)]
pub struct Moments {
    /// X'y less what B explains.
    pub reduced: Mat<f64>,
    /// y'y less what B explains.
    pub squares: Vec<f64>,
}

/// The penalised terms that have a variance.
pub struct Penalised {
    /// Their positions among all the penalised terms.
    pub active: Vec<usize>,
    /// The reciprocals of their variances.
    pub penalties: Vec<f64>,
    factor: Cholesky,
}

impl Penalised {
    /// Each variance is that of a term's coefficient, in units of the noise variance.
    pub fn new(gram: &Mat<f64>, variances: &[f64]) -> Self {
        let active = Vec::from_iter((0..variances.len()).filter(|&term| variances[term] > 0.0));
        let penalties = Vec::from_iter(active.iter().map(|&term| variances[term].recip()));
        let mut matrix = select(gram, &active, &active);
        penalties
            .iter()
            .enumerate()
            .for_each(|(i, penalty)| matrix[(i, i)] += penalty);
        Self {
            active,
            penalties,
            factor: Cholesky::new(matrix),
        }
    }

    /// Some columns of a matrix with a row for each penalised term, in the orthonormal coordinates of
    /// the active ones.
    pub fn whiten(&self, matrix: &Mat<f64>, columns: &[usize]) -> Mat<f64> {
        let mut rows = select(matrix, &self.active, columns);
        self.factor.forward(rows.as_mut());
        rows
    }

    /// The same for the targets' products with the terms.
    pub fn explained(&self, moments: &Moments) -> Mat<f64> {
        self.whiten(&moments.reduced, &Vec::from_iter(0..moments.squares.len()))
    }

    /// R, such that the eigenvalues of R'R are the shares of the terms that shrinkage takes.
    fn loss_root(&self) -> Mat<f64> {
        let mut root = self.factor.inverse();
        for (term, penalty) in self.penalties.iter().enumerate() {
            root.col_as_slice_mut(term)
                .iter_mut()
                .for_each(|entry| *entry *= penalty.sqrt());
        }
        root
    }

    /// The logarithm of the determinant of I + X'X T, for the prior variances T.
    pub fn log_determinant(&self) -> f64 {
        let terms = self.penalties.iter().enumerate();
        terms
            .map(|(term, penalty)| (self.factor.pivot(term) / penalty).ln())
            .sum()
    }
}

pub struct Ridge {
    /// The base terms, and then the active ones.
    pub terms: Vec<Term>,
    /// Their positions among the base terms and then all the others.
    pub positions: Vec<usize>,
    base: Arc<Base>,
    pub penalised: Penalised,
    cross: Mat<f64>,
    freedom: OnceLock<Vec<f64>>,
}

impl Ridge {
    pub fn new(gram: &Gram, variances: &[f64]) -> Self {
        let penalised = Penalised::new(&gram.reduced, variances);
        let cross = select(
            &gram.cross,
            &Vec::from_iter(0..gram.cross.nrows()),
            &penalised.active,
        );
        let (base, active) = (
            gram.base.terms.len(),
            penalised.active.iter().map(|&term| &gram.terms[term]),
        );
        Self {
            terms: gram.base.terms.iter().chain(active).cloned().collect(),
            positions: (0..base)
                .chain(penalised.active.iter().map(|term| base + term))
                .collect(),
            base: gram.base.clone(),
            penalised,
            cross,
            freedom: OnceLock::new(),
        }
    }

    /// The penalty on each of [`Self::terms`].
    pub fn penalties(&self) -> Vec<f64> {
        [
            &vec![0.0; self.base.terms.len()][..],
            &self.penalised.penalties,
        ]
        .concat()
    }

    /// The rows for [`Self::terms`], of a matrix with one for each base term and then each other.
    pub fn select(&self, all: &Mat<f64>) -> Mat<f64> {
        select(all, &self.positions, &Vec::from_iter(0..all.ncols()))
    }

    /// Takes X'y, with a row for each of [`Self::terms`], to orthonormal coordinates. The squared
    /// length of a column is then y'Hy.
    pub fn forward(&self, mut products: Mat<f64>) -> Mat<f64> {
        self.base.reduce(products.as_mut(), self.cross.as_ref());
        self.penalised.factor.forward(
            products
                .as_mut()
                .subrows_mut(self.base.terms.len(), self.penalised.active.len()),
        );
        products
    }

    /// From orthonormal coordinates to coefficients.
    pub fn backward(&self, mut coordinates: Mat<f64>) -> Mat<f64> {
        let (mut base, mut penalised) =
            coordinates.as_mut().split_at_row_mut(self.base.terms.len());
        self.penalised.factor.backward(penalised.as_mut());
        add_product(base.as_mut(), -1.0, self.cross.as_ref(), penalised.as_ref());
        self.base.factor.backward(base);
        coordinates
    }

    /// The degrees of freedom of each active term.
    pub fn freedom(&self) -> &[f64] {
        self.freedom.get_or_init(|| {
            let root = self.penalised.loss_root();
            (0..root.ncols())
                .map(|term| 1.0 - dot(root.col_as_slice(term), root.col_as_slice(term)))
                .collect()
        })
    }
}

fn select(matrix: &Mat<f64>, rows: &[usize], columns: &[usize]) -> Mat<f64> {
    let mut selected = Mat::zeros(rows.len(), columns.len());
    for (at, &column) in columns.iter().enumerate() {
        let (from, to) = (matrix.col_as_slice(column), selected.col_as_slice_mut(at));
        to.iter_mut()
            .zip(rows)
            .for_each(|(to, &row)| *to = from[row]);
    }
    selected
}
