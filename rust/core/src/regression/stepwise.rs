//! Grows one joint least-squares fit until its residuals show nothing more.

use super::candidates::{Candidates, Choice, Limits};
use super::least_squares::{Model, subtract};
use super::local::LocalFit;
use super::terms::{Factor, Term, Variable, term};
use super::{Axis, Columns, Design, groups, index, knob, steps};
use crate::linalg::{add_scaled, dot, sum};
use crate::parallel;

const MAX_ROUNDS: usize = 14;
/// Terms beyond the base, at most. The Gram matrix costs their square for each row.
const MAX_ADDED_TERMS: usize = 250;
const MAX_INDEXES: usize = 6;
/// Indexes and jumps are sought in this many of the targets.
const SEARCHED_TARGETS: usize = 2;
const MAX_STEPS: usize = 32;
const MAX_SWEEPS: usize = 15;
/// The squared normal score that the best of the many cuts of an axis must reach.
const STEP_EVIDENCE: f64 = 17.0;
/// A declared category is absorbed without evidence if its levels are this full.
const ROWS_PER_FREE_LEVEL: usize = 16;
/// Every candidate is looked at again once the noise has fallen to this share.
const RESCAN_NOISE: f64 = 0.8;

pub struct Fit {
    pub residuals: Columns,
    /// For each row, about what share of its noise variance the fit left.
    pub kept: Vec<f32>,
    /// The part of each fit that was barely detectable, a guide to what went undetected.
    pub faint: Columns,
    /// Whether the targets vary in more directions at once than a few terms describe.
    pub intricate: bool,
    /// The rows so near a jump that they may have been put on the wrong side of it.
    pub unsure: Vec<u32>,
}

/// What the caller knows of the targets.
#[derive(Clone, Copy)]
pub enum Targets<'a> {
    Observed,
    /// Functions of an earlier fit's residual, which may still depend on its fitted value.
    Residual(Option<&'a Variable>),
}

pub fn fit(design: &Design, targets: &Columns, kind: Targets) -> Fit {
    let mut search = Search::new(design, targets, kind);
    for _ in 0..MAX_ROUNDS {
        if !(search.add_terms() || search.absorb_groups(false) || search.add_fitted_indexes()) {
            break;
        }
    }
    let refinement = search.add_local_fit();
    search.finish(refinement)
}

struct Search<'a> {
    design: &'a Design,
    targets: &'a Columns,
    residuals: Columns,
    /// Each target's coefficients on the model's terms.
    weights: Columns,
    given: Vec<&'a Variable>,
    /// Indexes and steps, numbered after the given variables.
    derived: Vec<Variable>,
    model: Model,
    candidates: Candidates,
    absorbed: Vec<usize>,
    local: Option<LocalFit>,
    /// The noise when every candidate was last looked at, and when fitted values became indexes.
    scanned_at: Vec<f64>,
    indexed_at: Vec<f64>,
    /// False once a search for a curved index has failed.
    may_curve: bool,
    cuts: Vec<(usize, f32)>,
    /// The variables in which the last look found a jump.
    jumpy: Vec<usize>,
}

/// A step in a variable's effect, or in its partner's slope.
struct Jump {
    variable: usize,
    partner: Option<usize>,
    step: steps::Step,
}

fn variables<'a>(given: &[&'a Variable], derived: &'a [Variable]) -> Vec<&'a Variable> {
    given.iter().copied().chain(derived).collect()
}

impl<'a> Search<'a> {
    fn new(design: &'a Design, targets: &'a Columns, kind: Targets<'a>) -> Self {
        let mut given = Vec::from_iter(&design.variables);
        let mut candidates = Candidates::new(
            design.variables.len(),
            design.rows(),
            matches!(kind, Targets::Observed),
        );
        if let Targets::Residual(index) = kind {
            given.extend(index);
        }
        (1..=given.len()).for_each(|count| candidates.admit(&given[..count]));
        let mut residuals = targets.clone();
        let weights = design.base.project(&given, &mut residuals);
        let mut search = Self {
            design,
            targets,
            residuals,
            weights,
            given,
            derived: Vec::new(),
            model: design.base.clone(),
            candidates,
            absorbed: Vec::new(),
            local: None,
            scanned_at: vec![f64::INFINITY; targets.len()],
            indexed_at: Vec::new(),
            may_curve: true,
            cuts: Vec::new(),
            jumpy: Vec::new(),
        };
        search.indexed_at = search.noise();
        search.add_linear_indexes();
        search.absorb_groups(true);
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

    fn extend(&mut self, terms: &[Term]) {
        let variables = variables(&self.given, &self.derived);
        let steps = self
            .model
            .extend(&variables, terms, self.design.rows(), &mut self.residuals);
        for (weights, step) in self.weights.iter_mut().zip(steps) {
            weights.resize(step.len(), 0.0);
            add_scaled(weights, 1.0, &step);
        }
        self.backfit();
    }

    /// Alternates between the groups' means and the terms until neither gains.
    fn backfit(&mut self) {
        let variables = variables(&self.given, &self.derived);
        for _ in 0..if self.absorbed.is_empty() && self.local.is_none() {
            0
        } else {
            MAX_SWEEPS
        } {
            let mut swept = self.residuals.clone();
            parallel::each(&mut swept, |values| {
                self.absorbed.iter().for_each(|&g| {
                    groups::subtract_means(&self.design.groupings[g].strata, values)
                });
                self.local
                    .iter()
                    .for_each(|local| local.subtract_from(values));
            });
            let moves = self.model.project(&variables, &mut swept);
            let mut gain = 0.0f64;
            for (target, step) in swept.iter_mut().enumerate() {
                // A line search along the sweep, without which correlated groups converge slowly.
                let residual = &mut self.residuals[target];
                add_scaled(step, -1.0, residual);
                let along = -dot(residual, step);
                let length = (along / (dot(step, step) + 1e-300)).clamp(0.0, 30.0);
                add_scaled(residual, length, step);
                add_scaled(&mut self.weights[target], length, &moves[target]);
                gain = gain.max(along * length / (dot(residual, residual) + 1e-18));
            }
            if gain * (self.rows() as f64) < 0.2 * self.design.negligible() {
                break;
            }
        }
    }

    fn derive(&mut self, variable: Variable) -> u16 {
        self.derived.push(variable);
        let variables = variables(&self.given, &self.derived);
        self.candidates.admit(&variables);
        variables.len() as u16 - 1
    }

    fn can_index(&self) -> bool {
        self.design.has_several_predictors() && self.derived.len() - self.cuts.len() < MAX_INDEXES
    }

    fn add_terms(&mut self) -> bool {
        let added = self.model.terms.len() - self.design.base.terms.len();
        let affordable =
            (self.rows().saturating_sub(self.degrees()) / 2).saturating_sub(added / 2 + 2);
        let room = affordable.min(MAX_ADDED_TERMS.saturating_sub(added));
        if room == 0 {
            return false;
        }
        let noise = self.noise();
        let everything = noise
            .iter()
            .zip(&self.scanned_at)
            .any(|(now, then)| *now < RESCAN_NOISE * then);
        if everything {
            self.scanned_at.clone_from(&noise);
        }
        let jumps = self.find_steps(everything);
        let limits = Limits {
            room,
            negligible: self.design.negligible(),
            everything,
            may_curve: self.may_curve && self.can_index(),
        };
        let all = variables(&self.given, &self.derived);
        let Choice {
            mut terms,
            curved_direction,
        } = self
            .candidates
            .choose(&all, &self.model.terms, &self.residuals, &noise, limits);
        if let Some((target, direction)) = curved_direction {
            let (linear, weights): (Vec<Term>, Vec<f64>) = direction.into_iter().unzip();
            let index = self.pursue(&self.residuals[target], self.combination(&linear, weights));
            self.may_curve = index.is_some();
            self.scanned_at.fill(f64::INFINITY);
            let Some(index) = index.map(|index| self.derive(index)) else {
                return true;
            };
            terms.extend(
                [Factor::Power(index, 2), Factor::Wave(index, 2)].map(|factor| term(&[factor])),
            );
        }
        if !terms.is_empty() {
            self.extend(&terms);
        }
        self.add_steps(jumps, room.saturating_sub(terms.len())) || !terms.is_empty()
    }

    /// The sum of `terms` under `weights`.
    fn combination(&self, terms: &[Term], mut weights: Vec<f64>) -> Vec<f64> {
        weights.iter_mut().for_each(|weight| *weight = -*weight);
        let mut sum = vec![vec![0.0; self.rows()]];
        subtract(
            &variables(&self.given, &self.derived),
            terms,
            &vec![weights],
            &mut sum,
        );
        sum.remove(0)
    }

    fn pursue(&self, target: &[f64], start: Vec<f64>) -> Option<Variable> {
        let index = index::pursue(
            &self.design.linear,
            &self.given,
            target,
            start,
            self.design.negligible(),
        )?;
        Some(Variable::numeric(Axis::new(index)))
    }

    /// Offers the linear part of the base fit as an axis, which handles links such as the logistic.
    fn add_linear_indexes(&mut self) {
        let (linear, noise) = (&self.design.linear, self.noise());
        let found = parallel::map(self.targets.len().min(SEARCHED_TARGETS), |target| {
            let weights = &self.weights[target][..linear.terms.len()];
            let explained = linear.sequential(weights)[1..]
                .iter()
                .map(|c| c * c)
                .sum::<f64>()
                / noise[target];
            let strong = self.can_index()
                && explained > 1.5 * weights.len() as f64 + self.design.negligible().max(6.0);
            strong.then(|| {
                self.pursue(
                    &self.targets[target],
                    self.combination(&linear.terms, weights.to_vec()),
                )
            })?
        });
        found
            .into_iter()
            .flatten()
            .for_each(|index| _ = self.derive(index));
    }

    /// Offers the fitted values as an axis, once they differ enough from the last ones offered.
    fn add_fitted_indexes(&mut self) -> bool {
        let (before, noise) = (self.derived.len(), self.noise());
        for target in 0..self.targets.len().min(SEARCHED_TARGETS) {
            if noise[target] < knob("IDX", 0.9) * self.indexed_at[target]
                && noise[target] > 2e-18
                && self.can_index()
            {
                self.indexed_at[target] = noise[target];
                let mut fitted = self.targets[target].clone();
                add_scaled(&mut fitted, -1.0, &self.residuals[target]);
                self.derive(Variable::numeric(Axis::new(fitted)));
            }
        }
        self.derived.len() > before
    }

    /// Looks for jumps along each axis, alone and in the slope of a variable it interacts with.
    fn find_steps(&mut self, everything: bool) -> Vec<Jump> {
        let all = variables(&self.given, &self.derived);
        let due = |v: &usize| everything || self.jumpy.contains(v) || *v >= self.given.len();
        let mut scans = Vec::from_iter((0..all.len()).filter(due).map(|v| (v, None)));
        let pairs = self.candidates.interactions().rev().take(6);
        scans.extend(pairs.flat_map(|[a, b]| [(a, Some(b)), (b, Some(a))]));
        scans.retain(|&(v, _)| all[v].shares.is_empty());
        let least = self.step_evidence();
        let found = parallel::each(scans, |(v, partner)| {
            let residuals = self.residuals.iter().take(SEARCHED_TARGETS);
            let steps = residuals
                .flat_map(|residual| steps::find(all[v], partner.map(|p| all[p]), residual, least));
            Vec::from_iter(steps.map(|step| Jump {
                variable: v,
                partner,
                step,
            }))
        });
        let mut found = Vec::from_iter(found.into_iter().flatten());
        found.sort_by(|a, b| b.step.evidence.total_cmp(&a.step.evidence));
        self.jumpy = found.iter().map(|jump| jump.variable).collect();
        let mut distinct: Vec<Jump> = Vec::new();
        for jump in found {
            let near = |other: &Jump| {
                other.variable == jump.variable
                    && (other.step.position - jump.step.position).abs() <= jump.step.reach
            };
            if !distinct.iter().any(near)
                && !self.cuts.contains(&(jump.variable, jump.step.position))
            {
                distinct.push(jump);
            }
        }
        distinct
    }

    /// Keeps the jumps that explain something beyond the smooth terms, which a steep curve does not.
    fn add_steps(&mut self, mut jumps: Vec<Jump>, room: usize) -> bool {
        jumps.truncate((room / 2).min(MAX_STEPS - self.cuts.len()));
        if jumps.is_empty() {
            return false;
        }
        let mut all = variables(&self.given, &self.derived);
        let splits = Vec::from_iter(
            jumps
                .iter()
                .map(|jump| steps::split(all[jump.variable], jump.step.position)),
        );
        let partners = Vec::from_iter(jumps.iter().map(|jump| match jump.partner {
            None => Factor::One,
            Some(p) if all[p].axis.is_some() => Factor::Power(p as u16, 1),
            Some(p) => Factor::Level(p as u16, 1),
        }));
        let trial = Vec::from_iter(
            (all.len() as u16..)
                .zip(&partners)
                .map(|(v, &partner)| term(&[Factor::Level(v, 1), partner])),
        );
        all.extend(&splits);
        let gains = self.model.gains(&all, &trial, &self.residuals);
        let (noise, needed) = (self.noise(), knob("STEPG", 0.6) * self.step_evidence());
        let mut terms = Vec::new();
        for (at, split) in splits.into_iter().enumerate() {
            if gains
                .iter()
                .zip(&noise)
                .any(|(gains, noise)| gains[at] > needed * noise)
            {
                self.cuts
                    .push((jumps[at].variable, jumps[at].step.position));
                let side = Factor::Level(self.derive(split), 1);
                terms.push(term(&[side]));
                terms.extend((partners[at] != Factor::One).then(|| term(&[partners[at], side])));
            }
        }
        if !terms.is_empty() {
            self.extend(&terms);
        }
        !terms.is_empty()
    }

    fn step_evidence(&self) -> f64 {
        knob("STEP", STEP_EVIDENCE).max(knob("STEPN", 0.5) * self.design.negligible())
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
            let (levels, declared) = (groupings[g].strata.len(), groupings[g].declared);
            let spent = self.degrees() + levels;
            let matters = evidence * (2.0 * levels as f64).sqrt() > self.design.negligible();
            let needed = if declared { 1.0 } else { 2.0 } + 0.4 * rivals.ln();
            let free = declared && rivals < 4.0 && spent * ROWS_PER_FREE_LEVEL <= self.rows();
            if free || (matters && evidence > needed && 10 * spent <= 9 * self.rows()) {
                self.absorbed.push(g);
            }
        }
        let grew = self.absorbed.len() > before;
        if grew {
            self.backfit();
        }
        grew
    }

    /// Whether near rows agree in some residual, more than the fit so far has made them disagree.
    fn is_rough(&self) -> bool {
        let near = &self.design.neighborhoods;
        let shows = |runs: &super::Runs, residual: &[f64]| {
            let (count, degrees) = (runs.len() as f64, self.model.rank() as f64);
            let within = if near.blocks_are_near {
                knob("DEP", 0.7) * degrees * count / (degrees + count)
            } else {
                0.0
            };
            let excess = runs.agreement(residual) * (2.0 * count).sqrt() + within;
            excess > (knob("LOCAL", 3.5) * (2.0 * count).sqrt()).max(self.design.negligible())
        };
        let tasks = self
            .residuals
            .iter()
            .flat_map(|residual| [(&near.blocks, residual), (&near.huddles, residual)]);
        near.dimensions() > 0
            && parallel::each(tasks, |(runs, residual)| shows(runs, residual)).contains(&true)
    }

    /// Fits local polynomials, ever finer while that gains, and gives what the finest one removed.
    fn add_local_fit(&mut self) -> Option<Columns> {
        if !self.is_rough() {
            return None;
        }
        let near = &self.design.neighborhoods;
        let mut removed = Vec::new();
        for runs in &near.scales {
            let local = LocalFit::new(&near.coordinates, runs);
            let spent = local
                .degrees()
                .saturating_sub(self.local.as_ref().map_or(0, LocalFit::degrees))
                as f64;
            if spent == 0.0 {
                continue;
            }
            removed = parallel::each(&mut self.residuals, |residual| {
                let mut removed = residual.clone();
                local.subtract_from(residual);
                add_scaled(&mut removed, -1.0, residual);
                removed
            });
            let left = self
                .rows()
                .saturating_sub(local.degrees() + self.degrees())
                .max(1) as f64;
            let depleted = if self.local.is_none() {
                knob("DEP2", 0.7) * spent.min(self.model.rank() as f64)
            } else {
                0.0
            };
            self.local = Some(local);
            let needed = (knob("FINER", 2.0) * (2.0 * spent).sqrt()).max(self.design.negligible());
            let gains = |(removed, r): (&Vec<f64>, &Vec<f64>)| {
                dot(removed, removed) * left / (dot(r, r) + 1e-18) > spent - depleted + needed
            };
            if !removed.iter().zip(&self.residuals).any(gains) {
                break;
            }
        }
        // Global terms that were standing in for local structure must now give it back.
        if self.model.terms.len() > self.design.base.terms.len() || !self.absorbed.is_empty() {
            self.backfit();
        }
        let local = self.local.as_ref()?;
        Some(
            removed
                .iter()
                .take(SEARCHED_TARGETS)
                .map(|removed| {
                    let mut faint = local.top_degree(removed);
                    faint
                        .iter_mut()
                        .for_each(|value| *value *= near.tail_ratio().sqrt() * knob("LOCF", 1.0));
                    faint
                })
                .collect(),
        )
    }

    /// The share of a target's fit that comes from added terms with little evidence each.
    fn faint(&self, target: usize, noise: f64) -> Vec<f64> {
        let bound = knob("FAINT", 12.0).max(knob("FAINTN", 2.0) * self.design.negligible()) * noise;
        let mut parts = self.model.sequential(&self.weights[target]);
        for (term, part) in parts.iter_mut().enumerate() {
            if term < self.design.base.terms.len() || *part * *part > bound {
                *part = 0.0;
            }
            *part *= if self.model.terms[term][1] == Factor::One {
                knob("MAINF", 0.5)
            } else {
                knob("PAIRF", 1.2)
            };
        }
        if sum(&parts, |part| part * part) == 0.0 {
            return vec![0.0; self.rows()];
        }
        self.combination(&self.model.terms, self.model.weights_of(parts))
    }

    fn finish(self, refinement: Option<Columns>) -> Fit {
        // Only terms that the other side's fit has too inflate the variance, and added ones may differ.
        let base = self.design.base.rank() as f64;
        let shared = base + knob("SHARED", 0.6) * (self.model.rank() as f64 - base);
        let mut kept = vec![(1.0 - shared / self.rows() as f64) as f32; self.rows()];
        let leaves = &self.design.neighborhoods.leaves;
        for strata in self
            .absorbed
            .iter()
            .map(|&g| &self.design.groupings[g].strata)
        {
            // Centring within the leaves will remove, and count, any group that holds them whole.
            if !leaves.iter().all(|leaf| {
                strata.codes[leaf.clone()]
                    .iter()
                    .all(|&c| c == strata.codes[leaf.start])
            }) {
                for (kept, &code) in kept.iter_mut().zip(&strata.codes) {
                    *kept *= 1.0 - 1.0 / strata.counts[code as usize] as f32;
                }
            }
        }
        if knob("TRACE", 0.0) > 0.0 {
            eprintln!(
                "K={} base {} terms {} derived {} cuts {} groups {} {:.3?} local {:?}",
                self.targets.len(),
                self.design.base.terms.len(),
                self.model.terms.len(),
                self.derived.len(),
                self.cuts.len(),
                self.absorbed.len(),
                self.noise(),
                self.local.as_ref().map(LocalFit::degrees)
            );
        }
        let noise = self.noise().into_iter().take(SEARCHED_TARGETS).enumerate();
        let mut faint = Vec::from_iter(noise.map(|(target, noise)| self.faint(target, noise)));
        for (faint, mut refinement) in faint.iter_mut().zip(refinement.into_iter().flatten()) {
            // The local fits have taken over whatever of the terms they can describe.
            self.local
                .iter()
                .for_each(|local| local.subtract_from(faint));
            add_scaled(&mut refinement, knob("BOTH", 1.0), faint);
            *faint = refinement;
        }
        for (run, rank) in self.local.iter().flat_map(LocalFit::ranks) {
            let share = 1.0 - (rank - 1) as f32 / run.len() as f32;
            kept[run].iter_mut().for_each(|kept| *kept *= share);
        }
        let products = self
            .model
            .terms
            .iter()
            .filter(|term| term[1] != Factor::One)
            .count();
        let intricate = self.local.is_some()
            || products as f64 > knob("INTR", 0.8) * (self.rows() as f64).sqrt();
        let all = variables(&self.given, &self.derived);
        let mut unsure = Vec::new();
        for &(v, cut) in &self.cuts {
            // A cut in an index is also unsure of the index's direction.
            let margin = knob("MARGIN", 0.15)
                * if v < self.design.variables.len() {
                    1.0
                } else {
                    3.0
                }
                / (self.rows() as f64).sqrt();
            let rows = all[v].axis().positions.iter().zip(0..);
            unsure.extend(
                rows.filter(|(position, _)| (*position - cut).abs() < margin as f32)
                    .map(|(_, row)| row),
            );
        }
        unsure.truncate(if 3 * unsure.len() < self.rows() {
            usize::MAX
        } else {
            0
        });
        Fit {
            residuals: self.residuals,
            kept,
            faint,
            intricate,
            unsure,
        }
    }
}
