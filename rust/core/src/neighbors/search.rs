//! The k nearest neighbours of every point of a leaf, for k in the tens to thousands.

use super::scan::{BLOCK, BLOCKS, LEAF_SIZE};
use super::{Distance, Scan, Tree};
use crate::parallel;

/// A leaf's first bound is the previous leaf's largest squared radius times this.
const GUESS_MARGIN: f64 = 1.15;
/// Interpolation finds the k-th distance in about five steps, unless distances are tied.
const INTERPOLATION_STEPS: usize = 12;

/// The points nearest to one anchor, in no particular order.
#[derive(Clone)]
pub struct Neighborhood {
    /// Every point seen so far within `bound`, the anchor included until the search ends.
    distances: Vec<Distance>,
    positions: Vec<u32>,
    count: usize,
    bound: Distance,
}

impl Neighborhood {
    /// The tree positions of the neighbours. The anchor is not among them, though its copies are.
    #[inline(always)]
    pub fn positions(&self) -> &[u32] {
        &self.positions[..self.count]
    }

    /// The distance to the farthest neighbour: a point is a neighbour just when it is within this.
    #[inline(always)]
    pub fn radius(&self) -> Distance {
        self.bound
    }

    /// The tree position of the farthest neighbour, of which there must be one.
    #[inline(always)]
    pub fn farthest(&self) -> u32 {
        let found = self.distances.iter().zip(self.positions());
        found.fold(0, |farthest, (&distance, &at)| {
            farthest | if distance == self.bound { at } else { 0 }
        })
    }

    #[inline(always)]
    fn offer(&mut self, distances: &[Distance; BLOCK], positions: &[u32; BLOCK]) {
        let mut within = 0_u32;
        for (slot, &distance) in distances.iter().enumerate() {
            within |= u32::from(distance <= self.bound) << slot;
        }
        let added = self.count..self.count + within.count_ones() as usize;
        self.count = added.end;
        for (distance, position) in self.distances[added.clone()]
            .iter_mut()
            .zip(&mut self.positions[added])
        {
            let slot = within.trailing_zeros() as usize % BLOCK;
            within &= within.wrapping_sub(1);
            (*distance, *position) = (distances[slot], positions[slot]);
        }
    }

    /// Keeps the `wanted` nearest points, less those nearer than `least`, and tightens the bound.
    #[inline(always)]
    fn trim(&mut self, wanted: usize, least: Distance) {
        let (distances, positions) = (
            &mut self.distances[..self.count],
            &mut self.positions[..self.count],
        );
        let cut = cut_after(distances, wanted);
        let mut kept = 0;
        for slot in 0..distances.len() {
            let distance = distances[slot];
            (distances[kept], positions[kept]) = (distance, positions[slot]);
            kept += usize::from((distance <= cut) & (distance >= least));
        }
        self.count = kept;
        self.bound = largest(&distances[..kept]);
    }
}

#[inline(always)]
fn largest(distances: &[Distance]) -> Distance {
    distances
        .iter()
        .fold(Distance::ZERO, |largest, &distance| largest.max(distance))
}

/// A distance that exactly `wanted` of the distinct `distances` do not exceed.
///
/// Counting vectorises and partitioning does not, so a few counts beat a selection.
#[inline(always)]
fn cut_after(distances: &[Distance], wanted: usize) -> Distance {
    if distances.len() == wanted {
        return Distance::UNBOUNDED;
    }
    let (mut below, mut above) = ((0.0, 0), (largest(distances).to_scale(), distances.len()));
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

/// A search that is moved from leaf to leaf of a tree built with [`LEAF_SIZE`].
pub struct Search<'a> {
    tree: &'a Tree,
    k: usize,
    scan: Scan<'a>,
    found: Vec<Neighborhood>,
    /// The root and the largest radius of the previous leaf.
    previous: Option<(usize, Distance)>,
}

impl<'a> Search<'a> {
    pub fn new(tree: &'a Tree, k: usize) -> Self {
        let capacity = (2 * (k + 1) + BLOCK * BLOCKS).min(tree.rows().len());
        let empty = Neighborhood {
            distances: vec![Distance::ZERO; capacity],
            positions: vec![0; capacity],
            count: 0,
            bound: Distance::ZERO,
        };
        Self {
            tree,
            k,
            scan: Scan::new(tree),
            found: vec![empty; LEAF_SIZE],
            previous: None,
        }
    }

    /// For each point of `leaf`, its k nearest in its group, or the whole of a smaller group.
    pub fn around(&mut self, leaf: usize) -> &[Neighborhood] {
        let root = self.tree.root_of(leaf);
        let anchors = self.tree.nodes()[leaf].positions();
        let wanted = self.tree.nodes()[root].positions().len().min(self.k + 1);
        let guess = match self.previous {
            Some((previous_root, radius)) if previous_root == root => {
                Distance::from_scale(radius.to_scale() * GUESS_MARGIN)
            }
            _ => Distance::UNBOUNDED,
        };
        // A guess that holds enough points gives the exact answer. The other anchors go again.
        let mut unsolved: Vec<usize> = anchors.clone().collect();
        for bound in [
            guess,
            Distance::from_scale(2.0 * guess.to_scale()),
            Distance::UNBOUNDED,
        ] {
            if !unsolved.is_empty() {
                self.scan.start(root, unsolved.iter().copied());
                solve_within(
                    &mut self.scan,
                    &mut self.found,
                    anchors.start,
                    &mut unsolved,
                    wanted,
                    bound,
                );
            }
        }
        let found = &self.found[..anchors.len()];
        self.previous = found.iter().map(|near| (root, near.radius())).max();
        found
    }
}

simd! {
    /// Finds the neighbours of those `anchors` that have `wanted` points within `bound`, counting
    /// themselves, and leaves the others in the list. `found` begins at tree position `first`.
    fn solve_within(
        scan: &mut Scan<'_>,
        found: &mut [Neighborhood],
        first: usize,
        anchors: &mut Vec<usize>,
        wanted: usize,
        bound: Distance,
    ) {
        for &anchor in anchors.iter() {
            let near = &mut found[anchor - first];
            (near.count, near.bound) = (0, bound);
        }
        let mut widest = bound;
        while scan.advance(widest) {
            parallel::checkpoint();
            widest = Distance::ZERO;
            for &anchor in anchors.iter() {
                let near = &mut found[anchor - first];
                for block in 0..scan.blocks() {
                    let squares = scan.add_squares(anchor, block, scan.axes(), [0.0; BLOCK]);
                    near.offer(&scan.distances(anchor, block, &squares), scan.positions(block));
                }
                if near.count >= 2 * wanted {
                    near.trim(wanted, Distance::ZERO);
                }
                widest = widest.max(near.bound);
            }
        }
        for anchor in std::mem::take(anchors) {
            let near = &mut found[anchor - first];
            if near.count >= wanted {
                near.trim(wanted, Distance::new(0.0, 1));
            } else {
                anchors.push(anchor);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::hash;

    fn assert_matches_brute_force(columns: &[Vec<f64>], k: usize) {
        let columns = Vec::from_iter(columns.iter().map(Vec::as_slice));
        let rows = Vec::from_iter(0..columns[0].len() as u32);
        let groups = [&rows[..1], &rows[1..12], &rows[12..]];
        let tree = Tree::grouped(&columns, groups, LEAF_SIZE);
        let mut search = Search::new(&tree, k);
        for leaf in tree.leaves() {
            for (anchor, near) in tree.nodes()[leaf].positions().zip(search.around(leaf)) {
                let row = tree.rows()[anchor];
                let distance = |other: u32| {
                    let offsets = columns.iter().map(|c| c[other as usize] - c[row as usize]);
                    Distance::new(offsets.map(|offset| offset * offset).sum(), row ^ other)
                };
                let group = groups.iter().find(|group| group.contains(&row)).unwrap();
                let others = group.iter().filter(|&&other| other != row);
                let mut expected = Vec::from_iter(others.map(|&other| (distance(other), other)));
                expected.sort_unstable();
                expected.truncate(k);

                let found = near.positions().iter().map(|&at| tree.rows()[at as usize]);
                let mut found = Vec::from_iter(found.map(|other| (distance(other), other)));
                found.sort_unstable();
                assert_eq!(found, expected);
                assert_eq!(
                    near.radius(),
                    expected.last().map_or(Distance::ZERO, |last| last.0)
                );
            }
        }
    }

    #[test]
    fn matches_brute_force_with_and_without_ties() {
        let shapes: [fn(f64) -> f64; 5] = [
            |uniform| uniform,
            |uniform| (3.0 * uniform).floor(),
            |uniform| (20.0 * uniform).floor() / 10.0,
            |uniform| uniform.max(0.8),
            |uniform| uniform.powi(-4),
        ];
        for shape in shapes {
            for (dimensions, k) in [(1, 5), (2, 1), (2, 40), (3, 300), (12, 20)] {
                let value = |axis, row| shape((hash(axis, row) >> 11) as f64 / (1u64 << 53) as f64);
                let column = |axis| (0..500).map(|row| value(axis, row)).collect();
                assert_matches_brute_force(&Vec::from_iter((0..dimensions).map(column)), k);
            }
        }
    }
}
