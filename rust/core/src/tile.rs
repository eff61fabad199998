//! Tall matrices that never exist in full: a few hundred rows are made, used and overwritten.

use std::ops::Range;

use crate::lanes::{LANES, Lanes};
use crate::linalg::add_scaled;
use crate::parallel;

const TILE_ROWS: usize = 256;
/// The most `Lanes` in a column.
pub const MAX_WIDTH: usize = TILE_ROWS / LANES;
const MIN_TASK_ROWS: usize = 4 * TILE_ROWS;
/// Each task holds its own sums, so their number is bounded.
const MAX_TASKS: usize = 64;

/// The rows of one parallel task, out of `rows` in all.
pub fn task_rows(rows: usize) -> usize {
    (rows / MAX_TASKS)
        .next_multiple_of(TILE_ROWS)
        .max(MIN_TASK_ROWS)
}

/// The rows of each tile in `rows`.
#[inline(always)]
pub fn tiles(rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(TILE_ROWS).map(move |start| {
        parallel::checkpoint();
        start..rows.end.min(start + TILE_ROWS)
    })
}

/// Adds up the vectors that `work` makes from the rows of each task.
pub fn sum_over(rows: usize, work: impl Fn(Range<usize>) -> Vec<f64> + Sync) -> Vec<f64> {
    let parts = parallel::ranges(rows, task_rows(rows), work).into_iter();
    let total = parts.reduce(|mut total, part| {
        add_scaled(&mut total, 1.0, &part);
        total
    });
    total.unwrap_or_default()
}

/// Some columns of up to `TILE_ROWS` rows, padded with zeros.
pub struct Tile {
    lanes: Vec<Lanes>,
    width: usize,
}

impl Tile {
    /// `rows` is the length of the whole range that will pass through it.
    #[inline(always)]
    pub fn new(columns: usize, rows: usize) -> Self {
        let width = rows.clamp(1, TILE_ROWS).div_ceil(LANES);
        Self {
            lanes: vec![Lanes::ZERO; columns * width],
            width,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.lanes.len() / self.width
    }

    #[inline(always)]
    pub fn column(&self, index: usize) -> &[Lanes] {
        &self.lanes[index * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn column_mut(&mut self, index: usize) -> &mut [Lanes] {
        &mut self.lanes[index * self.width..][..self.width]
    }

    /// Sets a column to `value` of each item.
    #[inline(always)]
    pub fn fill<T: Copy>(&mut self, index: usize, items: &[T], value: impl Fn(T) -> f64) {
        let (full, rest) = items.as_chunks::<LANES>();
        let (head, tail) = self.column_mut(index).split_at_mut(full.len());
        for (lanes, items) in head.iter_mut().zip(full) {
            *lanes = Lanes::from_fn(|lane| value(items[lane]));
        }
        tail.fill(Lanes::ZERO);
        for (lane, &item) in rest.iter().enumerate() {
            tail[0].0[lane] = value(item);
        }
    }

    /// Sets a column to `value` of three earlier ones.
    #[inline(always)]
    pub fn derive(
        &mut self,
        index: usize,
        from: [usize; 3],
        value: impl Fn(Lanes, Lanes, Lanes) -> Lanes,
    ) {
        let width = self.width;
        let (earlier, rest) = self.lanes.split_at_mut(index * width);
        let [a, b, c] = [from[0] * width, from[1] * width, from[2] * width];
        let (a, b, c) = (
            &earlier[a..][..width],
            &earlier[b..][..width],
            &earlier[c..][..width],
        );
        for (i, lanes) in rest[..width].iter_mut().enumerate() {
            *lanes = value(a[i], b[i], c[i]);
        }
    }

    /// Copies the start of a column out.
    #[inline(always)]
    pub fn store(&self, index: usize, values: &mut [f64]) {
        let (full, rest) = values.as_chunks_mut::<LANES>();
        let column = self.column(index);
        for (values, lanes) in full.iter_mut().zip(column) {
            *values = lanes.0;
        }
        for (lane, value) in rest.iter_mut().enumerate() {
            *value = column[full.len()].0[lane];
        }
    }
}

#[inline(always)]
pub fn total(lanes: Lanes) -> f64 {
    let v = lanes.0;
    ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
}

#[inline(always)]
pub fn dot(a: &[Lanes], b: &[Lanes]) -> f64 {
    let mut sum = Lanes::ZERO;
    for (&a, &b) in a.iter().zip(b) {
        sum += a * b;
    }
    total(sum)
}

simd! {
    /// Adds the product of `a`'s column `rows.start + i` and `b`'s column `j` to `sums[i * b.len() + j]`.
    /// With `lower`, entries above the diagonal may be skipped.
    pub fn add_products(a: &Tile, rows: Range<usize>, b: &Tile, lower: bool, sums: &mut [f64]) {
        let stride = b.len();
        let mut i = rows.start;
        while i < rows.end {
            let tall = i + 4 <= rows.end;
            let height = if tall { 4 } else { 1 };
            let end = if lower { (i + height).next_multiple_of(4).min(stride) } else { stride };
            let mut j = 0;
            while j < end {
                let (wide, sums) = (j + 4 <= end, &mut sums[(i - rows.start) * stride + j..]);
                match (tall, wide) {
                    (true, true) => add_block::<4, 4>(a, i, b, j, sums),
                    (true, false) => add_block::<4, 1>(a, i, b, j, sums),
                    (false, true) => add_block::<1, 4>(a, i, b, j, sums),
                    (false, false) => add_block::<1, 1>(a, i, b, j, sums),
                }
                j += if wide { 4 } else { 1 };
            }
            i += height;
        }
    }
}

/// A block that fits in registers, so that each loaded value is used several times.
#[inline(always)]
fn add_block<const A: usize, const B: usize>(
    a: &Tile,
    i: usize,
    b: &Tile,
    j: usize,
    sums: &mut [f64],
) {
    let (width, stride) = (a.width, b.len());
    let left: [_; A] = std::array::from_fn(|k| &a.column(i + k)[..width]);
    let right: [_; B] = std::array::from_fn(|k| &b.column(j + k)[..width]);
    let mut block = [[Lanes::ZERO; B]; A];
    for at in 0..width {
        for p in 0..A {
            for q in 0..B {
                block[p][q] += left[p][at] * right[q][at];
            }
        }
    }
    // Hidden from the optimiser, which would otherwise vectorise across the block and not the rows.
    for (p, row) in std::hint::black_box(&block).iter().enumerate() {
        for (q, &lanes) in row.iter().enumerate() {
            sums[p * stride + q] += total(lanes);
        }
    }
}
