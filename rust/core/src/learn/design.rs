//! What follows from z alone, and so serves every target.

use std::sync::{Arc, OnceLock};

use super::axis::{Axis, Source, canonical_order};
use super::dictionary::{Dictionary, persistence};
use super::families::indexes::minor_components;
use super::gram::Gram;
use super::grid::{Cut, Grid};
use super::model::Model;
use super::ridge::Ridge;
use super::scan::MAX_CELLS;
use super::solve::residualise;
use super::terms::{POWERS, Term, block};
use crate::inference::Sampling;
use crate::numeric::parallel;
use crate::table::{SharedColumn, Strata};
use crate::tuning;

pub struct Design {
    pub rows: usize,
    pub sampling: Arc<Sampling>,
    /// The first axes are the columns of z, in their canonical order.
    pub(super) dictionary: Dictionary,
    pub(super) columns: usize,
    /// Rows that are near in all of z.
    pub(super) joint: Arc<Grid>,
    /// Rows that are equal in all of z, if a good many are.
    sites: OnceLock<Option<Arc<Grid>>>,
}

impl Design {
    /// No column of `z` may be constant.
    pub fn new(z: &[SharedColumn], rows: usize, sampling: &Arc<Sampling>) -> Self {
        let axis = |at: usize| Arc::new(Axis::new(Source::Column(at), z[at].clone(), sampling));
        let axes = parallel::each(canonical_order(z), axis);
        let matching =
            |set: &[usize]| Arc::new(Grid::new(&axes, rows, Cut::matching(set), sampling));
        let all = Vec::from_iter(0..axes.len());
        let is_discrete = z.iter().all(|column| column.is_discrete());
        let sites =
            (is_discrete || combinations(&axes, &all) <= rows as f64).then(|| matching(&all));
        // Matching exactly costs a row a cell, or a whole group where z is constant within groups.
        // Categories leave no better way; numbers must hardly feel it.
        let persistence = persistence(&axes, 0..axes.len());
        let cost = if is_discrete {
            3.0
        } else {
            tuning::CHEAP_CELL * persistence
        };
        let (mut dictionary, joint) = match sites
            .clone()
            .filter(|sites| sites.cells as f64 * cost <= rows as f64 || z.is_empty())
        {
            Some(sites) => (exact_terms(&axes, &sites, sampling), sites),
            None => {
                let (mut dictionary, joint) = parallel::join(
                    || first_terms(&axes, rows, sampling),
                    || near_in_all(&axes, rows, sampling),
                );
                for grid in
                    parallel::each(all.iter().filter(|&&at| axes[at].is_absorbed()), |&at| {
                        matching(&[at])
                    })
                {
                    if dictionary.gram.absorbed.lacks(&grid) {
                        dictionary.gram.absorbed.insert(grid);
                    }
                }
                (dictionary, Arc::new(joint))
            }
        };
        dictionary.gram.refresh(&dictionary.axes, rows, sampling);
        Self {
            rows,
            sampling: sampling.clone(),
            dictionary,
            columns: axes.len(),
            joint,
            sites: sites.map_or_else(OnceLock::new, |sites| if_shared(sites).into()),
        }
    }

    /// Whether rows are matched exactly on all of z, so that the cells' means are the whole fit.
    pub fn is_exact(&self) -> bool {
        self.is_matched_by(&self.dictionary.gram)
    }

    pub(super) fn is_matched_by(&self, gram: &Gram) -> bool {
        self.columns == 0 || self.exact_grid(gram).is_some()
    }

    pub(super) fn exact_grid<'g>(&self, gram: &'g Gram) -> Option<&'g Arc<Grid>> {
        gram.absorbed.grids().find(|grid| {
            grid.cut.matched.len() == self.columns && grid.cut.slope.is_none() && grid.share == 1.0
        })
    }

    /// Replaces `targets` by their residuals on the terms that are never penalised: linear terms
    /// and the levels of categories.
    pub fn base_fit(&self, targets: &mut [Vec<f64>]) -> Model {
        residualise(
            &self.dictionary,
            &Ridge::new(&self.dictionary.gram, &[]),
            targets,
            &self.sampling,
        )
    }

    /// Groups of rows that are near in all of z, of at least about this `size` where z allows.
    pub fn near_rows(&self, size: usize) -> Strata {
        let joint = &self.joint;
        if joint.cells == 1 {
            return Strata::whole(self.rows);
        }
        let halvings = (joint.sizes.len() * size)
            .div_ceil(self.rows)
            .next_power_of_two()
            .ilog2();
        let halvings = halvings.min(joint.cut.halved.len() as u32);
        Strata::from_keys(&Vec::from_iter(
            joint.codes.iter().map(|code| u64::from(code >> halvings)),
        ))
    }

    /// The columns of z, in their canonical order.
    pub fn axes(&self) -> &[Arc<Axis>] {
        &self.dictionary.axes[..self.columns]
    }

    /// The number of directions in which these numeric columns really vary: the participation ratio of
    /// their correlations' eigenvalues.
    pub fn dimensions(&self, numbers: &[usize]) -> f64 {
        let base = &self.dictionary.gram.base;
        let is_chosen = |term: &usize| {
            base.terms[*term]
                .first()
                .is_some_and(|factor| numbers.contains(&factor.0))
        };
        let (terms, gram) = (
            Vec::from_iter((0..base.terms.len()).filter(is_chosen)),
            &base.gram,
        );
        let covariance =
            |a: usize, b: usize| gram[(a, b)] - gram[(0, a)] * gram[(0, b)] / gram[(0, 0)];
        let pairs = terms
            .iter()
            .flat_map(|&a| terms.iter().map(move |&b| (a, b)));
        let squares: f64 = pairs
            .map(|(a, b)| covariance(a, b).powi(2) / (covariance(a, a) * covariance(b, b)))
            .sum();
        (terms.len().pow(2) as f64 / squares).max(1.0)
    }

    /// The degrees of freedom that every fit spends.
    pub fn base_freedom(&self) -> f64 {
        self.dictionary.gram.unpenalised_freedom()
    }

    pub(super) fn sites(&self) -> Option<&Arc<Grid>> {
        let find = || {
            let is_tied = self.columns > 1 && self.axes().iter().all(|axis| axis.repeats());
            let cut = Cut::matching(&Vec::from_iter(0..self.columns));
            is_tied.then(|| {
                if_shared(Arc::new(Grid::new(
                    self.axes(),
                    self.rows,
                    cut,
                    &self.sampling,
                )))
            })?
        };
        self.sites.get_or_init(find).as_ref()
    }

    pub fn bytes(&self) -> usize {
        let axes = self
            .dictionary
            .axes
            .iter()
            .map(|axis| axis.bytes() + 4 * self.rows);
        let terms = self.dictionary.gram.terms.len() + self.dictionary.gram.base.terms.len();
        axes.sum::<usize>()
            + 12 * self.rows
            + 8 * terms * terms
            + self.dictionary.gram.absorbed.bytes()
    }
}

/// `None` if the groups are of one axis, and so among its own cells, or so small that a scan would skip them.
fn if_shared(sites: Arc<Grid>) -> Option<Arc<Grid>> {
    let is_shared = (sites.cells as f64) < MAX_CELLS * sites.codes.len() as f64;
    (is_shared && sites.cut.matched.len() > 1).then_some(sites)
}

fn combinations(axes: &[Arc<Axis>], set: &[usize]) -> f64 {
    set.iter().map(|&at| axes[at].level_count as f64).product()
}

/// The means of rows that are equal in z, which span every function of it.
pub(super) fn exact_terms(
    axes: &[Arc<Axis>],
    sites: &Arc<Grid>,
    sampling: &Sampling,
) -> Dictionary {
    let intercept = Vec::from_iter(axes.is_empty().then(Term::new));
    let mut dictionary = Dictionary::bare(axes, intercept, sites.codes.len(), sampling);
    if !axes.is_empty() {
        dictionary.gram.absorbed.insert(sites.clone());
    }
    dictionary
}

/// The base terms, and each number's slowest curves.
fn first_terms(columns: &[Arc<Axis>], rows: usize, sampling: &Sampling) -> Dictionary {
    let linear = |axes: &[Arc<Axis>]| {
        let terms = (0..axes.len()).flat_map(|at| block(axes, &[at], 0));
        Dictionary::bare(
            axes,
            std::iter::once(Term::new()).chain(terms).collect(),
            rows,
            sampling,
        )
    };
    let (mut axes, mut dictionary) = (columns.to_vec(), linear(columns));
    axes.extend(
        minor_components(columns, &dictionary.gram.base, sampling)
            .into_iter()
            .map(Arc::new),
    );
    if axes.len() > columns.len() {
        dictionary = linear(&axes);
    }
    let curves = Vec::from_iter(
        (0..axes.len())
            .filter(|&at| axes[at].curves())
            .map(|at| vec![at]),
    );
    (1..=3).for_each(|order| _ = dictionary.offer(&curves, order, curves.len()));
    let piled = curves.iter().filter(|set| {
        axes[set[0]]
            .scale
            .as_ref()
            .is_some_and(|scale| scale.piles_up)
    });
    dictionary.offer(&Vec::from_iter(piled.cloned()), POWERS, curves.len());
    dictionary
}

/// Categories are matched, unless that leaves most rows alone.
fn near_in_all(axes: &[Arc<Axis>], rows: usize, sampling: &Sampling) -> Grid {
    let (categories, numbers): (Vec<usize>, Vec<usize>) =
        (0..axes.len()).partition(|&at| axes[at].scale.is_none());
    let grid = Grid::finest(axes, rows, [&categories, &numbers], sampling);
    if 2 * (grid.sizes.len() >> grid.cut.halved.len()) <= rows {
        grid
    } else {
        Grid::finest(axes, rows, [&[], &numbers], sampling)
    }
}
