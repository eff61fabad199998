//! Groups of rows that match exactly.

use rustc_hash::FxHashMap;

use super::Column;
use crate::numeric::{parallel, random};

/// A partition of the rows into groups.
#[derive(Clone, PartialEq)]
pub struct Strata {
    /// Each row's group.
    pub codes: Vec<u32>,
    /// Each group's size.
    pub counts: Vec<u32>,
}

impl Strata {
    /// The groups that match on every column; with no column, one group of all `rows`.
    pub fn of<'a>(columns: impl IntoIterator<Item = &'a Column>, rows: usize) -> Self {
        Self::crossing(columns.into_iter().map(Column::ranks), rows)
    }

    /// One group of all the rows.
    pub fn whole(rows: usize) -> Self {
        Self {
            codes: vec![0; rows],
            counts: vec![rows as u32],
        }
    }

    /// The groups that lie within one group of each partition, in order of first appearance.
    pub fn crossing<'a>(partitions: impl IntoIterator<Item = &'a Strata>, rows: usize) -> Self {
        let mut partitions = partitions.into_iter().peekable();
        if partitions.peek().is_none() {
            return Self::whole(rows);
        }
        let (mut keys, mut span) = (vec![0u64; rows], 1u64);
        for partition in partitions {
            parallel::checkpoint();
            let levels = partition.len() as u64;
            if span.checked_mul(levels).is_none() {
                let so_far = Self::from_keys(&keys);
                if so_far.len() == rows {
                    return so_far;
                }
                span = so_far.len() as u64;
                keys = so_far.codes.into_iter().map(u64::from).collect();
            }
            span *= levels;
            for (key, &code) in keys.iter_mut().zip(&partition.codes) {
                *key = *key * levels + code as u64;
            }
        }
        Self::from_keys(&keys)
    }

    /// One group for each distinct key, in order of first appearance.
    pub fn from_keys(keys: &[u64]) -> Self {
        const UNSEEN: u32 = u32::MAX;
        let mut counts: Vec<u32> = Vec::new();
        let mut enter = |slot: &mut u32| {
            if *slot == UNSEEN {
                *slot = counts.len() as u32;
                counts.push(0);
            }
            counts[*slot as usize] += 1;
            *slot
        };
        // Small whole numbers differ in few bits, be they integers or floats.
        let varying = keys.iter().fold(0, |bits, key| bits | key ^ keys[0]);
        let shift = varying.trailing_zeros() % u64::BITS;
        let codes = if varying >> shift < 8 * keys.len() as u64 {
            let mut slots = vec![UNSEEN; (varying >> shift) as usize + 1];
            keys.iter()
                .map(|&key| enter(&mut slots[((key & varying) >> shift) as usize]))
                .collect()
        } else {
            // The map's own hash all but ignores high bits, in which alone round floats differ.
            let mut slots =
                FxHashMap::with_capacity_and_hasher(keys.len().min(1 << 8), Default::default());
            keys.iter()
                .map(|&key| enter(slots.entry(random::hash(0, key)).or_insert(UNSEEN)))
                .collect()
        };
        Self { codes, counts }
    }

    /// Each code is below `groups`. One that no row has leaves an empty group.
    pub fn from_codes(codes: Vec<u32>, groups: usize) -> Self {
        let mut counts = vec![0; groups];
        codes.iter().for_each(|&code| counts[code as usize] += 1);
        Self { codes, counts }
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Where each group starts in [`Self::rows_by_group`], and then the number of rows.
    pub fn starts(&self) -> Vec<u32> {
        let ends = self.counts.iter().scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        std::iter::once(0).chain(ends).collect()
    }

    /// The rows group by group, each group in row order.
    pub fn rows_by_group(&self) -> Vec<u32> {
        let (mut next, mut rows) = (self.starts(), vec![0; self.codes.len()]);
        for (row, &code) in self.codes.iter().enumerate() {
            rows[next[code as usize] as usize] = row as u32;
            next[code as usize] += 1;
        }
        rows
    }

    /// The last row of each group, to stand for it.
    pub fn last_rows(&self) -> Vec<u32> {
        let mut rows = vec![0; self.len()];
        for (&code, row) in self.codes.iter().zip(0..) {
            rows[code as usize] = row;
        }
        rows
    }

    /// The number of pairs of rows that share a group.
    pub fn pairs(&self) -> f64 {
        self.counts
            .iter()
            .map(|&c| c as f64 * (c as f64 - 1.0) / 2.0)
            .sum()
    }
}
