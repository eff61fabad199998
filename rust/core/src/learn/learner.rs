//! Fits targets on a design, and says what each fit took and what it may have missed.

use std::f64::consts::{E, TAU};
use std::sync::Arc;

use super::axis::{Axis, Source};
use super::design::{Design, exact_terms};
use super::families::{Families, Stock};
use super::model::Model;
use super::ridge::Ridge;
use super::search::{GivesUp, Search, Task};
use super::solve::residualise;
use super::{Targets, squares};
use crate::tuning;

pub struct Fit {
    pub residuals: Targets,
    /// The coefficients, and `predict`.
    pub model: Model,
    /// The first target's sum of squares that the base terms left, if the search went on from there.
    pub base_square: f64,
    /// The trace of the smoother.
    pub degrees_of_freedom: f64,
    /// The part of it that goes to terms of which a rough function needs ever more, and how much of
    /// that involves each of the design's axes.
    pub roughness: f64,
    pub column_roughness: Vec<f64>,
    /// The fitted values that those terms give, roughly; empty if there are none.
    pub detail: Targets,
    /// The expected sum over the rows of the squared bias, in units of the noise variance.
    pub leftover: f64,
}

/// Each fit starts from the terms and penalties of the one before, so a second fit removes at least
/// what the first did.
pub struct Learner<'a> {
    pub(super) design: &'a Design,
    pub(super) stock: Stock,
    pub(super) ridge: Ridge,
    pub(super) families: Families,
    pub(super) is_first_fit: bool,
}

impl<'a> Learner<'a> {
    pub fn new(design: &'a Design) -> Self {
        Self {
            design,
            stock: Stock::new(design),
            ridge: Ridge::new(&design.dictionary.gram, &[]),
            families: Families::default(),
            is_first_fit: true,
        }
    }

    pub fn fit(&mut self, targets: Targets) -> Fit {
        self.fit_unless(targets, &|_, _| false)
    }

    /// The same, unless the caller sees on the way that other targets would do better.
    pub fn fit_unless(&mut self, targets: Targets, gives_up: GivesUp) -> Fit {
        if !self.can_search() {
            return self.refit(targets);
        }
        // The search works on what the base terms leave, for precision.
        let mut rest = targets.clone();
        let base = self.design.base_fit(&mut rest);
        self.search(Task {
            given: &targets,
            base: &base,
            targets: &rest,
            are_features: false,
            gives_up,
        })
        .unwrap_or_else(|| self.refit(targets))
    }

    /// The same for features of an earlier fit's residuals, which have no trend left to take out.
    pub fn fit_features(&mut self, targets: Targets) -> Fit {
        let design = self.design;
        let base = Model::zero(
            &design.dictionary.axes,
            &design.dictionary.gram.base.terms,
            targets.len(),
        );
        let found = self.can_search().then(|| {
            self.search(Task {
                given: &targets,
                base: &base,
                targets: &targets,
                are_features: true,
                gives_up: &|_, _| false,
            })
        });
        found.flatten().unwrap_or_else(|| self.refit(targets))
    }

    fn can_search(&self) -> bool {
        !self.design.is_matched_by(&self.stock.dictionary.gram)
            && self.design.base_freedom() + 2.0 < self.design.rows as f64
    }

    /// `None` if it ends by matching the rows exactly, so that the cells' means are the whole fit.
    fn search(&mut self, task: Task) -> Option<Fit> {
        let found = Search::run(self, task);
        if let Some(sites) = self.design.exact_grid(&self.stock.dictionary.gram) {
            self.stock.dictionary = exact_terms(self.design.axes(), sites, &self.design.sampling);
            self.ridge = Ridge::new(&self.stock.dictionary.gram, &[]);
            return None;
        }
        let fit = self.describe(found.residuals, found.model.plus_base(task.base));
        let leftover = fit.leftover + self.stock.dictionary.missed + self.families.leftover();
        Some(Fit {
            base_square: squares(&task.targets[..1], None)[0],
            detail: found.detail,
            leftover,
            ..fit
        })
    }

    fn refit(&mut self, mut targets: Targets) -> Fit {
        let model = self.residualise(&mut targets);
        self.describe(targets, model)
    }

    fn describe(&mut self, residuals: Targets, model: Model) -> Fit {
        self.is_first_fit = false;
        let (roughness, column_roughness) = self.roughness();
        Fit {
            residuals,
            model,
            base_square: 0.0,
            degrees_of_freedom: self.ridge.freedom().iter().sum::<f64>()
                + self.stock.dictionary.gram.unpenalised_freedom(),
            roughness,
            column_roughness,
            detail: Vec::new(),
            // A fit that needed some blocks may have needed one more, just too faint to pay.
            leftover: (roughness / 2.0).min(tuning::NEXT_BLOCK),
        }
    }

    /// Fits other targets with the latest fit's terms and penalties, and replaces them by their residuals.
    pub fn residualise(&self, targets: &mut [Vec<f64>]) -> Model {
        residualise(
            &self.stock.dictionary,
            &self.ridge,
            targets,
            &self.design.sampling,
        )
    }

    /// The Gaussian marginal likelihood of one target of the latest `fit`, under its penalties.
    pub fn log_likelihood(&self, fit: &Fit, target: usize) -> f64 {
        let (rows, coefficients) = (
            self.design.rows as f64,
            fit.model.coefficients.col_as_slice(target),
        );
        let penalty: f64 = coefficients
            .iter()
            .zip(self.penalties())
            .map(|(c, penalty)| c * c * penalty)
            .sum();
        let variance =
            (squares(&fit.residuals, self.design.sampling.weights())[target] + penalty) / rows;
        -0.5 * (rows * (TAU * E * variance).ln() + self.ridge.penalised.log_determinant())
    }

    /// Tells later fits that the target of `fit`, whose fitted values these are, was rounded to
    /// multiples of `step`. Its noise then repeats with the fitted value's place between two of them.
    pub fn allow_for_rounding(&mut self, fit: &Fit, fitted: Vec<f64>, step: f64) -> Option<usize> {
        let sampling = self.can_search().then_some(&self.design.sampling)?;
        let index =
            Axis::with_values(Source::Index(Arc::new(fit.model.clone())), fitted, sampling)?;
        let period = index
            .scale
            .as_ref()
            .map(|scale| scale.raw(step) - scale.raw(0.0))?;
        let phase = Axis::derive(Source::Phase(Arc::new(index), period.recip()), sampling)?;
        Some(self.stock.dictionary.add_axis(Arc::new(phase), 1))
    }

    /// The penalty on each dense term of the latest fit.
    pub fn penalties(&self) -> Vec<f64> {
        self.ridge.penalties()
    }

    /// The first fit's fitted values as an axis, unless they add nothing to the columns.
    pub fn link(&self) -> Option<&Arc<Axis>> {
        self.families.link()
    }
}
