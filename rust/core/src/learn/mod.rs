//! The one regression: penalised least squares on terms that grow until the residuals show nothing
//! more. docs/learner.md gives the formulas.
//!
//! A [`Design`] holds what follows from z alone. A [`Learner`] fits targets on it: the `families`
//! offer blocks of terms to its `dictionary`, and the `criterion` gives each block a prior variance.

mod absorbed;
mod axis;
mod basis;
mod criterion;
mod design;
mod dictionary;
mod families;
mod freedom;
mod gram;
mod grid;
mod learner;
mod model;
mod noise;
mod ridge;
mod scale;
mod scan;
mod scoring;
mod search;
mod solve;
mod terms;
#[cfg(test)]
mod trial;

pub use axis::{Axis, Function, Source, canonical_order, contrasts};
pub use design::Design;
pub use learner::{Fit, Learner};
pub use model::Model;
pub use scale::Scale;

use crate::numeric::linalg::weighted_dot;

/// Columns that are fitted together, on the same terms: at most [`MAX_TARGETS`].
pub type Targets = Vec<Vec<f64>>;
pub const MAX_TARGETS: usize = 4;

/// A number for each target, and 0 beyond them: what one vector instruction adds to a cell.
type Quad = [f64; MAX_TARGETS];

/// Unlike `array::from_fn`, this is sure to be inlined into vector code.
#[inline(always)]
fn each_target<T>(value: impl Fn(usize) -> T) -> [T; MAX_TARGETS] {
    [value(0), value(1), value(2), value(3)]
}

/// Each target's weighted sum of squares.
fn squares(targets: &[Vec<f64>], weights: Option<&[f64]>) -> Quad {
    each_target(|at| {
        targets
            .get(at)
            .map_or(0.0, |target| weighted_dot(target, target, weights))
    })
}

/// The targets in runs of `size` rows, each with its first row.
fn row_chunks(targets: &mut [Vec<f64>], size: usize) -> Vec<(usize, Vec<&mut [f64]>)> {
    let starts = (0..targets[0].len()).step_by(size);
    let mut chunks = Vec::from_iter(starts.map(|start| (start, Vec::new())));
    for target in targets {
        for (chunk, rows) in chunks.iter_mut().zip(target.chunks_mut(size)) {
            chunk.1.push(rows);
        }
    }
    chunks
}
