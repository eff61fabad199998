//! The k nearest neighbours of every point of a leaf, for k in the tens to thousands.

use super::scan::{LEAF_SIZE, Slots};
use super::{Distance, Scan, Shortlist, Tree};

/// A leaf's first bound is the previous leaf's largest squared radius times this.
const GUESS_MARGIN: f64 = 1.15;

/// A search that is moved from leaf to leaf of a tree built with [`LEAF_SIZE`].
pub struct Search<'a> {
    tree: &'a Tree,
    k: usize,
    scan: Scan<'a>,
    found: Vec<Shortlist>,
    /// The root and the largest radius of the previous leaf.
    previous: Option<(usize, Distance)>,
}

impl<'a> Search<'a> {
    pub fn new(tree: &'a Tree, k: usize) -> Self {
        let found = vec![Shortlist::new(2 * k + LEAF_SIZE); LEAF_SIZE];
        Self {
            tree,
            k,
            scan: Scan::new(tree),
            found,
            previous: None,
        }
    }

    /// For each point of `leaf`, its k nearest in its group, or the whole of a smaller group.
    /// A point is among an anchor's neighbours just when it is within their radius.
    pub fn around(&mut self, leaf: usize) -> &[Shortlist] {
        let root = self.tree.root_of(leaf);
        let anchors = self.tree.nodes()[leaf].positions().len();
        let wanted = self.k.min(self.tree.nodes()[root].positions().len() - 1);
        let guess = match self.previous {
            Some((previous_root, radius)) if previous_root == root => radius,
            _ => Distance::UNBOUNDED,
        };
        self.found.iter_mut().for_each(Shortlist::clear);
        // A guess that holds enough points gives the exact answer. The other anchors go again.
        let scaled = |margin: f64| Distance::from_scale(guess.to_scale() * margin);
        let mut radius = Distance::ZERO;
        for bound in [
            scaled(GUESS_MARGIN),
            scaled(2.0 * GUESS_MARGIN),
            Distance::UNBOUNDED,
        ] {
            let unsolved = Slots::matching(|slot| {
                slot < anchors && self.found[slot].positions().len() < wanted
            });
            if !unsolved.is_empty() {
                radius = radius.max(solve_within(self, leaf, unsolved, wanted, bound));
            }
        }
        self.previous = Some((root, radius));
        &self.found[..anchors]
    }
}

simd! {
    /// Finds the neighbours of those `anchors` that have `wanted` points within `bound`, and returns
    /// about their largest radius. The others are left with too few.
    fn solve_within(search: &mut Search<'_>, leaf: usize, anchors: Slots, wanted: usize, bound: Distance) -> Distance {
        let (scan, found) = (&mut search.scan, &mut search.found[..LEAF_SIZE]);
        let mut bounds = [Distance::ZERO; LEAF_SIZE];
        for anchor in anchors {
            found[anchor].clear();
            bounds[anchor] = bound;
        }
        scan.start(leaf, anchors);
        while let Some(near) = scan.advance(&bounds) {
            let first = scan.candidates().start;
            let positions = std::array::from_fn(|slot| (first + slot) as u32);
            for anchor in near {
                let squares = scan.add_squares(anchor, scan.axes(), [0.0; LEAF_SIZE]);
                let list = &mut found[anchor];
                list.offer(&scan.distances(anchor, &squares), &positions, bounds[anchor]);
                if list.positions().len() > 2 * wanted {
                    bounds[anchor] = list.trim(wanted);
                }
            }
        }
        let mut radius = Distance::ZERO;
        for anchor in anchors {
            if found[anchor].positions().len() >= wanted {
                radius = radius.max(found[anchor].trim(wanted));
            }
        }
        radius
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::hash;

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
