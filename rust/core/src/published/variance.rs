//! The variance of the mean score: the sum of products of scores whose neighbourhoods overlap.
//!
//! The neighbour lists would not fit in memory, and are not needed: whether two anchors overlap
//! follows from their distance and their radii. So each tree is walked once more.

use super::smoothing::Smoothed;
use super::{ROUNDING, Scores};
use crate::kernel::take;
use crate::neighbors::{BLOCK, BLOCKS, Distance, Scan, Tree, map_leaves};
use crate::parallel;

/// The constant c of the paper's equation 22.
const BALL_FACTOR: f64 = 2.0;

/// Which pairs of anchors count as overlapping, on either side of the statistic.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    /// One is a neighbour of the other (the paper's Algorithm 2).
    Edges,
    /// They are within twice the sum of their radii (the paper's equation 22).
    Balls,
}

/// The variance of `sqrt(anchors) * delta`.
pub fn of_scores(scores: &Scores, overlap: Overlap) -> f64 {
    let centred = centred(scores);
    let diagonal = scores.mean(|row| centred[row] * centred[row]);
    if diagonal <= ROUNDING * ROUNDING {
        // Equal scores show no spread, but their size still bounds it.
        return scores.mean(|row| scores.at(row).powi(2));
    }
    let (fine, coarse) = (scores.fine, scores.coarse);
    let sum = |side, counted| match overlap {
        Overlap::Edges => sum_of_products::<false>(side, counted, &centred),
        Overlap::Balls => sum_of_products::<true>(side, counted, &centred),
    };
    let (fine_only, coarse) = parallel::join(|| sum(fine, Some(coarse)), || sum(coarse, None));
    let variance = (fine_only + coarse) / scores.anchors.len() as f64;
    // Where all pairs overlap, centred scores sum to zero but for rounding.
    if variance > 1e-8 * diagonal {
        variance
    } else {
        diagonal
    }
}

/// The scores in row order, less their mean; 0 where a row is no anchor.
///
/// Where the coarse neighbours are a whole stratum, the mean is that stratum's.
fn centred(scores: &Scores) -> Vec<f64> {
    let coarse = scores.coarse;
    let strata = &coarse.space.strata;
    let group = |row: usize| {
        if coarse.tree.is_some() {
            0
        } else {
            strata.codes[row] as usize
        }
    };
    let mut totals = vec![(0.0, 0.0); strata.len()];
    for &row in &scores.anchors {
        let (sum, count) = &mut totals[group(row)];
        (*sum, *count) = (*sum + scores.at(row), *count + 1.0);
    }
    let mut centred = vec![0.0; strata.codes.len()];
    for &row in &scores.anchors {
        let (sum, count) = totals[group(row)];
        centred[row] = scores.at(row) - sum / count;
    }
    centred
}

/// What the walk of one tree needs, in that tree's order.
struct Walk<'a> {
    tree: &'a Tree,
    scores: Vec<f64>,
    radii: Vec<Distance>,
    /// Pairs that overlap on this many leading axes, with these radii, are counted elsewhere.
    counted_axes: usize,
    counted_radii: Vec<Distance>,
}

/// The sum over ordered pairs that overlap on `side` but not on `counted`, a row with itself too.
fn sum_of_products<const BALLS: bool>(
    side: &Smoothed,
    counted: Option<&Smoothed>,
    scores: &[f64],
) -> f64 {
    let Some(tree) = &side.tree else { return 0.0 };
    let rows = tree.rows();
    let radii =
        |side: &Smoothed| parallel::tabulate(rows.len(), |at| side.local[rows[at] as usize].radius);
    let counted = counted.filter(|counted| counted.tree.is_some());
    let walk = Walk {
        tree,
        scores: take(scores, rows),
        radii: radii(side),
        counted_axes: counted.map_or(0, |counted| counted.space.dimensions()),
        counted_radii: counted.map_or(Vec::new(), radii),
    };
    let sums = map_leaves(tree, |leaves| {
        let mut scan = Scan::new(tree);
        leaves
            .iter()
            .map(|&leaf| leaf_sum::<BALLS>(&walk, &mut scan, leaf))
            .collect()
    });
    sums.iter().sum()
}

/// The distance up to which anchors with these radii overlap.
#[inline(always)]
fn reach<const BALLS: bool>(first: Distance, second: Distance) -> Distance {
    if BALLS {
        let length = BALL_FACTOR * (first.length() + second.length());
        Distance::covering(length * length)
    } else {
        first.max(second)
    }
}

simd! {
    /// The part of the sum that belongs to the anchors of `leaf`. A pair belongs to its member with
    /// the larger radius, so no anchor has to look further than its own radius implies.
    fn leaf_sum<const BALLS: bool>(walk: &Walk<'_>, scan: &mut Scan<'_>, leaf: usize) -> f64 {
        let anchors = walk.tree.nodes()[leaf].positions();
        let widest = walk.radii[anchors.clone()].iter().copied().max().unwrap_or_default();
        let mut scores = [[0.0; BLOCK]; BLOCKS];
        let mut radii = [[Distance::ZERO; BLOCK]; BLOCKS];
        let mut counted_radii = radii;
        let mut sums = [0.0; BLOCK];

        scan.start(walk.tree.root_of(leaf), anchors.clone());
        while scan.advance(reach::<BALLS>(widest, widest)) {
            parallel::checkpoint();
            scan.gather(&walk.scores, &mut scores);
            scan.gather(&walk.radii, &mut radii);
            if walk.counted_axes > 0 {
                scan.gather(&walk.counted_radii, &mut counted_radii);
            }
            for anchor in anchors.clone() {
                let (score, radius) = (walk.scores[anchor], walk.radii[anchor]);
                for block in 0..scan.blocks() {
                    let mut products = scores[block];
                    let squares = scan.add_squares(anchor, block, 0..walk.counted_axes, [0.0; BLOCK]);
                    if walk.counted_axes > 0 {
                        let (distances, radius) = (scan.distances(anchor, block, &squares), walk.counted_radii[anchor]);
                        for slot in 0..BLOCK {
                            let counted = distances[slot] <= reach::<BALLS>(radius, counted_radii[block][slot]);
                            products[slot] = if counted { 0.0 } else { products[slot] };
                        }
                    }
                    let squares = scan.add_squares(anchor, block, walk.counted_axes..scan.axes().end, squares);
                    let distances = scan.distances(anchor, block, &squares);
                    for slot in 0..BLOCK {
                        let other = radii[block][slot];
                        let owned = (other <= radius) & (distances[slot] <= reach::<BALLS>(radius, other));
                        let weight = if other == radius { score } else { 2.0 * score };
                        sums[slot] += if owned { weight * products[slot] } else { 0.0 };
                    }
                }
            }
        }
        sums.iter().sum()
    }
}
