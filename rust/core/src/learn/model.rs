//! A fitted function of z: dense terms and absorbed cells, with their coefficients.

use std::sync::Arc;

use super::axis::{Axes, Axis, Function, Source};
use super::basis::Basis;
use super::grid::{Cells, add_cells};
use super::terms::Term;
use super::{Quad, Targets};
use crate::numeric::dense::Mat;
use crate::numeric::linalg::{add_scaled, dot};

#[derive(Clone)]
pub struct Model {
    pub(super) axes: Axes,
    pub(super) terms: Vec<Term>,
    /// A row for each term, and a column for each target.
    pub coefficients: Mat<f64>,
    pub(super) cells: Cells,
}

impl Model {
    /// A weighted sum of terms.
    pub(super) fn index(axes: &[Arc<Axis>], terms: Vec<Term>, weights: &[f64]) -> Self {
        let coefficients = Mat::from_fn(weights.len(), 1, |term, _| weights[term]);
        Self {
            axes: Arc::new(axes.to_vec()),
            terms,
            coefficients,
            cells: Vec::new(),
        }
    }

    /// The model 0 of so many `targets`, on these terms.
    pub(super) fn zero(axes: &Axes, terms: &[Term], targets: usize) -> Self {
        Self {
            axes: axes.clone(),
            terms: terms.to_vec(),
            coefficients: Mat::zeros(terms.len(), targets),
            cells: Vec::new(),
        }
    }

    /// Each dense term's factors: the position of a column of z, unless the axis is derived, and a function.
    pub fn factors(&self) -> impl Iterator<Item = impl Iterator<Item = (Option<usize>, Function)>> {
        let column = |at: usize| match self.axes[at].source {
            Source::Column(position) => Some(position),
            _ => None,
        };
        self.terms.iter().map(move |term| {
            term.iter()
                .map(move |&(at, function)| (column(at), function))
        })
    }

    /// The targets' fitted values at other rows. `z` has the design's columns, in the order given
    /// to it: numbers as they are, and categories by their codes in the training column.
    pub fn predict(&self, z: &[Vec<f64>]) -> Targets {
        self.evaluate(&|axis| Arc::new(axis.on_rows(z)))
    }

    /// The fitted values on the rows for which `on_rows` gives each axis. With no axis there is one row.
    pub(super) fn evaluate(&self, on_rows: &dyn Fn(&Arc<Axis>) -> Arc<Axis>) -> Targets {
        let mut moved = Self {
            axes: Arc::new(self.axes.iter().map(on_rows).collect()),
            ..self.clone()
        };
        for (grid, _) in &mut moved.cells {
            *grid = Arc::new(grid.on_rows(&self.axes, &moved.axes));
        }
        let rows = moved.axes.first().map_or(1, |axis| axis.levels().len());
        let mut fitted = vec![vec![0.0; rows]; self.coefficients.ncols()];
        moved.add_to(&mut fitted, 1.0);
        fitted
    }

    /// Adds `factor` times the fitted values to `targets`.
    pub(super) fn add_to(&self, targets: &mut [Vec<f64>], factor: f64) {
        Basis::new(&self.axes, targets[0].len(), &self.terms).add_to(
            targets,
            factor,
            self.coefficients.as_ref(),
        );
        add_cells(&self.cells, factor, targets);
    }

    /// The sum of this model and the base fit whose residuals it describes.
    pub(super) fn plus_base(mut self, base: &Self) -> Self {
        let mut shared = self.coefficients.subrows_mut(0, base.terms.len());
        shared += &base.coefficients;
        self.cells.extend(base.cells.iter().cloned());
        self
    }

    /// The model of a weighted sum of the targets.
    pub(super) fn combined(mut self, weights: Quad) -> Self {
        let mut sum = Mat::zeros(self.terms.len(), 1);
        for (target, &weight) in weights.iter().enumerate().take(self.coefficients.ncols()) {
            add_scaled(
                sum.col_as_slice_mut(0),
                weight,
                self.coefficients.col_as_slice(target),
            );
        }
        for mean in self.cells.iter_mut().flat_map(|(_, means)| means) {
            *mean = [dot(mean, &weights), 0.0, 0.0, 0.0];
        }
        Self {
            coefficients: sum,
            ..self
        }
    }
}
