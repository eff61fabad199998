//! The search: fit, look at what is left, offer more terms, and stop when none is wanted.

use std::sync::Arc;

use super::basis::Basis;
use super::criterion::{Noise, estimate};
use super::dictionary::{Dictionary, persistence};
use super::families::Look;
use super::grid::{add_cells, zeros};
use super::learner::Learner;
use super::model::Model;
use super::noise::DesignEffect;
use super::ridge::{Moments, Ridge};
use super::scan::Scan;
use super::solve::{Totals, solve};
use super::{Quad, Targets, squares};
use crate::numeric::dense::Mat;
use crate::numeric::linalg::dot;
use crate::tuning;

/// Of a learner's first fit, and of each later one.
const MAX_ROUNDS: [usize; 2] = [20, 4];
/// Blocks follow each other this many times between two looks at the residuals.
const EXTENSIONS: usize = 3;
/// With this share of the sum of squares left, the residuals hold only the error of the solution.
const EXACT: f64 = 1e-13;

/// What a search is to fit.
#[derive(Clone, Copy)]
pub struct Task<'s> {
    pub given: &'s [Vec<f64>],
    /// The fit of the base terms, and what it leaves of the targets that were given.
    pub base: &'s Model,
    pub targets: &'s [Vec<f64>],
    /// Whether they are features of an earlier fit's residuals. Then `base` is 0.
    pub are_features: bool,
    pub gives_up: GivesUp<'s>,
}

/// Is shown the fit and its residuals whenever its terms have grown by half, and may end the search.
pub type GivesUp<'s> = &'s dyn Fn(&Learner, &[Vec<f64>]) -> bool;

pub struct Found {
    pub model: Model,
    pub residuals: Targets,
    pub detail: Targets,
}

pub struct Search<'s, 'a> {
    learner: &'s mut Learner<'a>,
    targets: &'s [Vec<f64>],
    /// Their products with the base terms and then the others.
    products: Mat<f64>,
    totals: Totals,
    /// Their sums of squares, less the model's absorbed part.
    unabsorbed: Quad,
    model: Model,
    /// Empty while the model is 0.
    residuals: Targets,
    /// The variances of which `model` is the solution.
    solved: Vec<f64>,
    /// Whether it is out of date for any other reason.
    is_unsolved: bool,
    /// Whether its dense terms are yet to be taken off the residuals.
    is_half_done: bool,
    noise: Noise,
}

impl<'s, 'a> Search<'s, 'a> {
    pub fn run(learner: &'s mut Learner<'a>, task: Task<'s>) -> Found {
        let Task {
            given,
            base,
            targets,
            are_features,
            gives_up,
        } = task;
        let (design, is_first_fit) = (learner.design, learner.is_first_fit);
        learner.families.restart(is_first_fit);
        let mut search = Self::new(learner, task);
        let rounds = MAX_ROUNDS[usize::from(!is_first_fit)];
        let (mut scan, mut scanned, mut early) = (None, [0.0; 4], None);
        let (start, mut shown) = (search.unabsorbed, 0);
        for round in 0..=rounds {
            let is_growing = search.grow();
            search.solve();
            let left = squares(search.residuals(), design.sampling.weights());
            if round == rounds || (0..4).all(|at| left[at] <= EXACT * start[at]) {
                break;
            }
            let terms = search.learner.ridge.penalised.active.len();
            if 2 * terms > 3 * shown {
                shown = terms;
                if gives_up(search.learner, search.residuals()) {
                    break;
                }
            }
            // The residuals get a new look once they have changed by more than a few rows' worth.
            let slight = 6.0 / search.noise.freedom + 0.1 / search.noise.freedom.sqrt();
            if search.learner.stock.take_change()
                || (0..4).any(|at| (left[at] - scanned[at]).abs() > slight * left[at])
            {
                search.learner.families.forget();
                (scan, scanned) = (None, left);
            }
            let scan = scan.get_or_insert_with(|| search.scan(left));
            let Learner {
                stock,
                families,
                ridge,
                ..
            } = &mut *search.learner;
            let look = Look {
                design,
                scan,
                freedom: &[&vec![1.0; base.terms.len()][..], ridge.freedom()].concat(),
                model: &search.model,
                base,
                given,
                are_features,
                targets,
                residuals: if search.residuals.is_empty() {
                    targets
                } else {
                    &search.residuals
                },
            };
            // A search that goes on tries matching rows exactly, and its last rounds go to cells.
            let offered = round >= (rounds / 4).min(2) && families.offer_sites(stock, &look)
                || round + 3 >= rounds && families.offer_cells(stock, &look)
                || families.offer(stock, &look, is_growing);
            if !offered || design.is_matched_by(&stock.dictionary.gram) {
                break;
            }
            if round == 0 && is_first_fit {
                early = Some(look.residuals.to_vec());
            }
        }
        search.learner.stock.dictionary.settle();
        let detail = if is_first_fit {
            search.detail(early)
        } else {
            Vec::new()
        };
        let residuals = if search.residuals.is_empty() {
            targets.to_vec()
        } else {
            search.residuals
        };
        Found {
            model: search.model,
            residuals,
            detail,
        }
    }

    fn new(
        learner: &'s mut Learner<'a>,
        Task {
            base,
            targets,
            are_features,
            ..
        }: Task<'s>,
    ) -> Self {
        let (design, dictionary) = (learner.design, &mut learner.stock.dictionary);
        dictionary.missed = 0.0;
        dictionary
            .gram
            .refresh(&dictionary.axes, design.rows, &design.sampling);
        let (gram, weights) = (&dictionary.gram, design.sampling.weights());
        let basis = Basis::new(
            &dictionary.axes,
            design.rows,
            gram.base.terms.iter().chain(&gram.terms),
        );
        let mut model = Model::zero(&dictionary.axes, &base.terms, targets.len());
        if !are_features {
            let solved = gram
                .absorbed
                .grids()
                .filter(|grid| base.cells.iter().any(|(known, _)| Arc::ptr_eq(known, grid)));
            model.cells = zeros(solved);
        }
        let mut search = Self {
            products: basis.products(targets, weights),
            totals: Totals::default(),
            unabsorbed: squares(targets, weights),
            model,
            learner,
            targets,
            residuals: Vec::new(),
            solved: Vec::new(),
            is_unsolved: are_features,
            is_half_done: false,
            noise: Noise {
                freedom: 1.0,
                effect: DesignEffect::NONE,
            },
        };
        search.noise.effect = search.design_effect(&[]);
        search
    }

    fn residuals(&self) -> &[Vec<f64>] {
        if self.residuals.is_empty() {
            self.targets
        } else {
            &self.residuals
        }
    }

    /// The fitted values, with those of the first round, which fits slow curves, counted in part.
    fn detail(&self, early: Option<Targets>) -> Targets {
        let mut detail = early
            .filter(|_| !self.residuals.is_empty())
            .unwrap_or_else(|| self.residuals.clone());
        for ((detail, given), last) in detail.iter_mut().zip(self.targets).zip(&self.residuals) {
            for (early, (given, last)) in detail.iter_mut().zip(given.iter().zip(last)) {
                *early += tuning::SMOOTH_ROUGHNESS * (given - *early) - last;
            }
        }
        detail
    }

    /// `left` holds the residuals' sums of squares.
    fn scan(&mut self, left: Quad) -> Scan {
        let spent = self.learner.ridge.freedom();
        let freedom = (self.noise.freedom - spent.iter().sum::<f64>()).max(1.0);
        self.noise.effect = self.design_effect(spent);
        Scan::new(
            self.residuals(),
            left,
            freedom,
            self.noise.effect,
            &self.learner.design.sampling,
        )
    }

    /// `penalised` holds the degrees of freedom of the model's last terms.
    fn design_effect(&self, penalised: &[f64]) -> DesignEffect {
        let (design, axes) = (self.learner.design, &self.learner.stock.dictionary.axes);
        let between = design.sampling.coarse_groups().map_or(0.0, |groups| {
            let size = design.rows as f64 / groups.len() as f64;
            let shares = self
                .model
                .terms
                .iter()
                .rev()
                .map(|term| persistence(axes, term.iter().map(|factor| factor.0)) / size);
            let freedom = penalised.iter().rev().chain(std::iter::repeat(&1.0));
            shares
                .zip(freedom)
                .map(|(share, freedom)| share.min(1.0) * freedom)
                .sum()
        });
        DesignEffect::new(
            self.residuals(),
            &design.sampling,
            self.noise.effect,
            between,
        )
    }

    /// Estimates the variances, and offers the blocks that follow those in use. Returns whether more
    /// may follow.
    fn grow(&mut self) -> bool {
        let (design, gram) = (self.learner.design, &self.learner.stock.dictionary.gram);
        self.noise.freedom = (design.rows as f64 - gram.unpenalised_freedom()).max(1.0);
        let known = gram.terms.len();
        for extension in 0.. {
            self.measure();
            if !self
                .learner
                .stock
                .dictionary
                .gram
                .absorbed
                .matches(&self.model.cells)
            {
                self.solve_coefficients();
            }
            // Exact variances are wasted on blocks that are about to get neighbours.
            let (moments, dictionary) = (self.moments(), &mut self.learner.stock.dictionary);
            let is_settled = estimate(dictionary, &moments, self.noise, 4);
            let may_extend = extension < EXTENSIONS && dictionary.gram.terms.len() < known + 100;
            if may_extend && dictionary.extend() {
                continue;
            }
            if !is_settled {
                estimate(dictionary, &moments, self.noise, 10);
            }
            return (!may_extend || !is_settled) && dictionary.has_successors();
        }
        unreachable!("the last extension returns")
    }

    /// Takes the products with terms that are new, or whose values have changed.
    fn measure(&mut self) {
        let (design, Dictionary { axes, gram, .. }) =
            (self.learner.design, &mut self.learner.stock.dictionary);
        let (terms, base) = (
            gram.refresh(axes, design.rows, &design.sampling),
            gram.base.terms.len(),
        );
        if terms.is_empty() {
            return;
        }
        let basis = Basis::new(
            axes,
            design.rows,
            terms.iter().map(|&term| &gram.terms[term]),
        );
        let found = basis.products(self.targets, design.sampling.weights());
        self.products
            .resize_with(base + gram.terms.len(), found.ncols(), |_, _| 0.0);
        for (row, &term) in terms.iter().enumerate() {
            self.products.row_mut(base + term).copy_from(found.row(row));
            self.is_unsolved |= self
                .solved
                .get(term)
                .is_some_and(|&variance| variance > 0.0);
        }
    }

    /// Of the targets less the model's absorbed part.
    fn moments(&self) -> Moments {
        let (gram, mut products) = (&self.learner.stock.dictionary.gram, self.products.clone());
        if !self.model.cells.is_empty() {
            products -= gram.absorbed.products_with(
                &self.model.cells,
                &Vec::from_iter(0..products.nrows()),
                self.targets.len(),
            );
        }
        gram.base.reduce(products.as_mut(), gram.cross.as_ref());
        let base = gram.base.terms.len();
        let explained = |at: usize| {
            dot(
                &products.col_as_slice(at)[..base],
                products.col_as_slice(at),
            )
        };
        Moments {
            squares: (0..self.targets.len())
                .map(|at| self.unabsorbed[at] - explained(at))
                .collect(),
            reduced: products.get(base.., ..).to_owned(),
        }
    }

    /// Brings the model up to date, and leaves the targets less its absorbed part in `residuals`.
    fn solve_coefficients(&mut self) {
        let (dictionary, sampling) = (
            &self.learner.stock.dictionary,
            &self.learner.design.sampling,
        );
        if !self.totals.is_current(dictionary) {
            self.totals = Totals::new(dictionary, self.targets, sampling);
        }
        self.solved = dictionary.undersmoothed();
        let ridge = Ridge::new(&dictionary.gram, &self.solved);
        self.model = solve(
            dictionary,
            &ridge,
            ridge.select(&self.products),
            &self.totals,
            &self.model.cells,
            sampling,
        )
        .0;
        self.targets.clone_into(&mut self.residuals);
        if !self.model.cells.is_empty() {
            add_cells(&self.model.cells, -1.0, &mut self.residuals);
            self.unabsorbed = squares(&self.residuals, sampling.weights());
        }
        (self.learner.ridge, self.is_unsolved, self.is_half_done) = (ridge, false, true);
    }

    /// Brings the model and the residuals up to date.
    fn solve(&mut self) {
        let variances = self.learner.stock.dictionary.undersmoothed();
        self.solved.resize(variances.len(), 0.0);
        if self.is_unsolved || self.solved != variances {
            self.solve_coefficients();
        }
        if std::mem::take(&mut self.is_half_done) {
            let basis = Basis::new(
                &self.model.axes,
                self.learner.design.rows,
                &self.model.terms,
            );
            basis.add_to(&mut self.residuals, -1.0, self.model.coefficients.as_ref());
        }
    }
}
