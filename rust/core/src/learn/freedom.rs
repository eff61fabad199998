//! Where a fit's degrees of freedom went: to which rows, which groups and which columns.

use std::sync::Arc;

use super::axis::{Axis, Function, Source};
use super::basis::Basis;
use super::dictionary::Dictionary;
use super::learner::Learner;
use super::terms::Term;
use crate::numeric::dense::squared_norm;
use crate::numeric::parallel;
use crate::table::Strata;
use crate::tuning;

impl Learner<'_> {
    /// The degrees of freedom in terms of which a rough function needs ever more: in all, and those that
    /// involve each column.
    pub(super) fn roughness(&self) -> (f64, Vec<f64>) {
        let mut total = 0.0;
        let (Dictionary { axes, gram, .. }, columns) =
            (&self.stock.dictionary, self.design.columns);
        let mut freedom = vec![0.0; axes.len()];
        for (&term, spent) in self.ridge.penalised.active.iter().zip(self.ridge.freedom()) {
            let spent = spent * roughness(axes, &gram.terms[term]);
            total += spent;
            gram.terms[term]
                .iter()
                .for_each(|factor| freedom[factor.0] += spent);
        }
        for grid in gram
            .absorbed
            .grids()
            .filter(|grid| !grid.cut.halved.is_empty())
        {
            (0..axes.len())
                .filter(|&at| grid.cut.axes().any(|axis| axis == at))
                .for_each(|at| freedom[at] += grid.freedom());
        }
        // A derived axis comes after those that it rests on.
        for at in (columns..axes.len()).rev() {
            let spent = freedom[at];
            match &axes[at].source {
                Source::Step(on, _) | Source::Phase(on, _) => {
                    axes.iter()
                        .position(|axis| Arc::ptr_eq(axis, on))
                        .inspect(|&parent| freedom[parent] += spent);
                }
                _ => freedom[..columns]
                    .iter_mut()
                    .for_each(|freedom| *freedom += spent / columns as f64),
            }
        }
        freedom.truncate(columns);
        (total, freedom)
    }

    /// Each row's weight in its own fitted value, under the latest fit. Absorbed grids are taken to be
    /// orthogonal to all else, which overstates it.
    pub fn leverages(&self) -> Vec<f64> {
        let (sampling, mut leverages) = (&self.design.sampling, vec![0.0; self.design.rows]);
        let basis = Basis::new(
            &self.stock.dictionary.axes,
            self.design.rows,
            &self.ridge.terms,
        );
        parallel::chunks_mut(&mut leverages, 4096, |start, chunk| {
            basis.for_tiles(start..start + chunk.len(), |rows, values| {
                let coordinates = self.ridge.forward(values.as_ref().transpose().to_owned());
                for (column, row) in rows.enumerate() {
                    let own = coordinates.col_as_slice(column);
                    chunk[row - start] =
                        sampling.weight(row) * crate::numeric::linalg::dot(own, own);
                }
            });
        });
        self.add_absorbed(leverages)
    }

    /// The same with the dense terms' part at its mean, which needs no pass over them.
    pub fn rough_leverages(&self) -> Vec<f64> {
        let mean = self.dense_freedom() / self.design.rows as f64;
        self.add_absorbed(match self.design.sampling.weights() {
            Some(weights) => weights.iter().map(|weight| weight * mean).collect(),
            None => vec![mean; self.design.rows],
        })
    }

    pub fn dense_freedom(&self) -> f64 {
        self.stock.dictionary.gram.base.rank as f64 + self.ridge.freedom().iter().sum::<f64>()
    }

    fn add_absorbed(&self, mut leverages: Vec<f64>) -> Vec<f64> {
        for grid in self.stock.dictionary.gram.absorbed.grids() {
            grid.add_leverages(&mut leverages, &self.design.sampling);
        }
        leverages
    }

    /// The share of a shift in a whole group that the dense terms would fit.
    pub fn group_leverages(&self, groups: &Strata) -> Vec<f64> {
        let (sampling, rows) = (&self.design.sampling, self.design.rows);
        let basis = Basis::new(&self.stock.dictionary.axes, rows, &self.ridge.terms);
        let coordinates = self
            .ridge
            .forward(basis.group_sums(groups, sampling.weights()));
        let sizes = groups.sizes(sampling.weights());
        let total: f64 = sizes.iter().sum();
        (0..groups.len())
            .map(|group| {
                (squared_norm(coordinates.get(.., group..group + 1)) / sizes[group])
                    .max(sizes[group] / total)
            })
            .collect()
    }
}

/// How much a degree of freedom spent on this term says that the target is rough. Any smooth curve
/// takes a few, whereas a step shows that there are edges.
fn roughness(axes: &[Arc<Axis>], term: &Term) -> f64 {
    let numbers = term.iter().filter(|factor| axes[factor.0].curves()).count();
    let is_fast = term
        .iter()
        .any(|factor| matches!(factor.1, Function::Cosine(6..)));
    if term.iter().any(|factor| axes[factor.0].is_step()) {
        2.0
    } else if is_fast || numbers > 1 || axes[term[0].0].is_index() {
        1.0
    } else {
        tuning::SMOOTH_ROUGHNESS
    }
}
