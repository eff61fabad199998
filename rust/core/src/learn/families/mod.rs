//! The families of terms. Each looks at the residuals in its own way, and offers what they seem to
//! want; the criterion then decides.

mod cells;
mod curves;
mod cycles;
pub mod indexes;
mod links;
mod product_scores;
mod products;
mod staircases;
mod steps;

use std::sync::Arc;

use super::Quad;
use super::axis::{Axis, Function};
use super::design::Design;
use super::dictionary::{Dictionary, persistence};
use super::grid::{Cut, Grid};
use super::model::Model;
use super::scan::{Level, Scan, Sums, merged};
use super::terms::Term;
use crate::numeric::parallel;
use crate::tuning;
use links::Links;

/// Only a target's own fit looks at more than this many halvings. Those of its features need not.
const FEATURE_HALVINGS: usize = 12;

/// All that one learner has on offer.
pub struct Stock {
    pub dictionary: Dictionary,
    /// Whether the fit has changed in a way that its variances do not show.
    changed: bool,
}

impl Stock {
    pub fn new(design: &Design) -> Self {
        Self {
            dictionary: design.dictionary.clone(),
            changed: false,
        }
    }

    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.changed)
    }

    /// The finest cut along an axis, unless it has no curves or is too blurred for them.
    fn along(&self, at: usize) -> Option<Cut> {
        let axis = &self.dictionary.axes[at];
        let is_precise =
            axis.curves() && axis.resolution >= links::PRECISE.min(axis.level_count - 2);
        is_precise.then(|| Cut::along(&self.dictionary.axes, at))
    }
}

/// A fit as the families see it.
pub struct Look<'a> {
    pub design: &'a Design,
    pub scan: &'a Scan,
    /// The degrees of freedom of each term of `model`.
    pub freedom: &'a [f64],
    /// The fit of `targets`, which are the residuals of the fit `base`.
    pub model: &'a Model,
    pub base: &'a Model,
    pub targets: &'a [Vec<f64>],
    /// The targets before that, and what both fits leave of them.
    pub given: &'a [Vec<f64>],
    pub residuals: &'a [Vec<f64>],
    /// Whether they are features of an earlier fit's residuals.
    pub are_features: bool,
}

impl Look<'_> {
    /// What a histogram of `cut` shows.
    fn levels(&self, axes: &[Arc<Axis>], cut: &Cut, cells: Vec<Sums>) -> Vec<Level> {
        let is_within = |term: &Term| {
            cut.slope.is_none()
                && term
                    .iter()
                    .all(|factor| cut.axes().any(|axis| axis == factor.0))
        };
        let terms = Vec::from_iter(self.terms().filter(|(term, _)| is_within(term)));
        // The degrees of freedom that the fit spends on what the first halvings can resolve.
        let spent = |halvings: usize| {
            let halved = &cut.halved[..halvings];
            let is_coarser = |other: &Cut| {
                other.slope == cut.slope
                    && other.matched.iter().all(|axis| cut.matched.contains(axis))
                    && halved.starts_with(&other.halved)
            };
            let cells = self
                .model
                .cells
                .iter()
                .filter(|(other, _)| is_coarser(&other.cut))
                .map(|(other, _)| other.freedom());
            // The share of a wave that the means of so many bins keep.
            let resolved = |&(axis, function): &(usize, Function)| {
                let bins = 1 << halved.iter().filter(|&&other| other == axis).count();
                let frequency = match function {
                    _ if cut.matched.contains(&axis) => 0.0,
                    Function::Cosine(k) => k as f64,
                    _ => 1.0,
                };
                (1.0 - (frequency / f64::from(bins)).powi(2)).max(0.0)
            };
            let dense = terms
                .iter()
                .map(|(term, freedom)| freedom * term.iter().map(resolved).product::<f64>());
            dense.sum::<f64>() + cells.fold(0.0, f64::max)
        };
        self.scan.levels(
            cells,
            cut.halved.len(),
            spent,
            persistence(axes, cut.axes()),
        )
    }

    /// What the cells of `grid` show.
    fn view(&self, axes: &[Arc<Axis>], grid: &Grid) -> View {
        let cut = grid
            .cut
            .coarser(grid.cut.halved.len().min(self.most_halvings()));
        View {
            levels: self.levels(axes, &cut, self.scan.histogram(grid, cut.halved.len())),
            cut,
        }
    }

    fn most_halvings(&self) -> usize {
        if self.are_features {
            FEATURE_HALVINGS
        } else {
            usize::MAX
        }
    }

    fn curve_freedom(&self, axis: usize) -> f64 {
        self.terms()
            .filter(|(term, _)| matches!(term[..], [(on, _)] if on == axis))
            .map(|term| term.1)
            .sum()
    }

    /// That of the curves on indexes and fitted values.
    fn link_freedom(&self) -> f64 {
        (0..self.model.axes.len())
            .filter(|&at| self.model.axes[at].is_index())
            .map(|at| self.curve_freedom(at))
            .sum()
    }

    fn uses(&self, axis: usize) -> bool {
        self.model
            .terms
            .iter()
            .flatten()
            .any(|factor| factor.0 == axis)
    }

    /// Each term of the fit, with its degrees of freedom.
    fn terms(&self) -> impl Iterator<Item = (&Term, f64)> {
        self.model.terms.iter().zip(self.freedom.iter().copied())
    }
}

/// What the residuals show in the cells of a cut, and in coarser ones.
#[derive(Clone, Default)]
struct View {
    cut: Cut,
    levels: Vec<Level>,
}

/// What they show along one axis.
struct Profile {
    axis: usize,
    view: View,
    /// The thresholds at which they seem to jump.
    steps: Vec<f64>,
    /// The evidence that their spread changes, as a normal score.
    spread: f64,
    /// A coarse histogram.
    cells: Vec<Sums>,
}

/// What the families remember.
#[derive(Default)]
pub struct Families {
    /// For the present residuals: of the axes before `profiled`, and of the design's joint grid.
    profiles: Vec<Profile>,
    profiled: usize,
    joint: Option<View>,
    /// Whether this fit has had its first look, and its projection pursuit.
    looked: bool,
    pursued: bool,
    is_first_fit: bool,
    links: Links,
    /// The last looks at products, and at pairs with a large category, if they found nothing.
    barren_products: products::Covered,
    barren_pairs: Quad,
    /// The axes that span z, once they have been asked for.
    directions: Option<Vec<usize>>,
    /// For each absorbed grid, the signal that is thought to lie within its cells.
    leftovers: Vec<(Arc<Grid>, f64)>,
}

/// The cost of something that was picked by looking at `among` others, and is dear to try.
fn search_cost(among: usize) -> f64 {
    tuning::SEARCH_COST + (among as f64).ln()
}

impl Families {
    /// Call this at the start of each fit.
    pub fn restart(&mut self, is_first_fit: bool) {
        *self = Self {
            is_first_fit,
            links: std::mem::take(&mut self.links),
            directions: self.directions.take(),
            ..Self::default()
        };
        self.links.leftover = 0.0;
        self.forget();
    }

    /// Call this when the residuals have changed.
    pub fn forget(&mut self) {
        (self.profiles, self.profiled, self.joint) = (Vec::new(), 0, None);
        self.links.are_stale = self.is_first_fit;
    }

    pub fn link(&self) -> Option<&Arc<Axis>> {
        self.links.latest.as_ref()
    }

    /// Lets the families look at whatever is new, from the most frugal to the most lavish, until one
    /// makes an offer. Returns whether any did.
    pub fn offer(&mut self, stock: &mut Stock, look: &Look, is_growing: bool) -> bool {
        self.links.review(look);
        if self.profiled == 0
            && (steps::relocate(stock, look)
                || self.offer_along(stock, look, look.design.dictionary.axes.len()))
        {
            return true;
        }
        // A precise index explains in a few terms what products would need many for.
        is_growing
            || self.links.offer(stock, look, links::PRECISE)
            || self.joint.is_none() && self.offer_products(stock, look)
            || self.offer_along(stock, look, stock.dictionary.axes.len())
            || self.links.offer(stock, look, 3)
            || self.offer_cells(stock, look)
    }

    fn offer_products(&mut self, stock: &mut Stock, look: &Look) -> bool {
        let view = (look.design.columns > 1)
            .then(|| look.view(&stock.dictionary.axes, &look.design.joint));
        let agree = cells::choose(
            &stock.dictionary.axes,
            self.joint.insert(view.unwrap_or_default()),
            1,
        )
        .is_some();
        let (offered, is_plain) =
            products::offer(stock, look, &self.profiles, &mut self.barren_products);
        let pursues = (is_plain || !look.are_features && look.link_freedom() > tuning::ROUGH_CURVE)
            && !std::mem::replace(&mut self.pursued, true);
        if pursues {
            indexes::offer(stock, look);
        }
        // Near rows agree, and no product of low order says why.
        let mut deepen = |stock: &mut Stock| {
            agree && {
                let axes = self
                    .directions
                    .get_or_insert_with(|| indexes::main_directions(stock, look.design))
                    .clone();
                products::deepen(stock, &axes)
            }
        };
        (offered | pursues | steps::offer_in_slopes(stock, look) | (!is_plain && deepen(stock)))
            || deepen(stock)
            || products::deepen(stock, &products::acting(look))
    }

    /// Absorbs the groups of rows that are equal in all of z, if they show anything.
    pub fn offer_sites(&mut self, stock: &mut Stock, look: &Look) -> bool {
        let view = look
            .design
            .sites()
            .map(|sites| look.view(&stock.dictionary.axes, sites));
        view.is_some_and(|view| self.absorb(stock, look, &view, 1))
    }

    /// Looks along each axis before `end` that has not had a look.
    fn offer_along(&mut self, stock: &mut Stock, look: &Look, end: usize) -> bool {
        let axes = std::mem::replace(&mut self.profiled, end)..end;
        let axes = axes.filter(|&at| !self.links.is_superseded(at, look));
        let profiles = Vec::from_iter(
            parallel::each(axes, |axis| profile(stock, look, axis))
                .into_iter()
                .flatten(),
        );
        let mut offered = !std::mem::replace(&mut self.looked, true)
            && steps::offer_for_curves(stock, look, &profiles);
        for profile in profiles {
            // The means of a few repeated values cost too little to be worth describing in other terms.
            let axis = &stock.dictionary.axes[profile.axis];
            let is_cheap = tuning::CHEAP_CELL * axis.level_count as f64 * axis.persistence
                <= look.design.rows as f64
                && profile.axis < look.design.columns;
            if is_cheap && profile.steps.len() != 1 && self.absorb(stock, look, &profile.view, end)
            {
                offered = true;
                continue;
            }
            let is_fine = profile.axis < look.design.columns
                && cells::is_finer_than_curves(&profile.view)
                && cells::choose(&stock.dictionary.axes, &profile.view, end).is_some();
            let is_rough = is_fine
                || profile.axis < look.design.columns
                    && look.curve_freedom(profile.axis) > tuning::ROUGH_CURVE;
            if is_rough && !look.are_features && staircases::offer(stock, look, &profile) {
                offered = true;
                continue;
            }
            offered |= steps::offer(stock, look, profile.axis, &profile.steps, &[]);
            offered |= if cycles::offer(stock, look, &profile) {
                true
            } else if profile.steps.is_empty() && is_fine {
                self.absorb(stock, look, &profile.view, end)
            } else {
                curves::offer(stock, &profile)
            };
            self.profiles.push(profile);
        }
        offered
    }

    /// The last resort, for whatever no dense term describes.
    pub fn offer_cells(&mut self, stock: &mut Stock, look: &Look) -> bool {
        if self.offer_sites(stock, look) {
            return true;
        }
        let with_pairs = !look.scan.is_as_noisy_as(self.barren_pairs);
        let mut views = cells::views(stock, look, with_pairs);
        views.extend(self.profiles.iter().map(|profile| profile.view.clone()));
        if self.is_first_fit {
            // A search that is running out of rounds comes here before it has looked along the columns.
            let unseen = self.profiled..look.design.columns;
            let profiles = parallel::each(unseen, |axis| profile(stock, look, axis));
            views.extend(profiles.into_iter().flatten().map(|profile| profile.view));
        }
        views.push(self.joint.clone().unwrap_or_default());
        let signal = |view: &View| {
            cells::choose(&stock.dictionary.axes, view, views.len()).map(|choice| choice.signal)
        };
        let mut paying =
            Vec::from_iter(views.iter().filter_map(|view| Some((signal(view)?, view))));
        if with_pairs && paying.is_empty() {
            self.barren_pairs = look.scan.units;
        }
        paying.sort_by(|a, b| b.0.total_cmp(&a.0));
        paying
            .iter()
            .any(|(_, view)| self.absorb(stock, look, view, views.len()))
    }

    fn absorb(&mut self, stock: &mut Stock, look: &Look, view: &View, among: usize) -> bool {
        let (axes, design) = (&stock.dictionary.axes, look.design);
        let Some(choice) = cells::choose(axes, view, among) else {
            return false;
        };
        // Cells that an earlier fit has partly absorbed show only the rest of their signal.
        let earlier = stock
            .dictionary
            .gram
            .absorbed
            .grids()
            .find(|known| known.cut == choice.cut)
            .map_or(0.0, |known| known.share);
        let mut grid = Grid::new(axes, design.rows, choice.cut, &design.sampling).compact();
        if self.leftovers.iter().any(|(known, _)| known.spans(&grid)) {
            return false;
        }
        grid.share = 1.0 - (1.0 - earlier) * (1.0 - choice.share);
        let (grid, gram) = (Arc::new(grid), &mut stock.dictionary.gram);
        let replaced: f64 = gram
            .absorbed
            .grids()
            .filter(|known| grid.covers(known))
            .map(|known| known.freedom())
            .sum();
        if !gram.absorbed.lacks(&grid)
            || gram.unpenalised_freedom() + grid.freedom() - replaced > 0.75 * design.rows as f64
        {
            return false;
        }
        gram.absorbed.insert(grid.clone());
        stock.changed = true;
        self.leftovers.push((grid, choice.leftover));
        self.leftovers
            .retain(|(grid, _)| gram.absorbed.grids().any(|known| Arc::ptr_eq(known, grid)));
        true
    }

    pub fn leftover(&self) -> f64 {
        self.leftovers
            .iter()
            .fold(self.links.leftover, |sum, (_, leftover)| sum + leftover)
    }
}

fn profile(stock: &Stock, look: &Look, at: usize) -> Option<Profile> {
    let (axes, mut cut) = (&stock.dictionary.axes, stock.along(at)?);
    if !axes[at].repeats() {
        // The axes share a budget of about two cells a row.
        let budget = (2 * look.design.rows / look.design.columns).max(64);
        let spare = ((1 << cut.halved.len()) / budget)
            .next_power_of_two()
            .ilog2() as usize;
        cut.halved
            .truncate((cut.halved.len() - spare).min(look.most_halvings()));
    }
    let cells = look.scan.along(&axes[at], cut.halved.len(), &[]);
    let coarse = merged(&cells, cells.len().div_ceil(1 << steps::HALVINGS));
    Some(Profile {
        axis: at,
        steps: steps::find(stock, look, at, &coarse, look.curve_freedom(at), 0.0),
        spread: products::spread_score(&coarse),
        cells: coarse,
        view: View {
            levels: look.levels(axes, &cut, cells),
            cut,
        },
    })
}
