//! The axes and the blocks of terms that a search has on offer.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::axis::{Axes, Axis};
use super::criterion::MAX_SIGNAL;
use super::gram::Gram;
use super::terms::{FREQUENCIES, POWERS, Term, block};
use crate::inference::Sampling;
use crate::tuning;

/// The first order with more waves than a smooth curve needs.
const FAST: usize = 6;

type Sets = Arc<[Vec<usize>]>;
type Positions = SmallVec<[usize; 4]>;

/// Terms whose coefficients share a prior variance.
#[derive(Clone)]
pub struct Block {
    /// Sets of axes, each in increasing order. A block with several pools their evidence, and so
    /// finds an effect that is too faint in each.
    pub sets: Sets,
    pub order: usize,
    /// Positions in the Gram matrix.
    pub terms: Positions,
    /// In nats: about the logarithm of the number of blocks from which this one was picked.
    pub cost: f64,
    pub persistence: f64,
    /// 0 while the block is not used.
    pub variance: f64,
    /// The share of its terms' sum of squares that the other blocks do not explain.
    pub novelty: f64,
}

#[derive(Clone)]
pub struct Dictionary {
    pub axes: Axes,
    pub gram: Gram,
    pub blocks: Vec<Block>,
    /// For some sets, the block of each order.
    positions: FxHashMap<Sets, [Option<u32>; POWERS + 1]>,
    max_terms: usize,
    /// A signal too small to bias a test.
    negligible: f64,
    /// Whether the last extension added nothing.
    is_full: bool,
    /// The terms' prior variances that are settled.
    pub floor: Vec<f64>,
    /// The most signal that lay beyond the orders in use, whenever they were.
    pub missed: f64,
}

impl Dictionary {
    /// With these base terms, and no block yet.
    pub fn bare(axes: &[Arc<Axis>], base: Vec<Term>, rows: usize, sampling: &Sampling) -> Self {
        let max_terms = (10 * rows.isqrt() + 60).min(400) + 8 * axes.len();
        Self {
            axes: Arc::new(axes.to_vec()),
            gram: Gram::new(axes, rows, base, sampling),
            blocks: Vec::new(),
            positions: FxHashMap::default(),
            max_terms,
            negligible: tuning::NEGLIGIBLE_BIAS * (rows as f64).sqrt(),
            is_full: false,
            floor: Vec::new(),
            missed: 0.0,
        }
    }

    /// Offers the block of this order on each of `sets`, picked from `among` like them, and if there
    /// are several their pool. Returns whether any is new.
    pub fn offer(&mut self, sets: &[Vec<usize>], order: usize, among: usize) -> bool {
        if let Some(known) = self.position(sets, order) {
            if sets.len() == 1 {
                self.blocks[known].cost = self.blocks[known].cost.min(cost(among));
            }
            return false;
        }
        let members = Vec::from_iter(sets.iter().map(|set| block(&self.axes, set, order)));
        let new = members
            .iter()
            .flatten()
            .filter(|term| !self.gram.contains(term))
            .count();
        if sets.is_empty() || self.gram.terms.len() + new > self.max_terms {
            return false;
        }
        let mut pool = Positions::new();
        for (set, terms) in sets.iter().zip(members) {
            let terms = Positions::from_iter(terms.into_iter().map(|term| self.gram.insert(term)));
            pool.extend_from_slice(&terms);
            self.push(std::slice::from_ref(set), order, terms, among);
        }
        let is_useful = !pool.is_empty();
        self.push(sets, order, pool, 2);
        is_useful
    }

    fn position(&self, sets: &[Vec<usize>], order: usize) -> Option<usize> {
        self.positions.get(sets)?[order].map(|at| at as usize)
    }

    fn push(&mut self, sets: &[Vec<usize>], order: usize, terms: Positions, among: usize) {
        let known = self.positions.get_key_value(sets);
        let sets = known.map_or_else(|| sets.into(), |(sets, _)| sets.clone());
        self.positions.entry(sets.clone()).or_default()[order].get_or_insert_with(|| {
            let effects = sets
                .iter()
                .map(|set| persistence(&self.axes, set.iter().copied()));
            let persistence = effects.sum::<f64>() / sets.len() as f64;
            self.blocks.push(Block {
                sets,
                order,
                terms,
                cost: cost(among),
                persistence,
                variance: 0.0,
                novelty: 1.0,
            });
            self.blocks.len() as u32 - 1
        });
    }

    /// Offers the blocks that follow those in use. Returns whether any is new.
    pub fn extend(&mut self) -> bool {
        let offers = Vec::from_iter(
            self.successors()
                .map(|(block, order)| (block.sets.clone(), order)),
        );
        let any = offers.iter().fold(false, |any, (sets, order)| {
            self.offer(sets, *order, sets.len()) | any
        });
        self.is_full = !any;
        any
    }

    /// Whether [`Self::extend`] has anything to try.
    pub fn has_successors(&self) -> bool {
        let is_new = |(block, order): (&Block, usize)| self.position(&block.sets, order).is_none();
        !self.is_full && self.successors().any(is_new)
    }

    /// The signal that each order in use finds on each set, in noise variances.
    fn spectra(&self) -> FxHashMap<&[usize], [f64; POWERS + 1]> {
        let mut spectra = FxHashMap::<_, [f64; POWERS + 1]>::default();
        for block in self.used() {
            let size: f64 = block
                .terms
                .iter()
                .map(|&term| self.gram.squares[term])
                .sum();
            let signal = block.variance * block.novelty * size / block.sets.len() as f64;
            block
                .sets
                .iter()
                .for_each(|set| spectra.entry(&set[..]).or_default()[block.order] += signal);
        }
        spectra
    }

    /// The signal beyond the highest orders in use on indexes and links. One that needs fast waves is an
    /// edge, whose spectrum goes on falling slowly.
    fn tail(&self) -> f64 {
        let links = self
            .spectra()
            .into_iter()
            .filter(|(set, _)| set.len() == 1 && self.axes[set[0]].is_index());
        let tails = links.filter_map(|(_, spectrum)| {
            let top = (FAST..POWERS).rfind(|&order| spectrum[order] > 0.0)?;
            let [last, before] = [top, top - 2].map(|order| spectrum[order] + spectrum[order - 1]);
            // That of a step falls by this much in two orders.
            let ratio = (last / before).min(0.6);
            Some(last * ratio / (1.0 - ratio))
        });
        tails.sum()
    }

    /// Each block in use with the orders that follow it, unless its sets' signals fall off so fast from
    /// the orders before that the next would be negligible.
    fn successors(&self) -> impl Iterator<Item = (&Block, usize)> {
        let signals = self.spectra();
        let goes_on = move |block: &&Block| {
            let next = block.sets.iter().map(|set| {
                let (own, earlier) = (
                    signals[&set[..]][block.order],
                    &signals[&set[..]][..block.order],
                );
                own * own
                    / earlier
                        .iter()
                        .rev()
                        .take(2)
                        .fold(own, |most, &signal| most.max(signal))
            });
            tuning::GUARD * next.sum::<f64>() > self.negligible
        };
        self.used()
            .filter(goes_on)
            .flat_map(|block| successors(block).map(move |order| (block, order)))
    }

    pub fn used(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| block.variance > 0.0)
    }

    /// Adds an axis with its first blocks, and returns its position.
    pub fn add_axis(&mut self, axis: Arc<Axis>, among: usize) -> usize {
        let lowest = usize::from(axis.is_index());
        Arc::make_mut(&mut self.axes).push(axis);
        self.max_terms += 8;
        let at = self.axes.len() - 1;
        (lowest..=4).for_each(|order| _ = self.offer(&[vec![at]], order, among));
        // The next few come almost free in the same pass over the rows.
        (5..=6)
            .flat_map(|order| block(&self.axes, &[at], order))
            .for_each(|term| _ = self.gram.insert(term));
        at
    }

    /// Makes the present variances a floor, to which the criterion can only add.
    pub fn settle(&mut self) {
        if self.used().next().is_some() {
            (self.floor, self.missed) = (self.undersmoothed(), self.missed.max(self.tail()));
            self.blocks
                .iter_mut()
                .for_each(|block| block.variance = 0.0);
        }
    }

    /// Each term's prior variance: `floor`, plus that of each block that holds it.
    pub fn variances(&self, floor: &[f64]) -> Vec<f64> {
        self.inflated(floor, 1.0, 0.0)
    }

    /// The variances of the fit itself. They are larger than the criterion's, and reach one block
    /// further, since a test suffers more from bias than from noise.
    pub fn undersmoothed(&self) -> Vec<f64> {
        self.inflated(&self.floor, tuning::UNDERSMOOTHING, tuning::GUARD)
    }

    fn inflated(&self, floor: &[f64], factor: f64, guard: f64) -> Vec<f64> {
        let mut variances = floor.to_vec();
        variances.resize(self.gram.terms.len(), 0.0);
        for block in self.used() {
            block
                .terms
                .iter()
                .for_each(|&term| variances[term] += factor * block.variance);
            for order in successors(block).filter(|_| guard > 0.0) {
                let next = self.position(&block.sets, order);
                let terms = next.map_or(&[][..], |next| &self.blocks[next].terms);
                terms
                    .iter()
                    .for_each(|&term| variances[term] += guard * block.novelty * block.variance);
            }
        }
        for (variance, square) in variances.iter_mut().zip(&self.gram.squares) {
            *variance = variance.min(MAX_SIGNAL / square.max(1.0));
        }
        variances
    }
}

fn cost(among: usize) -> f64 {
    tuning::ENTRY_COST + (among as f64).ln()
}

/// A product of centred factors is no more alike within a group of rows than its least persistent one.
/// But an even cosine or a step has a mean, which lets up to a fifth of the others through.
pub fn persistence(axes: &[Arc<Axis>], set: impl Iterator<Item = usize>) -> f64 {
    let each = set.map(|at| axes[at].persistence);
    let (least, most) = each.fold((f64::INFINITY, 0.0f64), |(least, most), own| {
        (least.min(own), most.max(own))
    });
    least + 0.2 * (most - least).max(0.0)
}

/// An even or odd effect skips every other low frequency, so there the next two follow. So they
/// do after a rough curve, whose spectrum falls slowly and whose terms are cheap.
fn successors(block: &Block) -> impl Iterator<Item = usize> + use<> {
    let last = match block.order {
        0 => 2,
        order @ 1..=3 if block.sets[0].len() < 3 => order + 2,
        order if order > FAST && block.sets.len() + block.sets[0].len() == 2 => order + 2,
        order => order + 1,
    };
    let powers = (block.sets[0].len() == 1 && block.order == 3
        || block.sets[0].len() == 1 && block.order == 5)
        .then_some(POWERS);
    (block.order + 1..=last.min(FREQUENCIES.len() - 1)).chain(powers)
}
