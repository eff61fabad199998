//! The algebra that the scores share. Terms come scaled by their prior standard deviations, so
//! every prior is a multiple of the identity.

use crate::numeric::dense::{Mat, MatRef};

use crate::numeric::dense::{Cholesky, add_gram, add_product, mirror, squared_norm};
use crate::numeric::linalg::{self, add_combination, dot, sum};

/// A Gram matrix with a ridge on its diagonal, factorised.
pub struct Ridge {
    factor: Cholesky,
    size: usize,
    ridge: f64,
}

impl Ridge {
    /// Reads the lower triangle of `gram`.
    pub fn new(mut gram: Mat<f64>, ridge: f64) -> Self {
        let size = gram.nrows();
        (0..size).for_each(|at| gram[(at, at)] += ridge);
        Self {
            factor: Cholesky::new(gram),
            size,
            ridge,
        }
    }

    /// The Occam factor in nats: what the freedom of the terms from `first` on costs.
    pub fn cost(&self, first: usize) -> f64 {
        (first..self.size)
            .map(|at| 0.5 * (self.factor.pivot(at) / self.ridge).ln())
            .sum()
    }

    pub fn solve(&self, products: &[f64]) -> Vec<f64> {
        self.factor
            .solve(column(products).to_owned())
            .col_as_slice(0)
            .to_vec()
    }

    /// The inverse factor times `products`, whose squares are what the terms explain.
    pub fn whiten(&self, mut products: Mat<f64>) -> Mat<f64> {
        self.factor.forward(products.as_mut());
        products
    }

    /// The log Bayes factor for a run of terms, which starts at `first`, given all the others.
    /// This is the Savage-Dickey ratio, so it needs no second fit.
    pub fn support(&self, first: usize, coefficients: &[f64], noise: f64) -> f64 {
        let width = coefficients.len();
        let unit = |i, j| {
            if i == first + j {
                self.ridge.sqrt()
            } else {
                0.0
            }
        };
        // The posterior covariance, in units of the prior's.
        let covariance = Cholesky::new(gram(
            self.whiten(Mat::from_fn(self.size, width, unit)).as_ref(),
        ));
        let mut scores = column(coefficients).to_owned();
        covariance.forward(scores.as_mut());
        let narrowing: f64 = (0..width).map(|at| covariance.pivot(at).ln()).sum();
        0.5 * (squared_norm(scores.as_ref()) * self.ridge / noise + narrowing)
    }
}

pub fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

pub fn slices(columns: &[impl AsRef<[f64]>]) -> Vec<&[f64]> {
    columns.iter().map(AsRef::as_ref).collect()
}

/// The products of each column of `a` with each of `b`.
pub fn cross(a: MatRef<f64>, b: MatRef<f64>) -> Mat<f64> {
    let mut products = Mat::zeros(a.ncols(), b.ncols());
    add_product(products.as_mut(), 1.0, a.transpose(), b);
    products
}

pub fn stacked(top: &Mat<f64>, bottom: &Mat<f64>) -> Mat<f64> {
    let entry = |i: usize, j| {
        i.checked_sub(top.nrows())
            .map_or_else(|| top[(i, j)], |i| bottom[(i, j)])
    };
    Mat::from_fn(top.nrows() + bottom.nrows(), top.ncols(), entry)
}

pub fn gram(columns: MatRef<f64>) -> Mat<f64> {
    let mut products = Mat::zeros(columns.ncols(), columns.ncols());
    add_gram(products.as_mut(), 1.0, columns);
    mirror(products.as_mut());
    products
}

simd! {
    /// As [`cross`], for columns that lie apart and are too few to be worth copying together.
    pub fn dots(a: &[&[f64]], b: &[&[f64]]) -> Mat<f64> {
        let mut products = Mat::zeros(a.len(), b.len());
        for (i, a) in a.chunks(4).enumerate() {
            for (j, b) in b.iter().enumerate() {
                let out = &mut products.col_as_slice_mut(j)[4 * i..][..a.len()];
                if let Ok(four) = <[&[f64]; 4]>::try_from(a) {
                    out.copy_from_slice(&linalg::dots(b, four));
                    continue;
                }
                for (out, a) in out.iter_mut().zip(a) {
                    *out = dot(a, b);
                }
            }
        }
        products
    }
}

simd! {
    /// The columns side by side, with each row times its factor if there are any.
    pub fn matrix(columns: &[&[f64]], factors: Option<&[f64]>) -> Mat<f64> {
        let mut matrix = Mat::zeros(columns[0].len(), columns.len());
        for (at, column) in columns.iter().enumerate() {
            let target = matrix.col_as_slice_mut(at);
            target.copy_from_slice(column);
            for (value, factor) in target.iter_mut().zip(factors.unwrap_or(&[])) {
                *value *= factor;
            }
        }
        matrix
    }
}

simd! {
    pub fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
        let mut products = a.to_vec();
        for (product, b) in products.iter_mut().zip(b) {
            *product *= b;
        }
        products
    }
}

simd! {
    /// The sum of `columns`, each times its coefficient.
    pub fn combine(columns: &[&[f64]], coefficients: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; columns[0].len()];
        for (columns, coefficients) in columns.chunks(4).zip(coefficients.chunks(4)) {
            add_combination(&mut sum, columns.len().min(coefficients.len()), |at| (coefficients[at], columns[at]));
        }
        sum
    }
}

simd! {
    /// Shifts and scales to mean 0 and variance 1; a constant becomes 0.
    pub fn standardise(mut values: Vec<f64>) -> Vec<f64> {
        let rows = values.len() as f64;
        let mean = sum(&values, |value| value) / rows;
        let variance = sum(&values, |value| (value - mean) * (value - mean)) / rows;
        let scale = if variance > 1e-20 { variance.sqrt().recip() } else { 0.0 };
        for value in &mut values {
            *value = (*value - mean) * scale;
        }
        values
    }
}

simd! {
    /// To about nine digits, as a short series raised to the power 1024, which vectorises.
    pub fn exponentials(values: &[f64]) -> Vec<f64> {
        let mut results = values.to_vec();
        for value in &mut results {
            let x = value.clamp(-200.0, 200.0) / 1024.0;
            let series = 1.0 + x * (1.0 + x * (1.0 / 2.0 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0)))));
            *value = (0..10).fold(series, |power, _| power * power);
        }
        results
    }
}
