//! The points nearest to one anchor so far.

use super::Distance;
use super::scan::{Block, LEAF_SIZE, Slots, block_of};

/// Interpolation finds the k-th distance in about five steps, unless distances are tied.
const INTERPOLATION_STEPS: usize = 12;

/// Points in no particular order. The anchor is never among them, though its copies can be.
#[derive(Clone)]
pub struct Shortlist {
    distances: Vec<Distance>,
    positions: Vec<u32>,
    count: usize,
}

impl Shortlist {
    /// A list that can take another block while it holds up to `capacity` points.
    pub(super) fn new(capacity: usize) -> Self {
        let room = capacity + LEAF_SIZE;
        Self {
            distances: vec![Distance::ZERO; room],
            positions: vec![0; room],
            count: 0,
        }
    }

    /// The tree positions of the points.
    #[inline(always)]
    pub fn positions(&self) -> &[u32] {
        &self.positions[..self.count]
    }

    /// The distance to the farthest point; zero if there is none.
    #[inline(always)]
    pub fn radius(&self) -> Distance {
        Distance::largest(&self.distances[..self.count])
    }

    /// The tree position of the point at this distance, of which there must be one.
    #[inline(always)]
    pub fn position_at(&self, wanted: Distance) -> u32 {
        let points = self.distances.iter().zip(self.positions());
        points.fold(0, |found, (&distance, &at)| {
            found | if distance == wanted { at } else { 0 }
        })
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.count = 0;
    }

    /// Adds the points that are within `bound`, but not at distance zero.
    #[inline(always)]
    pub(super) fn offer(
        &mut self,
        distances: &Block<Distance>,
        positions: &Block<u32>,
        bound: Distance,
    ) {
        let free = self.count..self.count + LEAF_SIZE;
        let (kept_distances, kept_positions) =
            (&mut self.distances[free.clone()], &mut self.positions[free]);
        let within = Slots::matching(|slot| distances[slot].is_other_within(bound));
        for (slot, kept) in within.zip(kept_distances.iter_mut().zip(kept_positions)) {
            (*kept.0, *kept.1) = (distances[slot], positions[slot]);
            self.count += 1;
        }
    }

    /// Keeps the `wanted` nearest points, of at least as many, and returns a bound around just them.
    #[inline(always)]
    pub(super) fn trim(&mut self, wanted: usize) -> Distance {
        let count = std::mem::take(&mut self.count);
        let cut = cut_after(&self.distances[..count], wanted);
        self.distances[count..count.next_multiple_of(LEAF_SIZE)].fill(Distance::ZERO);
        for start in (0..count).step_by(LEAF_SIZE) {
            let distances = block_of(&self.distances, start..start + LEAF_SIZE, Distance::ZERO);
            let positions = block_of(&self.positions, start..start + LEAF_SIZE, 0);
            self.offer(&distances, &positions, cut);
        }
        cut
    }
}

/// A distance that exactly `wanted` of the distinct `distances` do not exceed.
///
/// Counting vectorises and partitioning does not, so a few counts beat a selection.
#[inline(always)]
fn cut_after(distances: &[Distance], wanted: usize) -> Distance {
    let largest = Distance::largest(distances);
    if distances.len() == wanted {
        return largest;
    }
    let (mut below, mut above) = ((0.0, 0), (largest.to_scale(), distances.len()));
    for _ in 0..INTERPOLATION_STEPS {
        let share = (wanted - below.1) as f64 / (above.1 - below.1) as f64;
        let guess = below.0 + (above.0 - below.0) * (0.1 + 0.8 * share);
        let cut = Distance::from_scale(guess);
        let count = distances
            .iter()
            .filter(|&&distance| distance <= cut)
            .count();
        if count == wanted {
            return cut;
        }
        *(if count < wanted {
            &mut below
        } else {
            &mut above
        }) = (guess, count);
    }
    *distances.to_vec().select_nth_unstable(wanted - 1).1
}
