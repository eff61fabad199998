//! Which edges have earned a direction.
//!
//! The best order directs every edge, but on real tables the likelihood is never quite right and
//! its small preferences are no better than chance. So an arrow must beat its reverse by a margin,
//! which is smaller where two signs that need no model agree with it, and larger where they do not.

use std::collections::BTreeMap;

use super::evidence::Evidence;
use super::knowledge::{Arrow, Knowledge};
use super::memo::without;
use super::order::{Dag, Order};
use super::score::{Additive, Likelihood};
use super::skeleton::Found;
use crate::numeric::parallel;

// These were set on the development tables of `benches.graph`; docs/discover.md has the formula.
/// The usual margin in nats, for each root of the rows, and the least that any arrow needs.
const USUAL_MARGIN: f64 = 0.8;
const LEAST_MARGIN: f64 = 3.0;
/// How far each sign moves the logarithm of the margin, and the most that they can raise it.
const WITNESS_WEIGHT: f64 = 2.0;
const TAPER_WEIGHT: f64 = 1.5;
const MOST_DOUBT: f64 = 2.0;
/// A witness with less to say, in nats, is not named as the reason for an arrow, nor tested.
const LEAST_TESTIMONY: f64 = 3.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Unknown,
    /// Tests point into both ends, as they would if a hidden column caused both.
    Conflict,
    Knowledge,
    /// The effect also depends on this other column, which the cause does not.
    Collider(usize),
    FunctionalForm,
    /// The other way would close a cycle, or make a collider that the data do not show.
    Implied,
}

pub struct Arrows<'a> {
    pub found: &'a Found,
    pub additive: &'a Additive<'a>,
    pub likelihood: &'a Likelihood<'a>,
    pub knowledge: &'a Knowledge,
    pub evidence: &'a Evidence<'a>,
}

/// The case for one arrow of the best order.
struct Case {
    arrow: Arrow,
    /// How far the likelihood prefers it to its reverse, in nats.
    margin: f64,
    /// The factor by which the signs move the margin that it needs.
    doubt: f64,
    /// Its basis if it has that margin.
    basis: Direction,
    /// A column that tests show to meet the effect in the cause, against the arrow.
    rival: Option<usize>,
}

impl Arrows<'_> {
    /// Each edge of the graph that was found, with its cause first if that is known.
    pub fn direct(&self) -> BTreeMap<Arrow, Direction> {
        let dag = &self.found.dag;
        let order = Order::new(
            self.likelihood,
            self.knowledge,
            &self.found.near,
            dag.sequence.clone(),
        );
        let neighbours = dag.neighbours();
        let cases = parallel::jobs(dag.arrows(), |arrow| self.case(arrow, &order, &neighbours));

        // Where most arrows win clearly, the model suits the table and the rest need less. A few
        // doubtful edges are counted in, since a small graph can look clear by chance.
        let usual = USUAL_MARGIN * (self.likelihood.rows() as f64).sqrt();
        let open = cases
            .iter()
            .filter(|case| case.basis != Direction::Knowledge);
        let unclear = open.clone().filter(|case| case.margin < usual).count();
        let unclear_share = (unclear + 4) as f64 / (open.count() + 4) as f64;
        let usual = usual * (2.0 * unclear_share).min(1.0).powi(2);

        let verdict = |case: &Case| match case.basis {
            Direction::Conflict => Direction::Conflict,
            basis if case.margin > (usual * case.doubt).max(LEAST_MARGIN) => basis,
            _ => Direction::Unknown,
        };
        let mut directions =
            BTreeMap::from_iter(cases.iter().map(|case| (case.arrow, verdict(case))));
        for Case {
            arrow: (cause, effect),
            rival,
            ..
        } in cases
        {
            if let Some(rival) = rival {
                self.point_into((rival, cause), effect, &mut directions);
            }
        }
        imply(dag, &neighbours, &mut directions);
        directions
    }

    fn case(&self, arrow: Arrow, order: &Order, neighbours: &[Vec<usize>]) -> Case {
        let ((cause, effect), dag) = (arrow, &self.found.dag);
        if !self.knowledge.allows(effect, cause) {
            return Case {
                arrow,
                margin: f64::INFINITY,
                doubt: 1.0,
                basis: Direction::Knowledge,
                rival: None,
            };
        }
        let mut near = [&neighbours[cause][..], &neighbours[effect]].concat();
        near.sort_unstable();
        near.dedup();
        near.retain(|&other| other != cause && other != effect);
        let (support, against) = (
            self.witnesses(cause, effect, &near),
            self.witnesses(effect, cause, &near),
        );
        let strength =
            |witnesses: &[(f64, usize)]| witnesses.iter().map(|w| w.0).sum::<f64>().sqrt();
        let testimony = strength(&support) - strength(&against);
        let tapers = |column| f64::from(u8::from(self.likelihood.tapers(column)));
        let signs = WITNESS_WEIGHT * testimony.signum() * testimony.abs().ln_1p()
            + TAPER_WEIGHT * (tapers(effect) - tapers(cause));

        let partners = Vec::from_iter(
            dag.parents[effect]
                .iter()
                .copied()
                .filter(|&p| p != cause && !dag.joins(p, cause)),
        );
        let witness = support
            .iter()
            .filter(|w| w.0 > LEAST_TESTIMONY)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        let is_confirmed = |&partner: &usize| {
            self.is_collider(
                partner,
                effect,
                cause,
                &dag.parents[dag.later(cause, partner)],
            )
        };
        let rival = self.rival(arrow, &neighbours[cause], &against);
        let basis = match (rival, partners.first().copied().or(witness.map(|w| w.1))) {
            (Some(_), _) if partners.iter().any(is_confirmed) => Direction::Conflict,
            (Some(_), _) => Direction::Unknown,
            (None, Some(other)) => Direction::Collider(other),
            (None, None) => Direction::FunctionalForm,
        };
        let (doubt, rival) = (
            (-signs).exp().min(MOST_DOUBT),
            rival.filter(|_| basis == Direction::Conflict),
        );
        let margin = order.margin(arrow) / self.evidence.design_effect(cause, effect);
        Case {
            arrow,
            margin,
            doubt,
            basis,
            rival,
        }
    }

    /// A neighbour of the cause that forms a collider there with the effect, and so depends on the
    /// effect even given its parents, which the graph denies.
    fn rival(
        &self,
        (cause, effect): Arrow,
        neighbours: &[usize],
        against: &[(f64, usize)],
    ) -> Option<usize> {
        let dag = &self.found.dag;
        let parents = |other: usize| {
            without(
                &without(&dag.parents[dag.later(other, effect)], other),
                effect,
            )
        };
        // Tests are dear, so the Gram matrix or an earlier test must point to it first.
        let is_suspect = |other: usize| {
            let left = || {
                self.additive
                    .information(other, effect, &parents(other), self.likelihood.rows())
            };
            self.found
                .separation(other, effect)
                .is_some_and(|finding| !finding.given.contains(&cause))
                || (against
                    .iter()
                    .any(|witness| witness.1 == other && witness.0 > LEAST_TESTIMONY)
                    && left() > LEAST_TESTIMONY)
        };
        let is_denied = |other: usize| {
            self.evidence
                .weigh(other, effect, &parents(other))
                .is_dependent(self.evidence.alpha / 10.0)
        };
        neighbours.iter().copied().find(|&other| {
            other != effect
                && !dag.joins(other, effect)
                && is_suspect(other)
                && self.is_collider(other, cause, effect, &[])
                && is_denied(other)
        })
    }

    /// The columns that depend on `cause` far more given `effect` than alone, and by how many nats.
    ///
    /// That marks a collider even where the two are not quite independent, as real columns seldom
    /// are. Were the arrow the other way, holding `effect` fixed would weaken their dependence.
    fn witnesses(&self, cause: usize, effect: usize, near: &[usize]) -> Vec<(f64, usize)> {
        let rows = self.likelihood.rows();
        let information =
            |other, given: &[usize]| self.additive.information(cause, other, given, rows);
        let testimony = |&other: &usize| {
            (
                information(other, &[effect]) - 2.0 * information(other, &[]),
                other,
            )
        };
        near.iter()
            .map(testimony)
            .filter(|witness| witness.0 > 0.0)
            .collect()
    }

    /// Whether tests find `a` and `b` independent without `middle`, and dependent with it. They are
    /// given the set that separated them, if one did, and otherwise `given`.
    fn is_collider(&self, a: usize, middle: usize, b: usize, given: &[usize]) -> bool {
        let given = self
            .found
            .separation(a, b)
            .map_or(given, |finding| &finding.given);
        let alpha = self.evidence.alpha;
        !given.contains(&middle)
            && self.evidence.weigh(a, b, given).is_independent(alpha)
            && self
                .evidence
                .weigh(a, b, &[&[middle], given].concat())
                .is_dependent(alpha / 10.0)
    }

    /// Directs the other arm of a collider that the order could not hold, if that is free to turn.
    fn point_into(
        &self,
        (from, into): Arrow,
        other: usize,
        directions: &mut BTreeMap<Arrow, Direction>,
    ) {
        let tiers = &self.knowledge.tiers;
        // With no other parent, `from` becomes a root, so neither a cycle nor a path can pass it.
        let can_turn = self.found.dag.parents[from] == [into]
            && self.knowledge.allows(from, into)
            && (tiers[from].is_none() || tiers[from] == tiers[into]);
        if can_turn && directions.get(&(into, from)) == Some(&Direction::Unknown) {
            directions.remove(&(into, from));
            directions.insert((from, into), Direction::Collider(other));
        } else if let Some(direction @ Direction::Unknown) = directions.get_mut(&(from, into)) {
            *direction = Direction::Collider(other);
        }
    }
}

/// Meek's first two rules. The second, that there is no cycle, directs an edge. The first, that
/// there is no further collider, fails too often on real tables, and only names an arrow's basis.
fn imply(dag: &Dag, neighbours: &[Vec<usize>], directions: &mut BTreeMap<Arrow, Direction>) {
    loop {
        let is_arrow = |a, b| {
            directions
                .get(&(a, b))
                .is_some_and(|d| !matches!(d, Direction::Unknown | Direction::Conflict))
        };
        let is_implied = |&(&(cause, effect), direction): &(&Arrow, &Direction)| {
            let closes = |&other: &usize| is_arrow(cause, other) && is_arrow(other, effect);
            let continues = |&other: &usize| is_arrow(other, cause) && !dag.joins(other, effect);
            match direction {
                Direction::Unknown => neighbours[cause].iter().any(closes),
                Direction::FunctionalForm => neighbours[cause]
                    .iter()
                    .any(|other| closes(other) || continues(other)),
                _ => false,
            }
        };
        let implied = Vec::from_iter(
            directions
                .iter()
                .filter(is_implied)
                .map(|(&arrow, _)| arrow),
        );
        if implied.is_empty() {
            return;
        }
        directions.extend(implied.into_iter().map(|arrow| (arrow, Direction::Implied)));
    }
}
