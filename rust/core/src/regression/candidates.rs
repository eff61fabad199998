//! Which terms to try next, and which of them the residuals call for.
//!
//! Terms come in chains, one for each variable, pair or triple, with rungs of rising complexity.
//! A chain grows to its last rung that shows signal and then one more, which is the undersmoothing.

use std::ops::Range;

use super::least_squares::Correlations;
use super::terms::{Factor, Term, Variable, term};
use super::{Columns, knob};
use crate::tails;

/// With at most this many pairs, each is tried as a curved surface from the start.
const MAX_SURFACES: usize = 10;
/// With at most this many variables, every triple is tried.
const MAX_TRIPLE_VARIABLES: usize = 7;
/// Interactions that involve categories are tried up to this many terms.
const MAX_LEVEL_PRODUCTS: usize = 400;
/// Chains that gain less than this share of the best one wait: it may explain their signal.
const WAIT_SHARE: f64 = 0.22;

struct Chain {
    variables: Vec<u16>,
    /// The rungs already in the model.
    depth: usize,
    /// The rungs to try while none is.
    horizon: usize,
    /// Whether the last look found nothing, so that only a full scan looks again.
    dormant: bool,
}

pub struct Candidates {
    chains: Vec<Chain>,
    /// The number of the design's own variables; later ones are derived from them.
    columns: usize,
    rows: usize,
    interactions: bool,
    level_products: usize,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// The most terms to choose.
    pub room: usize,
    /// Signal not worth a term, in units of the noise.
    pub negligible: f64,
    /// Whether to look at dormant chains too.
    pub everything: bool,
    /// Whether an index may be offered in place of terms.
    pub may_curve: bool,
}

/// What one look at the residuals found.
#[derive(Default)]
pub struct Choice {
    pub terms: Vec<Term>,
    /// A residual, and the weights of a linear index along which it curves.
    pub curved_direction: Option<(usize, Vec<(Term, f64)>)>,
}

/// The explained sum of squares in units of the noise, and its mean if there is nothing to explain.
#[derive(Clone, Copy, Default)]
struct Signal {
    explained: f64,
    expected: f64,
}

impl Signal {
    fn add(&mut self, other: Self) {
        self.explained += other.explained;
        self.expected += other.expected;
    }

    fn excess(self) -> f64 {
        self.explained - self.expected
    }

    /// The Wilson-Hilferty normal score of a chi-square.
    fn score(self) -> f64 {
        if self.excess() <= 0.0 {
            return 0.0;
        }
        let variance = 2.0 / (9.0 * self.expected);
        ((self.explained / self.expected).cbrt() - 1.0 + variance) / variance.sqrt()
    }
}

impl Candidates {
    /// Without `thorough`, interactions are tried only where there are few.
    pub fn new(columns: usize, rows: usize, thorough: bool) -> Self {
        Self {
            chains: Vec::new(),
            columns,
            rows,
            interactions: thorough || columns <= MAX_TRIPLE_VARIABLES,
            level_products: 0,
        }
    }

    /// Adds the chains of the last of `variables`.
    pub fn admit(&mut self, variables: &[&Variable]) {
        let (partners, rows) = (self.columns, self.rows);
        let new = variables.len() as u16 - 1;
        let reach = (1.2 * (rows as f64 / partners.max(1) as f64).sqrt()).clamp(
            6.0,
            if partners > 8 && (new as usize) < partners {
                6.0
            } else {
                24.0
            },
        );
        let horizon = (0..)
            .find(|&rung| waves(rung).end as f64 > reach)
            .unwrap_or(0)
            + 1;
        self.chains.push(Chain {
            variables: vec![new],
            depth: 0,
            horizon,
            dormant: false,
        });
        if !self.interactions {
            return;
        }
        let derived = new as usize >= partners;
        let surfaces = !derived && partners * (partners - 1) / 2 <= MAX_SURFACES;
        for other in 0..new.min(partners as u16) {
            self.admit_product(variables, vec![other, new], if surfaces { 4 } else { 1 });
            if !derived && partners <= MAX_TRIPLE_VARIABLES {
                (0..other)
                    .for_each(|third| self.admit_product(variables, vec![third, other, new], 1));
            }
        }
    }

    fn admit_product(&mut self, all: &[&Variable], variables: Vec<u16>, horizon: usize) {
        let widths = variables
            .iter()
            .map(|&v| all[v as usize])
            .map(|v| if v.axis.is_some() { 1 } else { v.max_order() });
        let width: usize = widths.product();
        if width > 1 {
            if self.level_products + width > MAX_LEVEL_PRODUCTS {
                return;
            }
            self.level_products += width;
        }
        self.chains.push(Chain {
            variables,
            depth: 0,
            horizon,
            dormant: false,
        });
    }

    /// Terms that `model` lacks. `noise` is each residual's variance.
    pub fn choose(
        &mut self,
        variables: &[&Variable],
        model: &[Term],
        residuals: &Columns,
        noise: &[f64],
        limits: Limits,
    ) -> Choice {
        let Limits {
            room,
            negligible: matters,
            ..
        } = limits;
        let known = rustc_hash::FxHashSet::from_iter(model);
        let (mut terms, mut rungs, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        let mut scratch = Vec::new();
        for chain in &self.chains {
            let first = rungs.len();
            let end = if chain.depth == 0 {
                chain.horizon
            } else {
                chain.horizon.max(chain.depth + 2)
            };
            for rung in (chain.depth..end).filter(|_| limits.everything || !chain.dormant) {
                let start = terms.len();
                chain.rung(variables, rung, &mut scratch);
                terms.extend(
                    scratch
                        .drain(..)
                        .filter(|term| chain.variables.len() > 1 || !known.contains(term)),
                );
                rungs.push(start..terms.len());
            }
            spans.push(first..rungs.len());
        }
        let sums = Correlations::new(variables, &terms, residuals);
        let signals = Vec::from_iter(rungs.iter().map(|rung| {
            signal(&sums, &terms, rung.clone(), noise, |v| {
                known.contains(&term(&[Factor::Bend(v)]))
            })
        }));

        let thresholds = [1, 2, 3].map(|arity| {
            let rivals = self
                .chains
                .iter()
                .filter(|chain| chain.variables.len() == arity)
                .count();
            tails::normal_score(knob("FALSE", 0.07) / (rivals + 2) as f64 / arity as f64)
        });
        let mut offers = Vec::new();
        for (index, span) in spans.iter().enumerate() {
            let chain = &self.chains[index];
            // A chain that is already in has no rivals to be mistaken for.
            let threshold = if chain.depth > 0 {
                knob("OPEN", 1.7)
            } else {
                thresholds[chain.variables.len() - 1]
            };
            if let Some((count, signal)) = best_prefix(&signals[span.clone()], threshold, matters) {
                offers.push((signal.excess(), index, count));
            } else {
                self.chains[index].dormant = self.chains[index].variables.len() > 1;
            }
        }
        offers.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = offers.first().map_or(0.0, |offer| offer.0);
        offers
            .iter()
            .for_each(|offer| self.chains[offer.1].dormant = false);
        let mut choice = Choice::default();

        // Signal spread over many products may be one curved index, which needs far fewer terms.
        let pairs = self.chains.iter().zip(&spans).filter(|(chain, span)| {
            chain.variables.len() == 2 && chain.depth == 0 && !span.is_empty()
        });
        let (mut spread, mut strongest) = (Signal::default(), 0.0f64);
        for signal in pairs.map(|(_, span)| signals[span.start]) {
            spread.add(signal);
            strongest = strongest.max(signal.excess());
        }
        if limits.may_curve
            && limits.everything
            && spread.score() > 2.0
            && spread.excess() > matters.max(2.0 * strongest).max(0.5 * best)
        {
            choice.curved_direction = curved_direction(variables.len(), &terms, &sums, noise);
            if choice.curved_direction.is_some() {
                return choice;
            }
        }
        let mut grow = |chain: &mut Chain, count: usize, terms: &mut Vec<Term>| {
            for _ in 0..count {
                chain.rung(variables, chain.depth, &mut scratch);
                scratch.retain(|term| !known.contains(term));
                if terms.len() + scratch.len() > room {
                    return scratch.clear();
                }
                terms.append(&mut scratch);
                chain.depth += 1;
            }
        };
        for &(offer, index, count) in offers
            .iter()
            .take_while(|offer| offer.0 >= knob("WAIT", WAIT_SHARE) * best)
        {
            let chain = &mut self.chains[index];
            // Effects of single columns are the likeliest, and others may only be echoing them.
            if (chain.variables.len() > 1 || chain.variables[0] as usize >= self.columns)
                && offer < knob("WAIT2", 0.75) * best
            {
                continue;
            }
            let ahead = (chain.variables.len() == 1 || chain.depth + count > 1)
                && offer > knob("AHEAD", 25.0);
            // A new product goes alone, so that a jump in its slope can be found before it is smeared.
            let most = if chain.variables.len() > 1
                && chain.depth == 0
                && signals[spans[index].start].excess() > 0.3 * offer
            {
                1
            } else {
                usize::MAX
            };
            grow(
                chain,
                most.min(count + usize::from(ahead)),
                &mut choice.terms,
            );
        }

        // Signal too thin to show in any one chain may show in the next rungs of them all.
        for arity in 1..=1 + usize::from(limits.everything) {
            let family = Vec::from_iter(
                (0..spans.len()).filter(|&index| self.chains[index].variables.len() == arity),
            );
            let filled =
                |index: usize| spans[index].clone().filter(|&rung| !rungs[rung].is_empty());
            let (mut rest, mut sizes) = ([Signal::default(); 3], [0; 3]);
            let waiting = |index: &usize| !offers.iter().any(|offer| offer.1 == *index);
            for &index in &family {
                for (place, rung) in filled(index)
                    .take(3)
                    .enumerate()
                    .filter(|_| waiting(&index))
                {
                    rest[place].add(signals[rung]);
                    sizes[place] += rungs[rung].len();
                }
            }
            let Some((count, signal)) = best_prefix(&rest, knob("FAM", 2.4), matters) else {
                continue;
            };
            if signal.excess() > best
                && 2 * sizes[..count].iter().sum::<usize>() <= room - choice.terms.len()
            {
                for index in family.into_iter().filter(waiting) {
                    let last = filled(index).take(count).last();
                    grow(
                        &mut self.chains[index],
                        last.map_or(0, |rung| rung + 1 - spans[index].start),
                        &mut choice.terms,
                    );
                }
            }
        }
        choice
    }

    /// The pairs of variables that have terms in the model.
    pub fn interactions(&self) -> impl DoubleEndedIterator<Item = [usize; 2]> {
        let open = self
            .chains
            .iter()
            .filter(|chain| chain.variables.len() == 2 && chain.depth > 0);
        open.map(|chain| [chain.variables[0] as usize, chain.variables[1] as usize])
    }
}

fn signal(
    sums: &Correlations,
    all: &[Term],
    terms: Range<usize>,
    noise: &[f64],
    bent: impl Fn(u16) -> bool,
) -> Signal {
    let mut signal = Signal::default();
    for term in terms.filter(|&term| sums.with_itself(term) > 1e-9) {
        // Only the part of a term that the model lacks can explain anything. These are generous
        // shares for the few terms that much resemble a variable's first three.
        let novelty = match all[term] {
            [Factor::Power(v, 3) | Factor::Wave(v, 2), Factor::One, _] if bent(v) => 0.25,
            [Factor::Wave(v, 3), Factor::One, _] if bent(v) => 0.4,
            _ => 1.0,
        };
        let explained = sums
            .with_targets(term)
            .iter()
            .zip(noise)
            .map(|(sum, noise)| sum * sum / noise);
        signal.add(Signal {
            explained: explained.sum::<f64>() / (novelty * sums.with_itself(term)),
            expected: noise.len() as f64,
        });
    }
    signal
}

/// The number of rungs up to the last stretch of them that shows signal, and all their signal.
fn best_prefix(rungs: &[Signal], threshold: f64, matters: f64) -> Option<(usize, Signal)> {
    let (mut best, mut total, mut pending) = (None, Signal::default(), Signal::default());
    for (index, &rung) in rungs.iter().enumerate() {
        total.add(rung);
        pending.add(rung);
        let later = if index == 0 { 0.0 } else { 0.3 };
        if pending.excess() > matters && pending.score().max(rung.score() - 0.3) > threshold + later
        {
            (best, pending) = (Some((index + 1, total)), Signal::default());
        }
    }
    best
}

/// The frequencies that a single variable's rung adds, after three rungs of polynomials.
fn waves(rung: usize) -> Range<usize> {
    let end = |rung: usize| (0..rung).fold(1, |end, _| end + 2.max(end / 2));
    end(rung.saturating_sub(3))..end(rung.saturating_sub(2))
}

impl Chain {
    fn rung(&self, all: &[&Variable], rung: usize, terms: &mut Vec<Term>) {
        let variable = |position: usize| {
            (
                self.variables[position],
                all[self.variables[position] as usize],
            )
        };
        if self.variables.len() == 1 {
            let (v, variable) = variable(0);
            let factors = match (variable.shares.len(), rung) {
                (0, 0) if variable.raw.is_some() => vec![Factor::Raw(v), Factor::Power(v, 1)],
                (0, 0..2) => vec![Factor::Power(v, rung as u16 + 1)],
                (0, 2) => vec![Factor::Bend(v)],
                (0, 3) => vec![Factor::Power(v, 3), Factor::Wave(v, 2)],
                (0, _) => waves(rung)
                    .map(|order| Factor::Wave(v, order as u16))
                    .collect(),
                (levels, 0) => (1..levels as u16)
                    .map(|level| Factor::Level(v, level))
                    .collect(),
                _ => Vec::new(),
            };
            return terms.extend(factors.into_iter().map(|factor| term(&[factor])));
        }
        // Polynomials first, since products such as z1 * z2 are common; then waves by total order.
        let (polynomial, extra) = if rung < 2 {
            (true, rung..=rung)
        } else {
            (
                false,
                if rung == 2 {
                    0..=1
                } else {
                    rung - 1..=rung - 1
                },
            )
        };
        for extra in extra {
            self.products(all, polynomial, extra, 0, term(&[]), terms);
        }
        if rung == 0 && (0..self.variables.len()).any(|position| variable(position).1.raw.is_some())
        {
            let unwarp = |factor| match factor {
                Factor::Power(v, 1) if all[v as usize].raw.is_some() => Factor::Raw(v),
                other => other,
            };
            terms.extend(terms.clone().into_iter().map(|term| term.map(unwarp)));
        }
    }

    /// Completes `term` from `position` on, sharing out `extra` orders above the first.
    fn products(
        &self,
        all: &[&Variable],
        polynomial: bool,
        extra: usize,
        position: usize,
        mut term: Term,
        terms: &mut Vec<Term>,
    ) {
        let Some(&v) = self.variables.get(position) else {
            return terms.extend((extra == 0).then_some(term));
        };
        let variable = all[v as usize];
        let numeric = variable.axis.is_some();
        let last = if numeric {
            variable.max_order().min(extra + 1)
        } else {
            variable.max_order()
        };
        for order in 1..=last as u16 {
            term[position] = match (numeric, polynomial) {
                (true, true) => Factor::Power(v, order),
                (true, false) => Factor::Wave(v, order),
                (false, _) => Factor::Level(v, order),
            };
            let left = if numeric {
                extra + 1 - order as usize
            } else {
                extra
            };
            if numeric
                || polynomial
                || self
                    .variables
                    .iter()
                    .any(|&v| all[v as usize].axis.is_some())
            {
                self.products(all, polynomial, left, position + 1, term, terms);
            }
        }
    }
}

/// The leading eigenvector of a residual's coefficients on products of two linear terms: where a
/// target is an even function of an index, this finds the index that a linear fit cannot see.
fn curved_direction(
    variables: usize,
    terms: &[Term],
    sums: &Correlations,
    noise: &[f64],
) -> Option<(usize, Vec<(Term, f64)>)> {
    let products = Vec::from_iter(terms.iter().enumerate().filter_map(
        |(index, term)| match *term {
            [Factor::Power(a, 1), Factor::Power(b, 1), Factor::One] => {
                Some((a as usize, b as usize, index))
            }
            _ => None,
        },
    ));
    let energy = |target: usize| {
        products
            .iter()
            .map(|p| sums.with_targets(p.2)[target].powi(2))
            .sum::<f64>()
            / noise[target]
    };
    let target = (0..noise.len()).max_by(|&a, &b| energy(a).total_cmp(&energy(b)))?;
    let entries = Vec::from_iter(
        products
            .iter()
            .map(|&(a, b, index)| (a, b, sums.with_targets(index)[target])),
    );
    let strongest = entries
        .iter()
        .max_by(|a, b| a.2.abs().total_cmp(&b.2.abs()))
        .filter(|_| entries.len() > 1)?;
    let mut direction = vec![0.0; variables];
    direction[strongest.0] = 1.0;
    for _ in 0..30 {
        let mut next = vec![0.0; variables];
        for &(a, b, value) in &entries {
            next[a] += value * direction[b];
            next[b] += value * direction[a];
        }
        let length = next.iter().map(|v| v * v).sum::<f64>().sqrt().max(1e-300);
        direction = next.into_iter().map(|v| v / length).collect();
    }
    let weights = (0..).zip(direction).filter(|(_, weight)| *weight != 0.0);
    Some((
        target,
        weights
            .map(|(v, weight)| (term(&[Factor::Power(v, 1)]), weight))
            .collect(),
    ))
}
