//! Fits the dense terms and the absorbed cells together, by preconditioned conjugate gradients.

use super::basis::Basis;
use super::grid::fit_cells;
use super::model::Model;
use super::ridge::Ridge;
use super::{Quad, each_target, squares};
use crate::inference::Sampling;
use crate::numeric::dense::Mat;
use crate::numeric::linalg::{add_scaled, dot};

const MAX_ITERATIONS: usize = 60;
/// What is left to gain, in units of the standard deviation of a sum of squared residuals.
const TOLERANCE: f64 = 0.01;

/// Moves `model`, whose terms are those of `ridge`, to the joint optimum, and `residuals` with it.
/// Each part is solved exactly given the others, so a lone part needs one step.
pub fn converge(model: &mut Model, residuals: &mut [Vec<f64>], ridge: &Ridge, sampling: &Sampling) {
    let (rows, count, weights) = (residuals[0].len(), residuals.len(), sampling.weights());
    let (axes, terms) = (model.axes.clone(), model.terms.clone());
    let (basis, penalties) = (Basis::new(&axes, rows, &terms), ridge.penalties());
    let penalised = |of: &Mat<f64>| {
        Mat::from_fn(terms.len(), count, |term, target| {
            penalties[term] * of[(term, target)]
        })
    };
    let products = |a: &Mat<f64>, b: &Mat<f64>| {
        each_target(|at| {
            if at < count {
                dot(a.col_as_slice(at), b.col_as_slice(at))
            } else {
                0.0
            }
        })
    };
    let is_lone = usize::from(!terms.is_empty()) + model.cells.len() == 1;
    let (mut previous, mut change, mut least) = (None::<(Model, Quad)>, Vec::new(), [0.0; 4]);
    for _ in 0..MAX_ITERATIONS {
        let coordinates =
            ridge.forward(basis.products(residuals, weights) - penalised(&model.coefficients));
        let mut gain = products(&coordinates, &coordinates);
        let mut direction = Model {
            axes: axes.clone(),
            terms: terms.clone(),
            coefficients: ridge.backward(coordinates),
            cells: fit_cells(&model.cells, residuals, sampling),
        };
        if is_lone {
            direction.add_to(residuals, -1.0);
            return model.add([1.0; 4], &direction);
        }
        let cells = cell_squares(&direction, |share| share.recip());
        gain = each_target(|target| gain[target] + cells[target]);
        let left = squares(residuals, weights);
        match &previous {
            Some((last, last_gain)) => direction.add(ratio(gain, *last_gain), last),
            None => least = left.map(|left| 1e-24 * left),
        }
        if (0..count).all(|at| gain[at] <= least[at] + TOLERANCE * left[at] / (rows as f64).sqrt())
        {
            return;
        }
        change
            .iter_mut()
            .for_each(|target: &mut Vec<f64>| target.fill(0.0));
        change.resize_with(count, || vec![0.0; rows]);
        direction.add_to(&mut change, 1.0);
        let (fitted, penalty) = (
            squares(&change, weights),
            products(&direction.coefficients, &penalised(&direction.coefficients)),
        );
        let cells = cell_squares(&direction, |share| share.recip() - 1.0);
        let step = ratio(gain, each_target(|at| fitted[at] + penalty[at] + cells[at]));
        model.add(step, &direction);
        for ((residuals, change), step) in residuals.iter_mut().zip(&change).zip(step) {
            add_scaled(residuals, -step, change);
        }
        previous = Some((direction, gain));
    }
}

/// The sums of squares of the grids' fitted values, each times a `factor` of its share.
fn cell_squares(model: &Model, factor: impl Fn(f64) -> f64) -> Quad {
    let mut sums = [0.0; 4];
    for (grid, means) in &model.cells {
        let factor = factor(grid.share);
        for (mean, size) in means.iter().zip(&grid.sizes) {
            sums = each_target(|at| sums[at] + factor * size * mean[at] * mean[at]);
        }
    }
    sums
}

fn ratio(above: Quad, below: Quad) -> Quad {
    each_target(|at| {
        if below[at] > 0.0 {
            above[at] / below[at]
        } else {
            0.0
        }
    })
}
