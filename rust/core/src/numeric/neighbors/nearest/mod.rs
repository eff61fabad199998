//! Each row's k nearest other rows: exact, Euclidean, with ties broken uniformly at random.
//!
//! Rows are first matched exactly on the categorical columns. A row that no other matches is
//! matched on as many of them as leave it a partner, commonest matches first.

mod packet;
mod prefilter;
mod sites;
mod space;
mod ties;

use std::convert::identity;
use std::ops::Range;
use std::sync::atomic::AtomicU32;

use self::packet::Origin;
use self::prefilter::Prefilter;
use self::sites::Sites;
use self::space::Space;
pub use self::ties::Candidate;
use self::ties::{Pass, WIDEST_TIE};
use super::Tree;
use crate::numeric::parallel;
use crate::numeric::sort::argsort;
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
    /// one is measured in standard deviations, which a stray value does not inflate.
    pub fn nearest(columns: &[&Column], rows: usize, scale: bool, k: usize, seed: u64) -> Self {
        let (mut categorical, numeric): (Vec<&Column>, Vec<&Column>) = columns
            .iter()
            .partition(|column| column.kind() == Kind::Categorical);
        categorical.sort_by_cached_key(|column| std::cmp::Reverse(column.ranks().pairs() as u64));
        let space = Space::new(&numeric, scale);
        let neighbors = Vec::from_iter((0..rows * k).map(|_| AtomicU32::new(0)));
        let link_within = |strata: &Strata, pending: Option<&[bool]>| {
            let sites = Sites::new(&numeric, &space, strata);
            link(
                &Pass {
                    space: &space,
                    sites: &sites,
                    pending,
                    k,
                    seed,
                    neighbors: &neighbors,
                },
                strata,
            );
        };

        let is_matched =
            |strata: &Strata, row: usize| strata.counts[strata.codes[row] as usize] > 1;
        let mut strata = Strata::whole(rows);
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
fn link(pass: &Pass, strata: &Strata) {
    let (rows, axes) = (strata.codes.len(), &pass.space.axes);
    if let Sites::Shared { starts, rows, .. } = pass.sites {
        parallel::ranges(rows.len(), LINEAR_TASK, |positions| {
            pass.task(
                |position| rows[position as usize],
                |linker| {
                    for (position, site) in locate(starts, positions) {
                        linker.link_on_site(rows[position], position, span(starts, site));
                    }
                },
            );
        });
    }
    if axes.is_empty() {
        return;
    }
    let mut leaders = pass.sites.leaders(rows);
    if pass.pending.is_some() || leaders.len() < rows {
        let mut is_searched = vec![false; strata.len()];
        for &leader in leaders.iter().filter(|&&leader| pass.needs_search(leader)) {
            is_searched[strata.codes[leader as usize] as usize] = true;
        }
        leaders.retain(|&leader| is_searched[strata.codes[leader as usize] as usize]);
    }
    match &axes[..] {
        [axis] if leaders.len() == rows => {
            link_along_line(pass, axis, &Groups::new(argsort(axis), strata))
        }
        [axis] => {
            let order = argsort(&gather(axis, &leaders));
            link_along_line(pass, axis, &Groups::new(gather(&leaders, &order), strata));
        }
        _ => link_through_tree(pass, &Groups::new(leaders, strata)),
    }
}

fn gather<T: Copy + Default + Send + Sync>(values: &[T], indices: &[u32]) -> Vec<T> {
    parallel::tabulate(indices.len(), |index| values[indices[index] as usize])
}

/// Rows stratum by stratum, otherwise in the order given.
pub struct Groups {
    rows: Vec<u32>,
    /// Where each stratum that has any rows starts, and then the number of rows.
    starts: Vec<u32>,
}

impl Groups {
    pub fn new(rows: Vec<u32>, strata: &Strata) -> Self {
        if strata.len() == 1 {
            return Self {
                starts: vec![0, rows.len() as u32],
                rows,
            };
        }
        let groups = Strata::from_codes(gather(&strata.codes, &rows), strata.len());
        let mut starts = groups.starts();
        starts.dedup();
        Self {
            rows: gather(&rows, &groups.rows_by_group()),
            starts,
        }
    }
}

/// The positions of one of the groups that begin at `starts`.
#[inline(always)]
fn span(starts: &[u32], group: usize) -> Range<usize> {
    starts[group] as usize..starts[group + 1] as usize
}

fn group_at(starts: &[u32], position: usize) -> usize {
    starts.partition_point(|&start| start as usize <= position) - 1
}

/// Each of `positions` with its group.
#[inline(always)]
fn locate(starts: &[u32], positions: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
    let mut group = group_at(starts, positions.start);
    positions.map(move |position| {
        group += usize::from(position == starts[group + 1] as usize);
        (position, group)
    })
}

/// With one axis and each group sorted along it, a site's neighbours lie on either side of it.
fn link_along_line(pass: &Pass, axis: &[f64], Groups { rows, starts }: &Groups) {
    let values = gather(axis, rows);
    let find = |own: usize, span: Range<usize>, candidates: &mut Vec<Candidate>| {
        let distance = |other: usize| match span.contains(&other) {
            true => (values[other] - values[own]).abs(),
            false => f64::INFINITY,
        };
        let (mut left, mut right, mut reach) = (own.wrapping_sub(1), own + 1, f64::MAX);
        candidates.clear();
        loop {
            let (to_left, to_right) = (distance(left), distance(right));
            let (is_left, distance) = (usize::from(to_left < to_right), to_left.min(to_right));
            if distance > reach {
                return;
            }
            // The side is a coin toss, so it indexes rather than branches.
            candidates.push(Candidate {
                distance,
                row: rows[[right, left][is_left]],
            });
            if candidates.len() == pass.k {
                reach = distance * (1.0 + WIDEST_TIE);
            }
            (left, right) = (left.wrapping_sub(is_left), right + 1 - is_left);
        }
    };
    parallel::ranges(rows.len(), LINEAR_TASK, |positions| {
        pass.task(identity, |linker| {
            let mut candidates = Vec::new();
            for (own, group) in locate(starts, positions) {
                if pass.needs_search(rows[own]) {
                    find(own, span(starts, group), &mut candidates);
                    linker.link(rows[own], &mut candidates);
                }
            }
        });
    });
}

fn link_through_tree(pass: &Pass, groups: &Groups) {
    let axes = Vec::from_iter(pass.space.axes.iter().map(Vec::as_slice));
    let is_wanted = |row| pass.needs_search(row);
    search_groups(&axes, groups, pass.k, is_wanted, |search| {
        pass.task(identity, |linker| {
            search(&mut |row, candidates| linker.link(row, candidates))
        });
    });
}

/// Is given a row, its k nearest others and any that may tie with them.
pub type Found<'a> = &'a mut dyn FnMut(u32, &mut [Candidate]);

/// Searches among the rows of each group, in parallel. Each `task` is given a search to run.
pub fn search_groups<T: Send>(
    axes: &[&[f64]],
    Groups { rows, starts }: &Groups,
    k: usize,
    is_wanted: impl Fn(u32) -> bool + Sync,
    task: impl Fn(&dyn Fn(Found)) -> T + Sync,
) -> Vec<T> {
    // The more axes, the less a box prunes, and the less it is worth testing one.
    let leaf_size = packet::MAX_LANES
        * match axes.len() {
            ..=2 => 1,
            3..=9 => 2,
            10..=14 => 4,
            _ => 8,
        };
    let groups = (0..starts.len() - 1).map(|group| &rows[span(starts, group)]);
    let tree = Tree::grouped(axes, groups, leaf_size);
    let prefilter = Prefilter::new(&tree);
    // Tasks start where leaves do, so that a packet's points are as close together as can be.
    let aligned = |position: usize| {
        position - (position - starts[group_at(starts, position)] as usize) % packet::MAX_LANES
    };
    parallel::ranges(rows.len(), TREE_TASK, |positions| {
        let origins = locate(starts, aligned(positions.start)..aligned(positions.end))
            .filter(|&(position, _)| is_wanted(tree.rows()[position]))
            .map(|(position, group)| Origin {
                root: tree.roots()[group],
                position,
            });
        let origins = Vec::from_iter(origins);
        task(&|found| packet::search(&tree, prefilter.as_ref(), &origins, k, found))
    })
}
