//! The search over causal orders. In an order, each column takes its best parents from the
//! neighbours that stand before it, so every order is an acyclic graph.

use std::collections::VecDeque;
use std::sync::Arc;

use super::knowledge::{Arrow, Knowledge};
use super::score::{Family, Score};
use crate::numeric::parallel;

/// A smaller gain, in nats, is rounding or an unfinished iteration.
const LEAST_GAIN: f64 = 0.01;

#[derive(Clone)]
pub struct Order<'a> {
    score: &'a dyn Score,
    reach: f64,
    knowledge: &'a Knowledge,
    /// For each column, the sorted columns that it may be joined to. The relation is symmetric.
    near: &'a [Vec<usize>],
    sequence: Vec<usize>,
    position: Vec<usize>,
    families: Vec<Arc<Family>>,
}

/// A graph with no cycle, and an order in which every parent stands before its child.
pub struct Dag {
    pub sequence: Vec<usize>,
    position: Vec<usize>,
    /// The strongest first.
    pub parents: Vec<Vec<usize>>,
}

impl Dag {
    pub fn arrows(&self) -> impl Iterator<Item = Arrow> {
        let families = self.parents.iter().enumerate();
        families.flat_map(|(child, parents)| parents.iter().map(move |&parent| (parent, child)))
    }

    /// The columns, those with the most parents first: the order in which to start work on them.
    pub fn by_parents(&self) -> Vec<usize> {
        let mut columns = Vec::from_iter(0..self.parents.len());
        columns.sort_by_key(|&column| std::cmp::Reverse(self.parents[column].len()));
        columns
    }

    pub fn joins(&self, a: usize, b: usize) -> bool {
        self.parents[a].contains(&b) || self.parents[b].contains(&a)
    }

    pub fn later(&self, a: usize, b: usize) -> usize {
        if self.position[a] > self.position[b] {
            a
        } else {
            b
        }
    }

    pub fn neighbours(&self) -> Vec<Vec<usize>> {
        let mut neighbours = self.parents.clone();
        self.arrows()
            .for_each(|(parent, child)| neighbours[parent].push(child));
        neighbours
    }

    /// For each column, whether it is `column` or one of its effects, direct or not.
    pub fn descendants(&self, column: usize) -> Vec<bool> {
        let mut found = vec![false; self.parents.len()];
        for &other in &self.sequence {
            found[other] = other == column || self.parents[other].iter().any(|&p| found[p]);
        }
        found
    }
}

impl<'a> Order<'a> {
    pub fn new(
        score: &'a dyn Score,
        knowledge: &'a Knowledge,
        near: &'a [Vec<usize>],
        sequence: Vec<usize>,
    ) -> Self {
        let (position, families) = (vec![0; near.len()], Vec::new());
        let mut order = Self {
            score,
            reach: score.reach(),
            knowledge,
            near,
            sequence,
            position,
            families,
        };
        order.renumber();
        order.families = parallel::jobs(0..near.len(), |column| order.family(column));
        order
    }

    pub fn dag(&self) -> Dag {
        Dag {
            sequence: self.sequence.clone(),
            position: self.position.clone(),
            parents: self
                .families
                .iter()
                .map(|family| family.parents.clone())
                .collect(),
        }
    }

    /// Moves single columns while that gains (BOSS). Then escapes the local
    /// optimum by forcing each pair round in turn, and keeps what comes out better.
    pub fn optimise(&mut self) {
        // The first sweep asks for most of the fits, and here they can run side by side.
        parallel::jobs(0..self.near.len(), |column| self.best_place(column, None));
        self.climb(self.sequence.clone(), None);
        loop {
            let pairs = self
                .near
                .iter()
                .enumerate()
                .flat_map(|(a, near)| near.iter().map(move |&b| (a, b)));
            let arrows =
                Vec::from_iter(pairs.filter(|&(a, b)| self.position[a] < self.position[b]));
            let margins = parallel::jobs(&arrows, |&arrow| self.margin(arrow));
            let mut doubtful = Vec::from_iter(margins.into_iter().zip(arrows));
            doubtful.retain(|&(margin, _)| margin < -LEAST_GAIN);
            doubtful.sort_by(|a, b| a.0.total_cmp(&b.0));
            if doubtful.is_empty() {
                return;
            }
            for (_, arrow) in doubtful {
                let better = self
                    .reversed(arrow)
                    .filter(|other| other.lead(self) > LEAST_GAIN);
                if let Some(other) = better {
                    *self = other;
                    self.climb(vec![arrow.0, arrow.1], None);
                }
            }
        }
    }

    /// How far this order beats the best one found with the arrow's ends the other way round.
    pub fn margin(&self, arrow: Arrow) -> f64 {
        self.reversed(arrow)
            .map_or(f64::INFINITY, |other| self.lead(&other))
    }

    fn lead(&self, other: &Self) -> f64 {
        self.families
            .iter()
            .zip(&other.families)
            .map(|(a, b)| a.gain - b.gain)
            .sum()
    }

    /// `None` if the knowledge rules out the reversal.
    fn reversed(&self, (cause, effect): Arrow) -> Option<Self> {
        let mut alone = self.clone();
        let moved = alone.tuck(effect, cause)?;
        // Turned alone, the arrow would meet its cause's own parents in colliders. Turning those
        // too, up to the roots, gives the graph that implies the same independences.
        let (mut upstream, mut also_moved) = (alone.clone(), Vec::new());
        let mut turned = vec![(cause, effect)];
        while let Some((below, above)) = turned.pop() {
            let parents = &self.families[below].parents;
            let is_shielded = |&a: &usize| parents.iter().all(|&b| a == b || self.joins(a, b));
            for &parent in parents
                .iter()
                .filter(|&p| !self.joins(*p, above) && is_shielded(p))
            {
                if let Some(moved) = upstream.tuck(below, parent) {
                    also_moved.extend(moved);
                    turned.push((parent, below));
                }
            }
        }
        let pinned = Some((effect, cause));
        if self.lead(&alone) < self.reach {
            alone.climb(moved.clone(), pinned);
        }
        if also_moved.is_empty() || upstream.position[effect] > upstream.position[cause] {
            return Some(alone);
        }
        if self.lead(&upstream) < self.reach {
            upstream.climb([moved, also_moved].concat(), pinned);
        }
        Some(if upstream.lead(&alone) > 0.0 {
            upstream
        } else {
            alone
        })
    }

    fn joins(&self, a: usize, b: usize) -> bool {
        self.families[a].parents.contains(&b) || self.families[b].parents.contains(&a)
    }

    /// Puts `late` just before `early`, with those of its ancestors that stand between them.
    /// Returns the columns whose parents changed.
    fn tuck(&mut self, late: usize, early: usize) -> Option<Vec<usize>> {
        let (start, end) = (self.position[early], self.position[late]);
        let between = self.sequence.get(start + 1..end)?;
        let split = |with_parents: bool| {
            let (mut carried, mut left) = (vec![late], Vec::new());
            for &column in between.iter().rev() {
                let leads_to = |&other: &usize| {
                    self.knowledge.precedes(column, other)
                        || (with_parents && self.families[other].parents.contains(&column))
                };
                if carried.iter().any(leads_to) {
                    &mut carried
                } else {
                    &mut left
                }
                .push(column);
            }
            (!carried
                .iter()
                .any(|&column| self.knowledge.precedes(early, column)))
            .then_some((carried, left))
        };
        let (carried, left) = split(true).or_else(|| split(false))?;
        let block = carried
            .iter()
            .rev()
            .chain([&early])
            .chain(left.iter().rev());
        self.sequence.splice(start..=end, block.copied());
        Some(self.refresh(&carried))
    }

    /// Moves each waiting column to its best place. A move sends those that it affects back to wait.
    fn climb(&mut self, waiting: Vec<usize>, pinned: Option<Arrow>) {
        let mut waiting = VecDeque::from(waiting);
        while let Some((at, place)) =
            parallel::first(waiting.len(), |at| self.best_place(waiting[at], pinned))
        {
            let column = waiting[at];
            waiting.drain(..=at);
            self.sequence.remove(self.position[column]);
            self.sequence.insert(place, column);
            for changed in self.refresh(&[column]) {
                if changed != column && !waiting.contains(&changed) {
                    waiting.push_back(changed);
                }
            }
        }
    }

    /// The place that gains most, if any does. Only passing a neighbour changes the score.
    fn best_place(&self, column: usize, pinned: Option<Arrow>) -> Option<usize> {
        let (here, mut best) = (self.position[column], (LEAST_GAIN, None));
        let is_fixed = |a, b| self.knowledge.precedes(a, b) || pinned == Some((a, b));
        let mut walk = |places: &mut dyn Iterator<Item = usize>| {
            let mut gain_of_others = 0.0;
            for place in places {
                let (other, is_ahead) = (self.sequence[place], place > here);
                if if is_ahead {
                    is_fixed(column, other)
                } else {
                    is_fixed(other, column)
                } {
                    break;
                }
                if self.near[column].binary_search(&other).is_err() {
                    continue;
                }
                let [theirs, own] = parallel::pair([other, column], |child| {
                    self.family_among(child, |c| match child == column {
                        true => self.position[c] < place + usize::from(is_ahead),
                        false if c == column => !is_ahead,
                        false => self.position[c] < place,
                    })
                });
                gain_of_others += theirs.gain - self.families[other].gain;
                let gain = gain_of_others + own.gain - self.families[column].gain;
                if gain > best.0 {
                    best = (gain + LEAST_GAIN, Some(place));
                }
                if gain < -self.reach {
                    break;
                }
            }
        };
        walk(&mut (0..here).rev());
        walk(&mut (here + 1..self.sequence.len()));
        best.1
    }

    /// Brings everything up to date after `moved` have moved. Returns those with new parents.
    fn refresh(&mut self, moved: &[usize]) -> Vec<usize> {
        self.renumber();
        let mut changed = Vec::new();
        for &column in moved
            .iter()
            .flat_map(|column| self.near[*column].iter().chain([column]))
        {
            let family = self.family(column);
            if family.parents != self.families[column].parents {
                changed.push(column);
            }
            self.families[column] = family;
        }
        changed
    }

    fn renumber(&mut self) {
        for (place, &column) in self.sequence.iter().enumerate() {
            self.position[column] = place;
        }
    }

    fn family(&self, child: usize) -> Arc<Family> {
        self.family_among(child, |other| self.position[other] < self.position[child])
    }

    fn family_among(&self, child: usize, is_before: impl Fn(usize) -> bool) -> Arc<Family> {
        let near = self.near[child].iter().copied();
        let allowed = near.filter(|&other| is_before(other) && self.knowledge.allows(other, child));
        self.score.family(child, &Vec::from_iter(allowed))
    }
}
