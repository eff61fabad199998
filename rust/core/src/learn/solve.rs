//! Fits the dense terms and the absorbed cells together.
//!
//! The dense terms are eliminated, and the cells' means are found by conjugate gradients. The terms' sums
//! over each cell are at hand, so no iteration evaluates a term.

use std::sync::Arc;

use super::basis::Basis;
use super::dictionary::Dictionary;
use super::grid::{Cells, Grid, cell_sums, zeros};
use super::model::Model;
use super::ridge::Ridge;
use super::{Quad, each_target, squares};
use crate::inference::Sampling;
use crate::numeric::dense::Mat;

const MAX_ITERATIONS: usize = 60;
/// What is left to gain, in units of the standard deviation of a sum of squared residuals.
const TOLERANCE: f64 = 0.01;
/// A sum of squares that falls below this share of itself has lost its digits.
const CANCELLED: f64 = 1e-12;

/// Replaces `targets` by their residuals on the terms of `ridge` and the dictionary's grids.
pub fn residualise(
    dictionary: &Dictionary,
    ridge: &Ridge,
    targets: &mut [Vec<f64>],
    sampling: &Sampling,
) -> Model {
    let basis = Basis::new(&dictionary.axes, targets[0].len(), &ridge.terms);
    let step = |targets: &mut [Vec<f64>]| {
        let (model, is_exact) = solve(
            dictionary,
            ridge,
            basis.products(targets, sampling.weights()),
            &Totals::new(dictionary, targets, sampling),
            &[],
            sampling,
        );
        model.add_to(targets, -1.0);
        (model, is_exact)
    };
    let (model, is_exact) = step(targets);
    // Only a second step can tell a fit that is exact from one that nearly is.
    if is_exact {
        step(targets).0.plus_base(&model)
    } else {
        model
    }
}

/// All that a solution needs of the targets, beside their products with the dense terms.
#[derive(Default)]
pub struct Totals {
    /// Their sums over the cells of the absorbed grids.
    cells: Cells,
    squares: Quad,
}

impl Totals {
    pub fn new(dictionary: &Dictionary, targets: &[Vec<f64>], sampling: &Sampling) -> Self {
        let grids = Vec::from_iter(dictionary.gram.absorbed.grids());
        if grids.is_empty() {
            return Self::default();
        }
        Self {
            cells: cell_sums(&grids, targets, sampling),
            squares: squares(targets, sampling.weights()),
        }
    }

    pub fn is_current(&self, dictionary: &Dictionary) -> bool {
        dictionary.gram.absorbed.matches(&self.cells)
    }
}

/// The fit of the targets whose `products` with the terms of `ridge` these are, from the means in `start`.
/// Also whether the iterations stopped for want of digits.
pub fn solve(
    dictionary: &Dictionary,
    ridge: &Ridge,
    products: Mat<f64>,
    totals: &Totals,
    start: &[(Arc<Grid>, Vec<Quad>)],
    sampling: &Sampling,
) -> (Model, bool) {
    let (gram, targets) = (&dictionary.gram, products.ncols());
    let mut cells = zeros(gram.absorbed.grids());
    for (grid, means) in &mut cells {
        if let Some((_, known)) = start.iter().find(|(known, _)| Arc::ptr_eq(known, grid)) {
            means.clone_from(known);
        }
    }
    let dense = |products: Mat<f64>| ridge.backward(ridge.forward(products));
    let overlap = |cells: &Cells| {
        gram.absorbed
            .products_with(cells, &ridge.positions, targets)
    };
    let mut is_exact = false;
    if !cells.is_empty() {
        // What some means add to the sums over the cells, once the dense terms have made up for them.
        let operator = |cells: &Cells| {
            let mut sums = gram.absorbed.cross_sums(cells, targets, sampling);
            for ((grid, sums), (_, means)) in sums.iter_mut().zip(cells) {
                // Taking only a share of each mean is a penalty on it.
                for ((sum, mean), size) in sums.iter_mut().zip(means).zip(&grid.sizes) {
                    *sum = each_target(|at| sum[at] + size * mean[at] / grid.share);
                }
            }
            gram.absorbed
                .subtract_fit(&mut sums, &ridge.positions, &dense(overlap(cells)));
            sums
        };
        let coordinates = ridge.forward(products.clone());
        let total = totals.squares;
        let explained = squares(
            &Vec::from_iter((0..targets).map(|at| coordinates.col_as_slice(at).to_vec())),
            None,
        );
        let mut sums = totals.cells.clone();
        gram.absorbed
            .subtract_fit(&mut sums, &ridge.positions, &ridge.backward(coordinates));
        let mut gradient = sums.clone();
        if !start.is_empty() {
            add(&mut gradient, [-1.0; 4], &operator(&cells));
        }
        let gained = [dot(&cells, &sums), dot(&cells, &gradient)];
        let mut left = each_target(|at| total[at] - explained[at] - gained[0][at] - gained[1][at]);
        let mut previous: Option<(Cells, Quad)> = None;
        for _ in 0..MAX_ITERATIONS {
            let mut direction = gradient.clone();
            for (grid, sums) in &mut direction {
                for (sum, &size) in sums.iter_mut().zip(&grid.sizes) {
                    *sum = sum.map(|sum| {
                        if size > 0.0 {
                            sum * grid.share / size
                        } else {
                            0.0
                        }
                    });
                }
            }
            let (gain, rows) = (dot(&direction, &gradient), cells[0].0.codes.len() as f64);
            let has_converged = |at: usize| {
                gain[at] <= TOLERANCE * left[at].max(CANCELLED * total[at]) / rows.sqrt()
            };
            if previous.is_some() && (0..4).all(has_converged) {
                break;
            }
            if let Some((last, last_gain)) = &previous {
                add(&mut direction, ratio(gain, *last_gain), last);
            }
            let change = operator(&direction);
            let step = ratio(gain, dot(&direction, &change));
            add(&mut cells, step, &direction);
            add(&mut gradient, step.map(|step| -step), &change);
            left = each_target(|at| left[at] - step[at] * gain[at]);
            previous = Some((direction, gain));
        }
        is_exact = (0..4).any(|at| left[at] < 1e3 * CANCELLED * total[at]);
    }
    let coefficients = dense(if cells.is_empty() {
        products
    } else {
        products - overlap(&cells)
    });
    (
        Model {
            axes: dictionary.axes.clone(),
            terms: ridge.terms.clone(),
            coefficients,
            cells,
        },
        is_exact,
    )
}

fn dot(a: &Cells, b: &Cells) -> Quad {
    let pairs = a.iter().zip(b).flat_map(|(a, b)| a.1.iter().zip(&b.1));
    pairs.fold([0.0; 4], |sums, (a, b)| {
        each_target(|at| sums[at] + a[at] * b[at])
    })
}

fn add(cells: &mut Cells, factors: Quad, other: &Cells) {
    for ((_, means), (_, others)) in cells.iter_mut().zip(other) {
        for (mean, other) in means.iter_mut().zip(others) {
            *mean = each_target(|at| mean[at] + factors[at] * other[at]);
        }
    }
}

fn ratio(above: Quad, below: Quad) -> Quad {
    each_target(|at| {
        if below[at] > 1e-12 * above[at] && below[at] > 0.0 {
            above[at] / below[at]
        } else {
            0.0
        }
    })
}
