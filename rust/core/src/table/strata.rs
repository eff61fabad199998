//! Groups of rows that match exactly.

use super::Column;
use super::keys::number;
use crate::numeric::parallel;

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
            append_digit(&mut keys, levels, &partition.codes);
        }
        Self::from_keys(&keys)
    }

    /// One group for each distinct key, in order of first appearance.
    pub fn from_keys(keys: &[u64]) -> Self {
        let (codes, groups) = number(keys);
        Self::from_codes(codes, groups)
    }

    /// Each code is below `groups`. One that no row has leaves an empty group.
    pub fn from_codes(codes: Vec<u32>, groups: usize) -> Self {
        let mut counts = vec![0; groups];
        if 64 * groups < codes.len() {
            // Four counts in turn, so that rows of one group need not wait for each other.
            let mut parts = vec![[0u32; 4]; groups];
            let (quads, rest) = codes.as_chunks::<4>();
            for quad in quads {
                (0..4).for_each(|part| parts[quad[part] as usize][part] += 1);
            }
            rest.iter().for_each(|&code| parts[code as usize][0] += 1);
            counts = parts.iter().map(|parts| parts.iter().sum()).collect();
        } else {
            codes.iter().for_each(|&code| counts[code as usize] += 1);
        }
        Self { codes, counts }
    }

    /// The number of groups.
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// The weight of each group; without `weights`, its number of rows.
    pub fn sizes(&self, weights: Option<&[f64]>) -> Vec<f64> {
        let Some(weights) = weights else {
            return self.counts.iter().map(|&count| count.into()).collect();
        };
        let mut sizes = vec![0.0; self.len()];
        for (&group, weight) in self.codes.iter().zip(weights) {
            sizes[group as usize] += weight;
        }
        sizes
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

simd! {
    fn append_digit(keys: &mut [u64], base: u64, digits: &[u32]) {
        for (key, &digit) in keys.iter_mut().zip(digits) {
            *key = *key * base + u64::from(digit);
        }
    }
}
