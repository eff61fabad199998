//! Dense products and factorisations from faer, and the Fourier transform from RustFFT, always on the
//! calling thread.
//!
//! Both libraries are generic, and so are compiled anew with each crate that calls them. Here that
//! happens once, and not at every change to the core.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::traits::RealField;
use faer::{Accum, Par, Side};
pub use faer::{Mat, MatMut, MatRef};
use rustfft::FftPlannerScalar;
pub use rustfft::num_complex::{Complex32, Complex64};

/// `sum += factor * left * right`.
#[inline(never)]
pub fn add_product(sum: MatMut<f64>, factor: f64, left: MatRef<f64>, right: MatRef<f64>) {
    matmul(sum, Accum::Add, left, right, factor, Par::Seq);
}

/// Adds `factor * columns' * columns` to the lower triangle of `sum`, and to some entries above it.
#[inline(never)]
pub fn add_gram(sum: MatMut<f64>, factor: f64, columns: MatRef<f64>) {
    add_trapezoid(sum, factor, columns, columns, 1);
}

/// Adds `last' * all`, where `last` is the last `sum.nrows()` of the columns in `all`. Each gets its
/// products with itself and those before it, and some of the others.
#[inline(never)]
pub fn add_gram_rows(sum: MatMut<f64>, all: MatRef<f64>) {
    let last = all.get(.., all.ncols() - sum.nrows()..);
    add_trapezoid(sum, 1.0, last, all, 1);
}

/// The same in single precision, where `last` holds so many `copies` of each, scaled in any way.
#[inline(never)]
pub fn add_scaled_gram_rows(sum: MatMut<f32>, last: MatRef<f32>, all: MatRef<f32>, copies: usize) {
    add_trapezoid(sum, 1.0, last, all, copies);
}

/// faer's triangular product works in blocks so tall that it skips little of a matrix with a hundred
/// rows. These panels are three of the widest vectors tall.
fn add_trapezoid<T: RealField + Copy>(
    mut sum: MatMut<T>,
    factor: T,
    last: MatRef<T>,
    all: MatRef<T>,
    copies: usize,
) {
    let (rows, panel) = (sum.nrows(), 192 / size_of::<T>());
    for start in (0..rows).step_by(panel) {
        let end = rows.min(start + panel);
        let width = all.ncols() - (rows - end) / copies;
        let (left, right) = (last.get(.., start..end).transpose(), all.get(.., ..width));
        let sum = sum.as_mut().get_mut(start..end, ..width);
        matmul(sum, Accum::Add, left, right, factor, Par::Seq);
    }
}

/// Copies the lower triangle to the upper.
#[inline(never)]
pub fn mirror(mut matrix: MatMut<f64>) {
    for column in 0..matrix.ncols() {
        for row in 0..column {
            matrix[(row, column)] = matrix[(column, row)];
        }
    }
}

/// The factor L of a symmetric matrix L L'.
#[derive(Clone)]
pub struct Cholesky(Mat<f64>);

impl Cholesky {
    /// Reads the lower triangle. If rounding has left the matrix indefinite, its diagonal is raised
    /// by the least power of ten that mends it.
    #[inline(never)]
    pub fn new(mut matrix: Mat<f64>) -> Self {
        let size = matrix.nrows();
        let largest = (0..size).fold(f64::MIN_POSITIVE, |most, i| most.max(matrix[(i, i)]));
        for power in -14..=4 {
            if size == 0 {
                return Self(matrix);
            }
            if let Ok(factor) = matrix.llt(Side::Lower) {
                return Self(factor.L().to_owned());
            }
            (0..size).for_each(|i| matrix[(i, i)] += largest * 10f64.powi(power));
        }
        panic!("a Gram matrix is not finite")
    }

    /// The part of a column's sum of squares that the earlier columns do not explain.
    pub fn pivot(&self, column: usize) -> f64 {
        self.0[(column, column)].powi(2)
    }

    /// L⁻¹.
    #[inline(never)]
    pub fn inverse(&self) -> Mat<f64> {
        let mut inverse = Mat::zeros(self.0.nrows(), self.0.ncols());
        invert_lower_triangular(inverse.as_mut(), self.0.as_ref(), Par::Seq);
        inverse
    }

    /// Replaces `columns` by L⁻¹ `columns`.
    #[inline(never)]
    pub fn forward(&self, columns: MatMut<f64>) {
        solve_lower_triangular_in_place(self.0.as_ref(), columns, Par::Seq);
    }

    /// Replaces `columns` by L'⁻¹ `columns`.
    #[inline(never)]
    pub fn backward(&self, columns: MatMut<f64>) {
        solve_upper_triangular_in_place(self.0.transpose(), columns, Par::Seq);
    }

    #[inline(never)]
    pub fn solve(&self, mut columns: Mat<f64>) -> Mat<f64> {
        self.forward(columns.as_mut());
        self.backward(columns.as_mut());
        columns
    }
}

/// The eigenvalues of a symmetric matrix in increasing order, each with its vector.
#[inline(never)]
pub fn eigenpairs(matrix: MatRef<f64>) -> Vec<(f64, Vec<f64>)> {
    let Ok(eigen) = matrix.self_adjoint_eigen(Side::Lower) else {
        return Vec::new();
    };
    let pair = |i| (eigen.S()[i], eigen.U().col(i).iter().copied().collect());
    (0..matrix.nrows()).map(pair).collect()
}

/// The sum of the squares of all entries.
#[inline(never)]
pub fn squared_norm(matrix: MatRef<f64>) -> f64 {
    matrix.squared_norm_l2()
}

/// Replaces each run of `len` numbers by its discrete Fourier transform.
#[inline(never)]
pub fn fourier(series: &mut [Complex32], len: usize) {
    FftPlannerScalar::new()
        .plan_fft_forward(len)
        .process(series);
}
