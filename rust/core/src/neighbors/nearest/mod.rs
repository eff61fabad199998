//! Each row's k nearest other rows: exact, Euclidean, with ties broken uniformly at random.
//!
//! Rows are first matched exactly on the categorical columns. A row that no other matches is
//! matched on as many of them as leave it a partner, commonest matches first.

mod packet;
mod sites;
mod space;
mod ties;

use std::ops::Range;
use std::sync::atomic::AtomicU32;

use self::packet::Origin;
use self::sites::Sites;
use self::space::Space;
use self::ties::{Candidate, Linker, WIDEST_TIE};
use super::Tree;
use crate::parallel;
use crate::sort::argsort;
use crate::table::{Column, Kind, Strata};

/// Searches in one task: a whole number of packets.
const TREE_TASK: usize = 16 * packet::MAX_LANES;
const LINEAR_TASK: usize = 1 << 13;

/// The k neighbours of each row.
pub struct Graph {
    k: usize,
    neighbors: Vec<u32>,
}

impl Graph {
    /// `columns` are not constant and have `rows` rows, at least two. With `scale`, each numeric
    /// one is measured in standard deviations.
    pub fn nearest(columns: &[&Column], rows: usize, scale: bool, k: usize, seed: u64) -> Self {
        let (mut categorical, numeric): (Vec<&Column>, Vec<&Column>) = columns
            .iter()
            .partition(|column| column.kind() == Kind::Categorical);
        categorical.sort_by_cached_key(|column| std::cmp::Reverse(column.ranks().pairs() as u64));
        let space = Space::new(&numeric, scale);
        let neighbors = Vec::from_iter((0..rows * k).map(|_| AtomicU32::new(0)));
        let link_within = |strata: &Strata, pending: Option<&[bool]>| {
            let sites = Sites::new(&space, strata);
            let linker = Linker {
                space: &space,
                sites: &sites,
                pending,
                k,
                seed,
                neighbors: &neighbors,
                chosen: Vec::new(),
            };
            link(&linker, strata);
        };

        let is_matched =
            |strata: &Strata, row: usize| strata.counts[strata.codes[row] as usize] > 1;
        let mut strata = Strata {
            codes: vec![0; rows],
            counts: vec![rows as u32],
        };
        for column in &categorical {
            let finer = Strata::crossing([&strata, column.ranks()], rows);
            if finer.counts.contains(&1) {
                let stranded = parallel::tabulate(rows, |row| {
                    is_matched(&strata, row) && !is_matched(&finer, row)
                });
                if stranded.contains(&true) {
                    link_within(&strata, Some(&stranded));
                }
            }
            strata = finer;
            if strata.len() == rows {
                break;
            }
        }
        if !strata.counts.contains(&1) {
            link_within(&strata, None);
        } else if strata.len() < rows {
            link_within(
                &strata,
                Some(&parallel::tabulate(rows, |row| is_matched(&strata, row))),
            );
        }
        Self {
            k,
            neighbors: neighbors.into_iter().map(AtomicU32::into_inner).collect(),
        }
    }

    pub fn rows(&self) -> usize {
        self.neighbors.len() / self.k
    }

    pub fn k(&self) -> usize {
        self.k
    }

    /// In no particular order. A row with fewer than k exact matches repeats them.
    #[inline]
    pub fn neighbors(&self, row: usize) -> &[u32] {
        &self.neighbors[row * self.k..][..self.k]
    }
}

/// Links each pending row to the nearest rows of its own stratum.
fn link(linker: &Linker, strata: &Strata) {
    let (rows, axes) = (strata.codes.len(), &linker.space.axes);
    if let Sites::Shared { .. } = linker.sites {
        parallel::ranges(rows, LINEAR_TASK, |rows| {
            let mut linker = linker.clone();
            rows.for_each(|row| linker.link_on_site(row as u32));
        });
    }
    if axes.is_empty() {
        return;
    }
    let mut leaders = linker.sites.leaders(rows);
    if linker.pending.is_some() || leaders.len() < rows {
        let mut is_searched = vec![false; strata.len()];
        for &leader in leaders
            .iter()
            .filter(|&&leader| linker.needs_search(leader))
        {
            is_searched[strata.codes[leader as usize] as usize] = true;
        }
        leaders.retain(|&leader| is_searched[strata.codes[leader as usize] as usize]);
    }
    match &axes[..] {
        [axis] if leaders.len() == rows => {
            link_along_line(linker, axis, &Groups::new(argsort(axis), strata))
        }
        [axis] => {
            let order = argsort(&gather(axis, &leaders));
            link_along_line(linker, axis, &Groups::new(gather(&leaders, &order), strata));
        }
        _ => link_through_tree(linker, &Groups::new(leaders, strata)),
    }
}

fn gather<T: Copy + Default + Send + Sync>(values: &[T], indices: &[u32]) -> Vec<T> {
    parallel::tabulate(indices.len(), |index| values[indices[index] as usize])
}

/// Rows stratum by stratum, otherwise in the order given.
struct Groups {
    rows: Vec<u32>,
    /// The positions in `rows` of each stratum that has any.
    spans: Vec<Range<usize>>,
}

impl Groups {
    fn new(rows: Vec<u32>, strata: &Strata) -> Self {
        let (counts, rows) = if strata.len() == 1 {
            (vec![rows.len() as u32], rows)
        } else {
            let groups = Strata::from_codes(gather(&strata.codes, &rows), strata.len());
            let rows = gather(&rows, &groups.rows_by_group());
            (groups.counts, rows)
        };
        let spans = counts
            .iter()
            .filter(|&&count| count > 0)
            .scan(0, |end, &count| {
                *end += count as usize;
                Some(*end - count as usize..*end)
            });
        Self {
            spans: spans.collect(),
            rows,
        }
    }

    /// The group that holds `position`.
    fn at(&self, position: usize) -> usize {
        self.spans.partition_point(|span| span.end <= position)
    }

    /// Each of `positions` with its group.
    fn locate(&self, positions: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let mut group = self.at(positions.start);
        positions.map(move |position| {
            group += usize::from(position == self.spans[group].end);
            (position, group)
        })
    }
}

/// With one axis and each group sorted along it, a site's neighbours lie on either side of it.
fn link_along_line(linker: &Linker, axis: &[f64], groups: &Groups) {
    let values = gather(axis, &groups.rows);
    parallel::ranges(values.len(), LINEAR_TASK, |positions| {
        let (mut linker, mut candidates) = (linker.clone(), Vec::new());
        for (own, group) in groups.locate(positions) {
            if !linker.needs_search(groups.rows[own]) {
                continue;
            }
            let span = &groups.spans[group];
            let distance = |other: usize| match span.contains(&other) {
                true => (values[other] - values[own]).abs(),
                false => f64::INFINITY,
            };
            let (mut left, mut right, mut reach) = (own.wrapping_sub(1), own + 1, f64::MAX);
            candidates.clear();
            loop {
                let (to_left, to_right) = (distance(left), distance(right));
                let is_left = to_left < to_right;
                let (other, distance) =
                    std::hint::select_unpredictable(is_left, (left, to_left), (right, to_right));
                if distance > reach {
                    break;
                }
                candidates.push(Candidate {
                    distance,
                    row: groups.rows[other],
                });
                if candidates.len() == linker.k {
                    reach = distance * (1.0 + WIDEST_TIE);
                }
                (left, right) = (
                    left.wrapping_sub(usize::from(is_left)),
                    right + usize::from(!is_left),
                );
            }
            linker.link(groups.rows[own], &mut candidates);
        }
    });
}

fn link_through_tree(linker: &Linker, groups: &Groups) {
    let axes = Vec::from_iter(linker.space.axes.iter().map(Vec::as_slice));
    // The more axes, the less a box prunes, and the less it is worth testing one.
    let leaf_size = packet::MAX_LANES << (axes.len() / 5).min(3);
    let tree = Tree::grouped(
        &axes,
        groups.spans.iter().map(|span| &groups.rows[span.clone()]),
        leaf_size,
    );
    // Tasks start where leaves do, so that a packet's points are as close together as can be.
    let aligned = |position: usize| match groups.spans.get(groups.at(position)) {
        Some(span) => position - (position - span.start) % packet::MAX_LANES,
        None => position,
    };
    parallel::ranges(groups.rows.len(), TREE_TASK, |positions| {
        let origins = groups
            .locate(aligned(positions.start)..aligned(positions.end))
            .filter(|&(position, _)| linker.needs_search(tree.rows()[position]))
            .map(|(position, group)| Origin {
                root: tree.roots()[group],
                position,
            });
        let mut linker = linker.clone();
        packet::search(
            &tree,
            &Vec::from_iter(origins),
            linker.k,
            |row, candidates| linker.link(row, candidates),
        );
    });
}
