//! The functions of a column that the test correlates, before z is removed from them.

use std::f64::consts::PI;

use crate::learn::{Design, MAX_TARGETS, Targets, contrasts};
use crate::numeric::linalg::{add_scaled, sum, weighted_dot};
use crate::table::{Column, Kind};

/// A category with more levels is described by the features of a number.
const MAX_CONTRASTED_LEVELS: usize = 9;
const MAX_BALANCED_LEVELS: usize = 64;
/// A function of its scores with at most this many half waves counts as smooth.
const MAX_SMOOTH: usize = 12;
/// The smoothed distribution function has this many pieces, each about a fifth of a deviation wide.
const PIECES: usize = 24;

/// Higher orders count for less, since smooth effects are the common ones.
pub fn falling_weight(order: usize) -> f64 {
    (order as f64 + 1.0).sqrt().recip()
}

/// The normal score of `share`, a rank between 0 and 1, and its Legendre polynomials of degree 2 to 4.
#[inline(always)]
fn of_rank(share: f64) -> [f64; 4] {
    let t = 2.0 * share - 1.0;
    let square = t * t;
    [
        // Close to the normal score, but bounded by 2.7.
        t * (1.25 - 0.88 * square) / (1.0 - 0.963 * square + 0.1 * square * square),
        1.118 * (3.0 * square - 1.0),
        1.323 * t * (5.0 * square - 3.0),
        0.375 * ((35.0 * square - 30.0) * square + 3.0),
    ]
}

simd! {
    pub fn rank_features(shares: &[f32]) -> Targets {
        let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| vec![0.0; shares.len()]);
        for (((a, b), (c, d)), &share) in a.iter_mut().zip(&mut b).zip(c.iter_mut().zip(&mut d)).zip(shares) {
            [*a, *b, *c, *d] = of_rank(share.into());
        }
        vec![a, b, c, d]
    }
}

/// The mid-rank of each of some groups of these sizes, as a share.
pub fn mid_ranks(sizes: impl Iterator<Item = u32>, rows: usize) -> impl Iterator<Item = f32> {
    let unit = (2.0 * rows as f64).recip();
    sizes.scan(0u64, move |below, size| {
        *below += 2 * u64::from(size);
        Some(((*below - u64::from(size)) as f64 * unit) as f32)
    })
}

simd! {
    /// The ranks of centred values, as shares, from a smoothed distribution function. True ranks would
    /// spread values that are all but equal over their whole range, in an order set by noise.
    pub fn smooth_ranks(values: &[f64]) -> Vec<f32> {
        let rows = values.len() as f64;
        let mut scale = f64::INFINITY;
        for _ in 0..3 {
            scale = 2.0 * sum(values, |value| if value.abs() < 2.0 * scale { value.abs() } else { 2.0 * scale }) / rows + f64::MIN_POSITIVE;
        }
        let mut places = vec![0.0f32; values.len()];
        for (place, value) in places.iter_mut().zip(values) {
            *place = ((0.5 + 0.5 * value / (value.abs() + scale)) * (PIECES as f64 - 1e-4)) as f32;
        }
        // Each value is shared between the knots on either side of it.
        let mut pieces = [[0.0; 2]; PIECES + 8];
        for &place in &places {
            let piece = &mut pieces[usize::from(place as u8) % (PIECES + 8)];
            *piece = [piece[0] + 1.0, piece[1] + f64::from(place)];
        }
        let (mut knots, mut below, mut carried) = ([0.0f32; PIECES + 9], 0.0, 0.0);
        for (at, [count, total]) in pieces.into_iter().enumerate() {
            let upper = total - at as f64 * count;
            let mass = carried + count - upper;
            knots[at] = ((below + mass / 2.0) / rows) as f32;
            (below, carried) = (below + mass, upper);
        }
        for place in &mut places {
            let at = usize::from(*place as u8) % (PIECES + 8);
            *place = knots[at] + (*place - f32::from(at as u8)) * (knots[at + 1] - knots[at]);
        }
        places
    }
}

/// The features of a discrete column.
pub struct Discrete {
    /// Each feature's value at every level.
    pub tables: Vec<Vec<f64>>,
    /// Whether the first alone describes location, and the others shape.
    pub is_ordered: bool,
}

impl Discrete {
    /// Levels are put in order by their sizes, and equal ones by their sums of `tiebreak` over their
    /// rows, so that neither their names nor the order of the rows matter.
    pub fn new(column: &Column, tiebreak: impl Fn(usize) -> u64) -> Self {
        let (counts, is_ordered) = (&column.ranks().counts, column.kind() != Kind::Categorical);
        let mut keys = Vec::from_iter(
            counts
                .iter()
                .zip(0..)
                .map(|(&count, level)| (if is_ordered { level } else { !count }, 0)),
        );
        let mut order = Vec::from_iter(0..counts.len());
        order.sort_by_key(|&level| keys[level]);
        if counts.len() > 2 && order.windows(2).any(|pair| keys[pair[0]] == keys[pair[1]]) {
            column
                .codes()
                .iter()
                .enumerate()
                .for_each(|(row, &level)| keys[level as usize].1 += tiebreak(row));
            order.sort_by_key(|&level| keys[level]);
        }
        // In a balanced design nothing puts the levels in order, and only all contrasts treat them alike.
        let is_balanced = counts[0] > 1 && keys.iter().all(|key| *key == keys[0]);
        let most = if is_balanced {
            MAX_BALANCED_LEVELS
        } else {
            MAX_CONTRASTED_LEVELS
        };
        if !is_ordered && counts.len() <= most {
            return Self {
                tables: contrasts(counts, &order),
                is_ordered,
            };
        }
        let alike = Vec::from_iter(order.chunk_by(|&a, &b| keys[a] == keys[b]));
        let tables = rank_tables(column, &alike);
        Self { tables, is_ordered }
    }

    /// Leads a large category's features with the one that z predicts best. Other smooth functions of
    /// it would depend on z through interactions, which are hard to fit, so the rest are cleared of those.
    pub fn rescore(&mut self, column: &Column, design: &Design) {
        if self.is_ordered || self.tables.len() + 1 == column.levels() || design.is_exact() {
            return;
        }
        let start = |level: usize| self.tables.iter().map(|table| table[level]).sum();
        let start = Vec::from_iter((0..column.levels()).map(start));
        let Some(scores) = design.score_levels(column.ranks(), &start) else {
            return;
        };
        let mut order = Vec::from_iter(0..scores.len());
        order.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        let alike = Vec::from_iter(order.chunk_by(|&a, &b| scores[b] - scores[a] < 1e-9));
        let mut smooth = rank_tables(column, &alike);
        smooth.truncate(1);
        for frequency in 1..=(alike.len() / 3).min(MAX_SMOOTH) {
            let mut wave = vec![0.0; scores.len()];
            for (place, levels) in alike.iter().enumerate() {
                let angle = PI * frequency as f64 * (place as f64 + 0.5) / alike.len() as f64;
                levels.iter().for_each(|&level| wave[level] = angle.cos());
            }
            smooth.push(wave);
        }
        let rows = column.len() as f64;
        let shares = Vec::from_iter(
            column
                .ranks()
                .counts
                .iter()
                .map(|&count| f64::from(count) / rows),
        );
        let (mut basis, cleared) = (vec![vec![1.0; scores.len()]], smooth.len());
        for (at, mut table) in smooth
            .into_iter()
            .chain(std::mem::take(&mut self.tables))
            .enumerate()
        {
            for earlier in &basis {
                let overlap = weighted_dot(earlier, &table, Some(&shares));
                add_scaled(&mut table, -overlap, earlier);
            }
            let length = weighted_dot(&table, &table, Some(&shares)).sqrt();
            if length > 1e-4 {
                table.iter_mut().for_each(|value| *value /= length);
                self.tables
                    .extend((at == 0 || at >= cleared).then(|| table.clone()));
                basis.push(table);
            }
        }
        self.tables.truncate(MAX_TARGETS);
    }

    /// The weight of each feature.
    pub fn weight(&self, feature: usize) -> f64 {
        falling_weight(if self.is_ordered { feature } else { 0 })
    }
}

/// The features of the levels' ranks. `alike` holds the sets of levels that share a rank, in order.
fn rank_tables(column: &Column, alike: &[&[usize]]) -> Vec<Vec<f64>> {
    let counts = &column.ranks().counts;
    let sizes = alike
        .iter()
        .map(|levels| levels.iter().map(|&level| counts[level]).sum());
    let mut tables = vec![vec![0.0; counts.len()]; (alike.len() - 1).min(4)];
    for (levels, share) in alike.iter().zip(mid_ranks(sizes, column.len())) {
        for (table, feature) in tables.iter_mut().zip(of_rank(f64::from(share))) {
            levels.iter().for_each(|&level| table[level] = feature);
        }
    }
    tables
}
