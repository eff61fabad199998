//! Grows one joint least-squares fit until its residuals show nothing more.

use super::candidates::Candidates;
use super::least_squares::{Model, subtract};
use super::terms::{Factor, Term, Variable, term};
use super::{Axis, Columns, Design, groups, knob, steps};
use crate::linalg::{add_scaled, dot};
use crate::parallel;

const MAX_ROUNDS: usize = 12;
/// Terms beyond the base, at most. The Gram matrix costs their square for each row.
const MAX_ADDED_TERMS: usize = 250;
const MAX_INDEXES: usize = 6;
const MAX_STEPS: usize = 24;
const MAX_SWEEPS: usize = 15;
/// The squared normal score that the best of the many cuts of an axis must reach.
const STEP_EVIDENCE: f64 = 17.0;
/// A declared category is absorbed without evidence if its levels are this full.
const ROWS_PER_FREE_LEVEL: usize = 16;

pub struct Fit {
    pub residuals: Columns,
    /// For each row, about what share of its noise variance the fit left.
    pub kept: Vec<f32>,
    /// Whether anything beyond the base terms was needed.
    pub grew: bool,
}

/// Regresses `targets` on the design and on `indexes`, functions of it that are known to matter.
pub fn fit(design: &Design, targets: &Columns, indexes: &[&Variable]) -> Fit {
    let mut search = Search::new(design, targets, indexes);
    for _ in 0..MAX_ROUNDS {
        if !(search.add_terms() || search.absorb_groups(false) || search.add_fitted_indexes()) {
            break;
        }
    }
    search.finish()
}

struct Search<'a> {
    design: &'a Design,
    targets: &'a Columns,
    residuals: Columns,
    given: Vec<&'a Variable>,
    /// Indexes and steps, numbered after the given variables.
    derived: Vec<Variable>,
    model: Model,
    candidates: Candidates,
    absorbed: Vec<usize>,
    /// The degrees of freedom when the fitted values last became an index.
    indexed_at: usize,
    cuts: Vec<(usize, f32)>,
}

fn variables<'a>(given: &[&'a Variable], derived: &'a [Variable]) -> Vec<&'a Variable> {
    given.iter().copied().chain(derived).collect()
}

impl<'a> Search<'a> {
    fn new(design: &'a Design, targets: &'a Columns, indexes: &[&'a Variable]) -> Self {
        let given = Vec::from_iter(design.variables.iter().chain(indexes.iter().copied()));
        let mut candidates = Candidates::default();
        for count in 1..=given.len() {
            candidates.admit(&given[..count], design.variables.len(), design.rows());
        }
        let mut search = Self {
            design,
            targets,
            residuals: targets.clone(),
            given,
            derived: Vec::new(),
            model: design.base.clone(),
            candidates,
            absorbed: Vec::new(),
            indexed_at: 0,
            cuts: Vec::new(),
        };
        search.solve();
        search.absorb_groups(true);
        search.add_fitted_indexes();
        search
    }

    fn rows(&self) -> usize {
        self.design.rows()
    }

    fn degrees(&self) -> usize {
        let levels = self
            .absorbed
            .iter()
            .map(|&g| self.design.groupings[g].strata.len() - 1);
        self.model.rank() + levels.sum::<usize>()
    }

    /// Each residual's variance, floored so that an exact fit leaves nothing to chase.
    fn noise(&self) -> Vec<f64> {
        let left = self.rows().saturating_sub(self.degrees()).max(1) as f64;
        self.residuals
            .iter()
            .map(|r| dot(r, r) / left + 1e-18)
            .collect()
    }

    fn solve(&mut self) {
        let variables = variables(&self.given, &self.derived);
        self.model.project(&variables, &mut self.residuals);
        for _ in 0..if self.absorbed.is_empty() {
            0
        } else {
            MAX_SWEEPS
        } {
            let mut swept = self.residuals.clone();
            parallel::each(&mut swept, |values| {
                self.absorbed.iter().for_each(|&g| {
                    groups::subtract_means(&self.design.groupings[g].strata, values)
                });
            });
            self.model.project(&variables, &mut swept);
            // A line search along the sweep, without which correlated groups converge slowly.
            let gains = self
                .residuals
                .iter_mut()
                .zip(&mut swept)
                .map(|(residual, step)| {
                    add_scaled(step, -1.0, residual);
                    let (along, length) = (dot(residual, step), dot(step, step));
                    if length <= 1e-20 * dot(residual, residual) {
                        return 0.0;
                    }
                    add_scaled(residual, -along / length, step);
                    along * along / length / (dot(residual, residual) + 1e-300)
                });
            if gains.fold(0.0, f64::max) < 0.02 / (self.design.rows() as f64).sqrt() {
                break;
            }
        }
    }

    fn derive(&mut self, variable: Variable) -> u16 {
        self.derived.push(variable);
        let variables = variables(&self.given, &self.derived);
        self.candidates
            .admit(&variables, self.design.variables.len(), self.design.rows());
        variables.len() as u16 - 1
    }

    fn indexes(&self) -> usize {
        self.derived.len() - self.cuts.len()
    }

    fn add_terms(&mut self) -> bool {
        let added = self.model.terms.len() - self.design.base.terms.len();
        let affordable =
            (self.rows().saturating_sub(self.degrees()) / 2).saturating_sub(added / 2 + 2);
        let room = affordable.min(MAX_ADDED_TERMS.saturating_sub(added));
        if room == 0 {
            return false;
        }
        let mut terms = self.find_steps(room);
        let (noise, all) = (self.noise(), variables(&self.given, &self.derived));
        let choice = self.candidates.choose(
            &all,
            &[&self.model.terms[..], &terms].concat(),
            &self.residuals,
            &noise,
            room - terms.len(),
        );
        terms.extend(choice.terms);
        if let Some(direction) = choice
            .curved_direction
            .filter(|_| self.indexes() < MAX_INDEXES && terms.len() < room)
        {
            let (linear, weights): (Vec<Term>, Vec<f64>) = direction.into_iter().unzip();
            let mut index = vec![vec![0.0; self.rows()]];
            subtract(&all, &linear, &vec![weights], &mut index);
            let v = self.derive(Variable::numeric(Axis::new(index.remove(0))));
            terms.push(term(&[Factor::Power(v, 2)]));
        }
        if terms.is_empty() {
            return false;
        }
        self.model.extend(
            &variables(&self.given, &self.derived),
            &terms,
            self.design.rows(),
        );
        self.solve();
        true
    }

    /// Looks for a jump along each axis, alone and in the slope of a variable it interacts with.
    fn find_steps(&mut self, room: usize) -> Vec<Term> {
        let all = variables(&self.given, &self.derived);
        let mut scans = Vec::from_iter((0..all.len()).map(|v| (v, None)));
        let pairs = self.candidates.interactions().take(4);
        scans.extend(pairs.flat_map(|[a, b]| [(a, Some(b)), (b, Some(a))]));
        scans.retain(|&(v, _)| all[v].shares.is_empty());
        let found = parallel::each(scans, |(v, partner)| {
            let axis = all[v].axis.as_ref().expect("a continuous variable");
            let steps =
                self.residuals
                    .iter()
                    .take(2)
                    .map(|residual| match partner.map(|p| all[p]) {
                        None => steps::best_step(axis, residual.iter().copied()),
                        Some(Variable { axis: Some(by), .. }) => steps::best_step(
                            axis,
                            residual.iter().zip(&by.values).map(|(r, by)| r * by),
                        ),
                        Some(by) => {
                            let weights = by
                                .codes
                                .iter()
                                .map(|&code| f64::from(code == 1) - by.shares[1]);
                            steps::best_step(
                                axis,
                                residual.iter().zip(weights).map(|(r, by)| r * by),
                            )
                        }
                    });
            (
                v,
                steps
                    .max_by(|a, b| a.evidence.total_cmp(&b.evidence))
                    .expect("a target"),
            )
        });
        let best = found
            .iter()
            .fold(0.0, |best: f64, (_, step)| best.max(step.evidence));
        let needed = knob("STEP", STEP_EVIDENCE).max(0.3 * best);
        let mut terms = Vec::new();
        for (v, step) in found {
            let fresh = !self.cuts.contains(&(v, step.position));
            if step.evidence >= needed && fresh && self.cuts.len() < MAX_STEPS && terms.len() < room
            {
                let all = variables(&self.given, &self.derived);
                let split = steps::split(
                    all[v].axis.as_ref().expect("a continuous variable"),
                    step.position,
                );
                self.cuts.push((v, step.position));
                terms.push(term(&[Factor::Level(self.derive(split), 1)]));
            }
        }
        terms
    }

    /// Smooth terms go before guessed groups, as they explain a trend with fewer parameters.
    fn absorb_groups(&mut self, declared_only: bool) -> bool {
        let groupings = &self.design.groupings;
        let open = (0..groupings.len())
            .filter(|g| !self.absorbed.contains(g) && (groupings[*g].declared || !declared_only));
        let mut offers = parallel::each(open, |g| {
            (groups::evidence(&groupings[g].strata, &self.residuals), g)
        });
        offers.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (before, rivals) = (self.absorbed.len(), offers.len() as f64);
        for (evidence, g) in offers {
            let spent = self.degrees() + groupings[g].strata.len();
            let free = groupings[g].declared && spent * ROWS_PER_FREE_LEVEL <= self.rows();
            let needed = if groupings[g].declared { 1.0 } else { 2.0 } + 0.4 * rivals.ln();
            if free || (evidence > needed && 10 * spent <= 9 * self.rows()) {
                self.absorbed.push(g);
            }
        }
        let grew = self.absorbed.len() > before;
        if grew {
            self.solve();
        }
        grew
    }

    /// Offers the fitted values as new axes, which handles links such as the logistic.
    fn add_fitted_indexes(&mut self) -> bool {
        let degrees = self.degrees();
        if degrees == self.indexed_at || !self.design.has_several_predictors() {
            return false;
        }
        self.indexed_at = degrees;
        let (before, noise) = (self.derived.len(), self.noise());
        for target in 0..self.targets.len().min(4) {
            let mut fitted = self.targets[target].clone();
            add_scaled(&mut fitted, -1.0, &self.residuals[target]);
            let mean = fitted.iter().sum::<f64>() / self.rows() as f64;
            let explained =
                (dot(&fitted, &fitted) - mean * mean * self.rows() as f64) / noise[target];
            let strong = explained > 2.0 * degrees as f64 + (self.rows() as f64).sqrt();
            if strong && noise[target] > 2e-18 && self.indexes() < MAX_INDEXES {
                self.derive(Variable::numeric(Axis::new(fitted)));
            }
        }
        self.derived.len() > before
    }

    fn finish(self) -> Fit {
        let mut kept = vec![1.0 - self.model.rank() as f32 / self.rows() as f32; self.rows()];
        let neighborhoods = &self.design.neighborhoods;
        for strata in self
            .absorbed
            .iter()
            .map(|&g| &self.design.groupings[g].strata)
        {
            // Centring within the leaves will remove, and count, any group that holds them whole.
            if !neighborhoods.leaves.iter().all(|leaf| {
                strata.codes[leaf.clone()]
                    .iter()
                    .all(|&c| c == strata.codes[leaf.start])
            }) {
                for (kept, &code) in kept.iter_mut().zip(&strata.codes) {
                    *kept *= 1.0 - 1.0 / strata.counts[code as usize] as f32;
                }
            }
        }
        let grew = self.model.terms.len() > self.design.base.terms.len();
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "K={} base {} terms {} derived {} cuts {} groups {} {:?}",
                self.targets.len(),
                self.design.base.terms.len(),
                self.model.terms.len(),
                self.derived.len(),
                self.cuts.len(),
                self.absorbed.len(),
                self.noise()
            );
        }
        Fit {
            residuals: self.residuals,
            kept,
            grew,
        }
    }
}
