//! Which pairs are joined: the scores propose edges, and the test has the last word.

use std::collections::BTreeMap;

use super::Progress;
use super::evidence::{Evidence, Finding};
use super::knowledge::{Arrow, Knowledge};
use super::memo::{with, without};
use super::order::{Dag, Order};
use super::score::{Additive, Likelihood};
use crate::numeric::parallel;

/// Rounds in which the fits' residuals may point to new neighbours, and how many for each column.
const WIDENINGS: usize = 3;
const SUSPECTS: usize = 4;
/// This many absent edges are tested however little speaks for them.
const SPARE_TESTS: usize = 15;
/// A set picked from several for its large p-value must separate this clearly to remove an edge.
const CLEARLY: f64 = 0.1;

pub struct Skeleton<'a> {
    pub additive: &'a Additive<'a>,
    pub likelihood: &'a Likelihood<'a>,
    pub knowledge: &'a Knowledge,
    pub evidence: &'a Evidence<'a>,
    pub progress: Progress<'a>,
}

pub struct Found {
    pub dag: Dag,
    /// The pairs that the order search could join.
    pub near: Vec<Vec<usize>>,
    /// The edges that a test removed, by their ends in increasing order.
    pub separated: BTreeMap<Arrow, Finding>,
}

impl Found {
    /// Tells whether there was anything to remove.
    fn remove(&mut self, edges: Vec<(Arrow, Finding)>) -> bool {
        let any = !edges.is_empty();
        for ((cause, effect), finding) in edges {
            self.dag.parents[effect].retain(|&parent| parent != cause);
            self.near[cause].retain(|&other| other != effect);
            self.near[effect].retain(|&other| other != cause);
            self.separated
                .insert((cause.min(effect), cause.max(effect)), finding);
        }
        any
    }

    pub fn separation(&self, a: usize, b: usize) -> Option<&Finding> {
        self.separated.get(&(a.min(b), a.max(b)))
    }
}

/// What the additive score makes of the table.
pub struct Draft {
    blankets: Vec<Vec<usize>>,
    dag: Dag,
}

impl Draft {
    pub fn new(additive: &Additive, knowledge: &Knowledge, progress: Progress) -> Self {
        let columns = knowledge.tiers.len();
        let blankets = progress.each("screening", 0..columns, |column| additive.blanket(column));
        let pairs = blankets
            .iter()
            .enumerate()
            .flat_map(|(a, blanket)| blanket.iter().map(move |&b| (a, b)));
        let blankets = neighbours(knowledge, pairs);
        progress.report("ordering", 0, 1 + WIDENINGS);
        let mut order = Order::new(additive, knowledge, &blankets, knowledge.first_order());
        order.optimise();
        Self {
            dag: order.dag(),
            blankets,
        }
    }

    /// The mean number of a column's neighbours.
    pub fn degree(&self) -> f64 {
        2.0 * self.dag.arrows().count() as f64 / self.blankets.len() as f64
    }
}

fn neighbours(knowledge: &Knowledge, pairs: impl Iterator<Item = Arrow>) -> Vec<Vec<usize>> {
    let mut near = vec![Vec::new(); knowledge.tiers.len()];
    for (a, b) in pairs.chain(knowledge.required.iter().copied()) {
        (near[a], near[b]) = (with(&near[a], b), with(&near[b], a));
    }
    near
}

impl Skeleton<'_> {
    pub fn find(
        &self,
        Draft {
            blankets: near,
            dag,
        }: Draft,
    ) -> Found {
        let mut found = Found {
            near: neighbours(self.knowledge, dag.arrows()),
            dag,
            separated: BTreeMap::new(),
        };
        self.reorder(&mut found);

        let mut suspects = self.suspects(&found, &near);
        for round in 0..WIDENINGS {
            self.progress.report("ordering", 1 + round, 1 + WIDENINGS);
            let likely = suspects
                .iter()
                .filter(|suspect| suspect.0 > 0.0)
                .map(|suspect| suspect.1);
            found.near = neighbours(self.knowledge, found.dag.arrows().chain(likely));
            if !self.reorder(&mut found) {
                break;
            }
            suspects = self.suspects(&found, &near);
        }
        loop {
            found.near = neighbours(self.knowledge, found.dag.arrows());
            if !self.prune(&mut found) {
                break;
            }
            self.reorder(&mut found);
        }
        let added = self.complete(&mut found, &suspects);
        found.remove(self.separations(&found, added));
        // A new parent can show that an old one only stood in for it.
        let each =
            |child| self.needless_parents(child, found.dag.parents[child].clone(), usize::MAX);
        found.remove(parallel::jobs(found.dag.by_parents(), each).concat());
        found
    }

    /// Searches the orders again, by the likelihood. Tells whether any parent changed.
    fn reorder(&self, found: &mut Found) -> bool {
        let sequence = found.dag.sequence.clone();
        let mut order = Order::new(self.likelihood, self.knowledge, &found.near, sequence);
        order.optimise();
        let before = std::mem::replace(&mut found.dag, order.dag());
        before.parents != found.dag.parents
    }

    /// Absent arrows that would close no cycle, each with the support for it, the most first.
    fn suspects(&self, Found { dag, .. }: &Found, blankets: &[Vec<usize>]) -> Vec<(f64, Arrow)> {
        let columns = dag.parents.len();
        let mut suspects = parallel::jobs(0..columns, |child| {
            let descendants = dag.descendants(child);
            let is_open = |&c: &usize| {
                !descendants[c] && !dag.joins(c, child) && self.knowledge.allows(c, child)
            };
            let open = Vec::from_iter((0..columns).filter(is_open));
            let supports = self.likelihood.supports(child, &dag.parents[child], &open);
            let mut suspects =
                Vec::from_iter(open.into_iter().zip(supports).map(|(other, support)| {
                    // Only the additive score has seen every row.
                    let in_blanket = blankets[child].contains(&other);
                    let additive = in_blanket
                        .then(|| self.additive.support(child, &dag.parents[child], other));
                    (
                        additive.map_or(support, |additive| additive.max(support)),
                        (other, child),
                    )
                }));
            suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
            suspects.truncate(SUSPECTS);
            suspects
        })
        .concat();
        suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
        suspects
    }

    /// Removes edges that a test finds needless. Tells whether there were any.
    ///
    /// A removal may change the order and so void other tests. The likeliest to go come first.
    fn prune(&self, found: &mut Found) -> bool {
        let dag = &found.dag;
        let needless = |most: usize| {
            let each = |child| self.needless_parents(child, dag.parents[child].clone(), most);
            self.progress
                .each("testing", dag.by_parents().into_iter(), each)
                .concat()
        };
        let mut removed = needless(1);
        if removed.is_empty() {
            removed = self.separations(found, dag.arrows().collect());
        }
        if removed.is_empty() {
            removed = needless(usize::MAX);
        }
        found.remove(removed)
    }

    /// Tests the `most` weakest parents. They go one at a time, since of two near copies each makes
    /// the other look needless.
    fn needless_parents(
        &self,
        child: usize,
        mut parents: Vec<usize>,
        most: usize,
    ) -> Vec<(Arrow, Finding)> {
        let mut removed = Vec::new();
        loop {
            let optional = parents
                .iter()
                .rev()
                .filter(|&&parent| !self.knowledge.requires(parent, child));
            let mut findings = optional
                .take(most)
                .map(|&parent| (parent, self.evidence.weigh(parent, child, &parents)));
            let Some((parent, finding)) =
                findings.find(|(_, finding)| finding.is_independent(self.evidence.alpha))
            else {
                return removed;
            };
            parents = without(&parents, parent);
            removed.push(((parent, child), finding));
        }
    }

    fn separations(&self, found: &Found, arrows: Vec<Arrow>) -> Vec<(Arrow, Finding)> {
        let separated = parallel::jobs(arrows, |arrow| {
            Some((arrow, self.separation(found, arrow)?))
        });
        separated.into_iter().flatten().collect()
    }

    /// A hidden cause, or a wrong order, makes a collider pass for a parent. Conditioning on it
    /// then joins two columns that are independent without it, and the three form a triangle.
    fn separation(&self, Found { dag, .. }: &Found, (cause, effect): Arrow) -> Option<Finding> {
        if self.knowledge.requires(cause, effect) {
            return None;
        }
        let others = without(&dag.parents[effect], cause);
        let shared = others.iter().filter(|&&other| dag.joins(other, cause));
        let support = |given: &[usize]| {
            self.additive
                .support(effect, given, cause)
                .max(self.additive.support(cause, given, effect))
        };
        let sets = shared
            .map(|&other| without(&others, other))
            .map(|given| (support(&given), given));
        let (_, given) = sets
            .filter(|set| set.0 < 0.0)
            .min_by(|a, b| a.0.total_cmp(&b.0))?;
        let finding = self.evidence.weigh(cause, effect, &given);
        finding
            .is_independent(CLEARLY.max(self.evidence.alpha))
            .then_some(finding)
    }

    /// Adds and returns the edges that only the test can see. Each column's candidates share the level.
    fn complete(&self, found: &mut Found, suspects: &[(f64, Arrow)]) -> Vec<Arrow> {
        let (dag, columns) = (&found.dag, found.near.len());
        let (mut candidates, mut count) = (vec![Vec::new(); columns], 0);
        for &(support, (a, b)) in suspects {
            let (cause, effect) = if dag.later(a, b) == b { (a, b) } else { (b, a) };
            let is_wanted =
                count < SPARE_TESTS || (support > 0.0 && candidates[effect].len() < SUSPECTS / 2);
            let is_settled = dag.joins(a, b) || found.separation(a, b).is_some();
            if is_wanted
                && !is_settled
                && self.knowledge.allows(cause, effect)
                && candidates[effect].iter().all(|&(known, _)| known != cause)
            {
                candidates[effect].push((cause, support));
                count += 1;
            }
        }
        let level = self.evidence.alpha / (columns - 1) as f64;
        let families = found.dag.parents.iter_mut().zip(candidates).enumerate();
        self.progress
            .each("testing", families, |(child, (parents, candidates))| {
                let scored = parents.len();
                for (cause, support) in candidates {
                    if support <= 0.0 && self.evidence.is_hopeless(cause, child, parents) {
                        continue;
                    }
                    let finding = self.evidence.weigh(cause, child, parents);
                    // A test that had to leave out a parent may be seeing that parent's effect.
                    if finding.is_dependent(level) && finding.given.len() == parents.len() {
                        parents.push(cause);
                    }
                }
                Vec::from_iter(parents[scored..].iter().map(|&cause| (cause, child)))
            })
            .concat()
    }
}
