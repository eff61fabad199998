//! One walk of the tree on behalf of several nearby anchors.
//!
//! The walk copies the points that may be near any of the anchors into a small dense batch, which
//! each anchor then measures with vector instructions. In many dimensions nothing is pruned, and
//! this becomes a cache-blocked brute-force search. Everything is inlined into the caller so that
//! it is compiled for the caller's instruction set.

use std::ops::Range;

use super::tree::{extent, span};
use super::{Distance, Tree};
use crate::parallel;

/// The leaf size of the trees that a [`Scan`] walks.
pub const LEAF_SIZE: usize = 32;
/// Candidates are measured this many at a time.
pub const BLOCK: usize = 32;
/// The most blocks in a batch. With ten columns they fill half of a first-level cache.
pub const BLOCKS: usize = 8;

/// One value for each candidate of a batch.
pub type Batch<T> = [[T; BLOCK]; BLOCKS];

pub struct Scan<'a> {
    tree: &'a Tree,
    /// Nodes still to visit, nearest last, each with a lower bound on its distance.
    pending: Vec<(usize, Distance)>,
    /// The box around the anchors, and the range of their row numbers.
    extents: Vec<(f64, f64)>,
    row_span: [u32; 2],
    count: usize,
    positions: Batch<u32>,
    rows: Batch<u32>,
    coordinates: Vec<Batch<f64>>,
}

impl<'a> Scan<'a> {
    pub fn new(tree: &'a Tree) -> Self {
        Self {
            tree,
            pending: Vec::new(),
            extents: vec![(0.0, 0.0); tree.dimensions()],
            row_span: [0; 2],
            count: 0,
            positions: [[0; BLOCK]; BLOCKS],
            rows: [[0; BLOCK]; BLOCKS],
            coordinates: vec![[[0.0; BLOCK]; BLOCKS]; tree.dimensions()],
        }
    }

    /// Begins a walk below `root` for the anchors at these tree positions.
    #[inline(always)]
    pub fn start(&mut self, root: usize, anchors: impl Iterator<Item = usize> + Clone) {
        for (slot, column) in self.extents.iter_mut().zip(self.tree.columns()) {
            *slot = extent(anchors.clone().map(|anchor| column[anchor]));
        }
        self.row_span = span(anchors.map(|anchor| self.tree.rows()[anchor]));
        self.pending.clear();
        self.pending.push((root, Distance::ZERO));
    }

    /// Loads the next batch of points that may lie within `bound` of an anchor, if there are any.
    /// The bound may shrink from one call to the next.
    #[inline(always)]
    pub fn advance(&mut self, bound: Distance) -> bool {
        self.count = 0;
        while self.count + LEAF_SIZE <= BLOCK * BLOCKS {
            let Some((node, gap)) = self.pending.pop() else {
                break;
            };
            if gap > bound {
                continue;
            }
            match self.tree.children(node) {
                Some([left, right]) => {
                    let (left, right) = ((left, self.gap(left)), (right, self.gap(right)));
                    self.pending.extend(if left.1 <= right.1 {
                        [right, left]
                    } else {
                        [left, right]
                    });
                }
                None => self.admit(self.tree.nodes()[node].positions(), bound),
            }
        }
        let positions = &self.positions.as_flattened()[..self.count];
        gather(self.tree.rows(), positions, &mut self.rows);
        for (batch, column) in self.coordinates.iter_mut().zip(self.tree.columns()) {
            gather(column, positions, batch);
        }
        let padding = self.count..self.blocks() * BLOCK;
        self.coordinates[0].as_flattened_mut()[padding].fill(f64::INFINITY);
        self.count > 0
    }

    /// The number of blocks in the batch. The last is padded with points at infinity.
    #[inline(always)]
    pub fn blocks(&self) -> usize {
        self.count.div_ceil(BLOCK)
    }

    /// Every axis of the tree.
    #[inline(always)]
    pub fn axes(&self) -> Range<usize> {
        0..self.coordinates.len()
    }

    /// The tree positions of a block's candidates.
    #[inline(always)]
    pub fn positions(&self, block: usize) -> &[u32; BLOCK] {
        &self.positions[block]
    }

    /// Copies the candidates' entries of `values`, which is in tree order, into `batch`.
    #[inline(always)]
    pub fn gather<T: Copy>(&self, values: &[T], batch: &mut Batch<T>) {
        gather(values, &self.positions.as_flattened()[..self.count], batch);
    }

    /// Adds the squared offsets along `axes` from `anchor` to a block's candidates to `squares`.
    #[inline(always)]
    pub fn add_squares(
        &self,
        anchor: usize,
        block: usize,
        axes: Range<usize>,
        mut squares: [f64; BLOCK],
    ) -> [f64; BLOCK] {
        for (batch, column) in self.coordinates[axes.clone()]
            .iter()
            .zip(&self.tree.columns()[axes])
        {
            let centre = column[anchor];
            for (square, coordinate) in squares.iter_mut().zip(&batch[block]) {
                *square += (coordinate - centre) * (coordinate - centre);
            }
        }
        squares
    }

    /// Completes the `squares` from `anchor` to a block's candidates with their tie-breaks.
    #[inline(always)]
    pub fn distances(
        &self,
        anchor: usize,
        block: usize,
        squares: &[f64; BLOCK],
    ) -> [Distance; BLOCK] {
        let (row, rows) = (self.tree.rows()[anchor], &self.rows[block]);
        let mut distances = [Distance::ZERO; BLOCK];
        for slot in 0..BLOCK {
            distances[slot] = Distance::new(squares[slot], row ^ rows[slot]);
        }
        distances
    }

    /// A lower bound on the distance from any anchor to any point of `node`.
    #[inline(always)]
    fn gap(&self, node: usize) -> Distance {
        let (low, high) = self.tree.bounds(node);
        let mut squared = 0.0;
        for ((&low, &high), &anchors) in low.iter().zip(high).zip(&self.extents) {
            squared += squared_gap((low, high), anchors);
        }
        // Bits above those that vary within either range of rows are the same for every pair.
        // This is what keeps a walk through many copies of one point short.
        let ([a, b], [c, d]) = (self.row_span, self.tree.nodes()[node].row_span);
        let varying = u32::MAX
            .checked_shr(((a ^ b) | (c ^ d)).leading_zeros())
            .unwrap_or(0);
        Distance::new(squared, (a ^ c) & !varying)
    }

    /// Adds to the batch the points of a leaf that are within `bound` of the anchors' box.
    #[inline(always)]
    fn admit(&mut self, leaf: Range<usize>, bound: Distance) {
        let mut squares = [0.0; LEAF_SIZE];
        for (column, &anchors) in self.tree.columns().iter().zip(&self.extents) {
            for (square, &value) in squares.iter_mut().zip(&column[leaf.clone()]) {
                *square += squared_gap((value, value), anchors);
            }
        }
        let positions = self.positions.as_flattened_mut();
        let mut count = self.count;
        for (position, square) in leaf.zip(squares) {
            positions[count] = position as u32;
            count += usize::from(Distance::new(square, 0) <= bound);
        }
        self.count = count;
    }
}

#[inline(always)]
fn squared_gap(first: (f64, f64), second: (f64, f64)) -> f64 {
    let larger = |a: f64, b: f64| if a > b { a } else { b };
    let gap = larger(larger(first.0 - second.1, second.0 - first.1), 0.0);
    gap * gap
}

#[inline(always)]
fn gather<T: Copy>(values: &[T], positions: &[u32], batch: &mut Batch<T>) {
    for (slot, &position) in batch.as_flattened_mut().iter_mut().zip(positions) {
        *slot = values[position as usize];
    }
}

/// Applies `task` to runs of consecutive leaves in parallel, and joins the results in tree order.
pub fn map_leaves<T: Send>(tree: &Tree, task: impl Fn(&[usize]) -> Vec<T> + Sync) -> Vec<T> {
    let leaves: Vec<usize> = tree.leaves().collect();
    let runs = leaves.chunks((leaves.len() / 32).clamp(8, 32));
    parallel::each(runs, task).into_iter().flatten().collect()
}
