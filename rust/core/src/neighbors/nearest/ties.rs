//! Turns the sites near a row into its k neighbours, breaking ties uniformly at random.
//!
//! A draw depends on the seed, the row and the set of tied rows alone, never on the order in which
//! a search met them.

use std::sync::atomic::{AtomicU32, Ordering};

use super::sites::Sites;
use super::space::Space;
use crate::random;

/// Distances that differ by rounding alone are tied, but never if they differ by more than this
/// share. So 0.2 is as near to 0.1 as to 0.3, whatever the units.
pub(super) const WIDEST_TIE: f64 = 1e-3;

/// A site near the searching one.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub distance: f64,
    /// The site's first row.
    pub row: u32,
}

/// Writes the neighbours of the rows that are still `pending`. Each task has its own clone.
#[derive(Clone)]
pub(super) struct Linker<'a> {
    pub space: &'a Space,
    pub sites: &'a Sites,
    /// `None` means every row.
    pub pending: Option<&'a [bool]>,
    pub k: usize,
    pub seed: u64,
    /// k for each row. Atomic only so that tasks can write to scattered rows.
    pub neighbors: &'a [AtomicU32],
    pub chosen: Vec<u32>,
}

impl Linker<'_> {
    #[inline]
    pub fn is_pending(&self, row: u32) -> bool {
        self.pending.is_none_or(|pending| pending[row as usize])
    }

    /// Whether the site of `leader` has a pending row whose neighbours are not all on the site.
    #[inline]
    pub fn needs_search(&self, leader: u32) -> bool {
        let members = self.sites.members(&leader);
        members.len() <= self.k && members.iter().any(|&row| self.is_pending(row))
    }

    /// Links `row` if its own site holds enough neighbours, or is all there is.
    pub fn link_on_site(&mut self, row: u32) {
        let members = self.sites.members(&row);
        if (members.len() > self.k || self.space.axes.is_empty()) && self.is_pending(row) {
            let (&last, others) = members.split_last().expect("a site has a row");
            self.chosen.clear();
            self.draw(row, others.len(), |index| {
                if others[index] == row {
                    last
                } else {
                    others[index]
                }
            });
            self.store(row);
        }
    }

    /// Links the rows at the site of `leader`, given every site that may hold a neighbour.
    #[inline]
    pub fn link(&mut self, leader: u32, candidates: &mut [Candidate]) {
        if let (Sites::Single, 1, [only]) = (self.sites, self.k, &*candidates) {
            self.neighbors[leader as usize].store(only.row, Ordering::Relaxed);
        } else {
            self.link_with_ties(leader, candidates);
        }
    }

    fn link_with_ties(&mut self, leader: u32, candidates: &mut [Candidate]) {
        let (sites, members) = (self.sites, self.sites.members(&leader));
        let (nearer, tied) = self.split(leader, self.k + 1 - members.len(), candidates);
        let tied_rows = tied.iter().map(|site| sites.members(&site.row).len()).sum();
        let tied_row = |mut index: usize| {
            let mut tied = tied.iter().map(|site| sites.members(&site.row));
            loop {
                let rows = tied
                    .next()
                    .expect("the index is below the number of tied rows");
                match rows.get(index) {
                    Some(&row) => return row,
                    None => index -= rows.len(),
                }
            }
        };
        for &row in members {
            if self.is_pending(row) {
                self.chosen.clear();
                self.chosen
                    .extend(members.iter().filter(|&&other| other != row));
                self.chosen
                    .extend(nearer.iter().flat_map(|site| sites.members(&site.row)));
                self.draw(row, tied_rows, tied_row);
                self.store(row);
            }
        }
    }

    /// The sites that are surely among the `wanted` nearest rows, and those tied for the last place.
    fn split<'c>(
        &self,
        leader: u32,
        wanted: usize,
        candidates: &'c mut [Candidate],
    ) -> (&'c [Candidate], &'c [Candidate]) {
        candidates.sort_unstable_by(|a, b| a.distance.total_cmp(&b.distance));
        let (mut last, mut rows) = (0.0, 0);
        for site in &*candidates {
            if rows < wanted {
                (last, rows) = (site.distance, rows + self.sites.members(&site.row).len());
            }
        }
        let tolerance = self.space.rounding(leader, last).min(WIDEST_TIE * last);
        let start = candidates.partition_point(|site| site.distance < last - tolerance);
        let end = candidates.partition_point(|site| site.distance <= last + tolerance);
        let (nearer, tied) = candidates[..end].split_at_mut(start);
        tied.sort_unstable_by_key(|site| site.row);
        (nearer, tied)
    }

    /// Fills `chosen` up to k with a uniform sample of `among` rows, by Floyd's algorithm.
    #[inline]
    fn draw(&mut self, row: u32, among: usize, row_at: impl Fn(usize) -> u32) {
        let wanted = among.min(self.k - self.chosen.len());
        let stream = random::hash(self.seed, u64::from(row));
        for top in among - wanted..among {
            let fraction = u128::from(random::hash(stream, top as u64));
            let drawn = row_at(((fraction * (top as u128 + 1)) >> 64) as usize);
            self.chosen.push(if self.chosen.contains(&drawn) {
                row_at(top)
            } else {
                drawn
            });
        }
    }

    /// A row with fewer than k exact matches uses each several times, starting from a random one.
    #[inline]
    fn store(&mut self, row: u32) {
        if self.chosen.len() < self.k {
            self.chosen.sort_unstable_by_key(|&other| {
                random::hash(self.seed ^ u64::from(row), u64::from(other))
            });
        }
        let slots = &self.neighbors[row as usize * self.k..][..self.k];
        for (slot, &neighbor) in slots.iter().zip(self.chosen.iter().cycle()) {
            slot.store(neighbor, Ordering::Relaxed);
        }
    }
}
