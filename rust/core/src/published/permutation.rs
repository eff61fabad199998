//! Calibration by shuffling x among rows that are alike in z.
//!
//! Shuffling x, not y, leaves the coarse side and y's dependence on z exactly as observed.

use rand::seq::SliceRandom;

use super::smoothing::{Smoothed, Smoother, Space};
use super::{ROUNDING, Scores, Stream};
use crate::parallel;

/// Where z has continuous columns, x moves only within a leaf of this size of a k-d tree on z.
const BLOCK_ROWS: usize = 5;
/// At most this many shuffles are under way at once, since each holds a copy of the fine side.
const SHUFFLES_AT_ONCE: usize = 64;

/// How many of `resamples` shuffles give a mean score of at least `observed`.
pub fn exceedances(
    smoother: &Smoother,
    x: &Space,
    coarse: &Smoothed,
    observed: f64,
    resamples: usize,
    seed: u64,
) -> usize {
    let blocks = blocks(&coarse.space);
    let exceeds = |resample: usize| {
        let mut rng = Stream::Resamples.rng(seed, resample);
        let mut sources = vec![0; x.rows()];
        for block in &blocks {
            let mut shuffled = block.clone();
            shuffled.shuffle(&mut rng);
            for (&row, source) in block.iter().zip(shuffled) {
                sources[row as usize] = source;
            }
        }
        let fine = smoother.smooth(coarse.space.joined_with(&x.permuted(&sources)));
        Scores::new(&fine, coarse).is_none_or(|scores| scores.delta() >= observed - ROUNDING)
    };
    // A large table keeps every thread busy with one shuffle.
    let at_once = if x.rows() > 10_000 {
        1
    } else {
        SHUFFLES_AT_ONCE
    };
    let rounds = (0..resamples).step_by(at_once);
    let found =
        rounds.flat_map(|first| parallel::each(first..resamples.min(first + at_once), exceeds));
    found.filter(|&exceeds| exceeds).count()
}

/// The sets of rows within which x is shuffled, each in row order.
fn blocks(z: &Space) -> Vec<Vec<u32>> {
    let Some(tree) = z.tree(BLOCK_ROWS) else {
        let mut blocks = vec![Vec::new(); z.strata.len()];
        for (row, &stratum) in z.strata.codes.iter().enumerate() {
            blocks[stratum as usize].push(row as u32);
        }
        return blocks;
    };
    let leaves = tree.leaves().map(|leaf| {
        let mut rows = tree.rows()[tree.nodes()[leaf].positions()].to_vec();
        rows.sort_unstable();
        rows
    });
    leaves.collect()
}
