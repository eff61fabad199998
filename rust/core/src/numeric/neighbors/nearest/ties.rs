//! Turns the sites near a row into its k neighbours, breaking ties uniformly at random.
//!
//! A draw depends on the seed, the row and the set of tied rows alone, never on the order in which
//! a search met them.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

use super::sites::Sites;
use super::space::Space;
use crate::numeric::random;

/// Distances that differ by rounding alone are tied, but never if they differ by more than this
/// share. So 0.2 is as near to 0.1 as to 0.3, whatever the units.
pub(super) const WIDEST_TIE: f64 = 1e-3;

/// A site near the searching one.
#[derive(Clone, Copy)]
pub struct Candidate {
    pub distance: f64,
    /// The site's first row.
    pub row: u32,
}

/// One pass of the search: what is asked, and where the answers go.
pub(super) struct Pass<'a> {
    pub space: &'a Space,
    pub sites: &'a Sites,
    /// The rows that get their neighbours in this pass. `None` means every row.
    pub pending: Option<&'a [bool]>,
    pub k: usize,
    pub seed: u64,
    /// k for each row. Atomic only so that tasks can write to scattered rows.
    pub neighbors: &'a [AtomicU32],
}

impl Pass<'_> {
    #[inline]
    fn is_pending(&self, row: u32) -> bool {
        self.pending.is_none_or(|pending| pending[row as usize])
    }

    /// Whether the site of `leader` has a pending row whose neighbours are not all on the site.
    #[inline(always)]
    pub fn needs_search(&self, leader: u32) -> bool {
        let members = self.sites.members(&leader);
        members.len() <= self.k && members.iter().any(|&row| self.is_pending(row))
    }

    /// Runs one task whose links hold indices that `row_at` turns into rows. That and storing them
    /// are left to the end, so that the cache misses overlap.
    pub fn task(&self, row_at: impl Fn(u32) -> u32, work: impl FnOnce(&mut Linker)) {
        let mut linker = Linker {
            pass: self,
            links: Vec::new(),
        };
        work(&mut linker);
        linker
            .links
            .iter_mut()
            .for_each(|index| *index = row_at(*index));
        for link in linker.links.chunks_exact(self.k + 1) {
            for (slot, &neighbor) in (link[0] as usize * self.k..).zip(&link[1..]) {
                self.neighbors[slot].store(neighbor, Ordering::Relaxed);
            }
        }
    }
}

pub(super) struct Linker<'a> {
    pass: &'a Pass<'a>,
    /// Each linked row, followed by its k neighbours.
    links: Vec<u32>,
}

impl Linker<'_> {
    /// Links `row` if its own site holds enough neighbours, or is all there is. The link holds
    /// positions in the sites' list of rows: `own` is the row's, and `site` those of its site.
    #[inline(always)]
    pub fn link_on_site(&mut self, row: u32, own: usize, site: Range<usize>) {
        let suffices = site.len() > self.pass.k || self.pass.space.axes.is_empty();
        if suffices && self.pass.is_pending(row) {
            let start = self.links.len();
            self.links.push(own as u32);
            self.complete(row, start, site.len() - 1, |other| {
                (site.start + other + usize::from(site.start + other >= own)) as u32
            });
        }
    }

    /// Links the rows at the site of `leader`, given every site that may hold a neighbour.
    #[inline(always)]
    pub fn link(&mut self, leader: u32, candidates: &mut [Candidate]) {
        match (self.pass.sites, self.pass.k, &*candidates) {
            (Sites::Single, 1, [only]) => self.links.extend([leader, only.row]),
            _ => self.link_with_ties(leader, candidates),
        }
    }

    fn link_with_ties(&mut self, leader: u32, candidates: &mut [Candidate]) {
        let Pass { sites, k, .. } = *self.pass;
        let members = sites.members(&leader);
        let (nearer, tied) = self.split(leader, k + 1 - members.len(), candidates);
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
            if self.pass.is_pending(row) {
                let start = self.links.len();
                self.links.push(row);
                self.links
                    .extend(members.iter().filter(|&&other| other != row));
                self.links
                    .extend(nearer.iter().flat_map(|site| sites.members(&site.row)));
                self.complete(row, start, tied_rows, tied_row);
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
                (last, rows) = (
                    site.distance,
                    rows + self.pass.sites.members(&site.row).len(),
                );
            }
        }
        let tolerance = self
            .pass
            .space
            .rounding(leader, last)
            .min(WIDEST_TIE * last);
        let start = candidates.partition_point(|site| site.distance < last - tolerance);
        let end = candidates.partition_point(|site| site.distance <= last + tolerance);
        let (nearer, tied) = candidates[..end].split_at_mut(start);
        tied.sort_unstable_by_key(|site| site.row);
        (nearer, tied)
    }

    /// Fills the link at `start` with a uniform sample of `among` rows, by Floyd's algorithm. If
    /// there are too few, its neighbours are repeated in a random order.
    #[inline(always)]
    fn complete(&mut self, row: u32, start: usize, among: usize, row_at: impl Fn(usize) -> u32) {
        let (links, end) = (&mut self.links, start + 1 + self.pass.k);
        let stream = random::hash(self.pass.seed, u64::from(row));
        for top in among.saturating_sub(end - links.len())..among {
            let fraction = u128::from(random::hash(stream, top as u64));
            let drawn = row_at(((fraction * (top as u128 + 1)) >> 64) as usize);
            let is_new = links[start + 1..].iter().all(|&row| row != drawn);
            links.push(if is_new { drawn } else { row_at(top) });
        }
        if links.len() < end {
            links[start + 1..].sort_unstable_by_key(|&row| random::hash(!stream, u64::from(row)));
            for earlier in start + 1..start + 1 + end - links.len() {
                links.push(links[earlier]);
            }
        }
    }
}
