//! Partitions of the rows into cells, whose means a fit absorbs without any dense term.

use std::sync::Arc;

use super::axis::Axis;
use super::basis::{TILE_ROWS, tiles};
use super::{Quad, each_target, row_chunks};
use crate::inference::Sampling;
use crate::numeric::dense::{Mat, MatRef};
use crate::numeric::linalg::streamed;
use crate::numeric::{parallel, random::hash};
use crate::table::Strata;

/// A histogram of more cells would not stay in the processor's cache.
const MAX_HALVINGS: usize = 16;

/// Some axes are matched exactly, and then others are halved in turn, each at its middle level.
#[derive(Clone, Default, PartialEq)]
pub struct Cut {
    pub matched: Vec<usize>,
    pub halved: Vec<usize>,
    /// If set, the cells have slopes along this axis in place of means.
    pub slope: Option<usize>,
}

impl Cut {
    pub fn matching(axes: &[usize]) -> Self {
        Self {
            matched: axes.to_vec(),
            ..Self::default()
        }
    }

    /// The finest along one axis: a cell for each value if values repeat, or else for each two rows.
    pub fn along(axes: &[Arc<Axis>], at: usize) -> Self {
        let axis = &axes[at];
        let mut cells = if axis.repeats() {
            2 * axis.level_count
        } else {
            axis.column.len() / 2
        };
        if axis.resolution + 2 < axis.level_count {
            cells = cells.min(4 * axis.resolution.max(1));
        }
        Self::default().halving(axes, &[at], cells)
    }

    /// Halves `numbers` in turn, into at most so many `parts`.
    fn halving(mut self, axes: &[Arc<Axis>], numbers: &[usize], parts: usize) -> Self {
        let turns = (0..MAX_HALVINGS).flat_map(|turn| {
            numbers
                .iter()
                .filter(move |&&at| axes[at].level_count > 1 << turn)
        });
        self.halved
            .extend(turns.take(MAX_HALVINGS.min(parts.max(1).ilog2() as usize)));
        self
    }

    /// With only the first `halvings`.
    pub fn coarser(&self, halvings: usize) -> Self {
        Self {
            halved: self.halved[..halvings].to_vec(),
            ..self.clone()
        }
    }

    pub fn halvings_of(&self, axis: usize) -> usize {
        self.halved.iter().filter(|&&other| other == axis).count()
    }

    pub fn axes(&self) -> impl Iterator<Item = usize> {
        self.matched
            .iter()
            .chain(&self.halved)
            .copied()
            .chain(self.slope)
    }

    fn strata(&self, axes: &[Arc<Axis>], rows: usize) -> Strata {
        match self.matched[..] {
            [axis] => axes[axis].column.ranks().clone(),
            _ => Strata::of(self.matched.iter().map(|&at| &*axes[at].column), rows),
        }
    }

    /// Appends a bit to each row's code for each halving.
    fn refine(&self, axes: &[Arc<Axis>], codes: &mut [u32]) {
        codes
            .iter_mut()
            .for_each(|code| *code <<= self.halved.len());
        for (turn, &axis) in self.halved.iter().enumerate() {
            if self.halved[..turn].contains(&axis) {
                continue;
            }
            // Each bit of the axis's bin goes to the place of its halving.
            let mut spread = vec![0];
            for (place, _) in self
                .halved
                .iter()
                .rev()
                .enumerate()
                .filter(|(_, at)| **at == axis)
            {
                let upper = Vec::from_iter(spread.iter().map(|bits| bits | 1 << place));
                spread.extend(upper);
            }
            let bin = axes[axis].bin(self.halvings_of(axis));
            for (code, level) in codes.iter_mut().zip(axes[axis].levels()) {
                *code |= spread[bin(level)];
            }
        }
    }
}

#[derive(Clone)]
pub struct Grid {
    pub cut: Cut,
    /// Dropping the last bit of a row's code undoes the last halving.
    pub codes: Vec<u32>,
    /// Each cell's weight, or its slope's sum of squares. Some cells may be empty.
    pub sizes: Vec<f64>,
    /// The number that are not.
    pub cells: usize,
    /// The share of each cell's mean that a fit takes: below 1 where the cells have barely earned their place.
    pub share: f64,
    /// For slopes: each cell's centre, and each row's distance from it.
    centres: Vec<f64>,
    pub offsets: Vec<f64>,
}

impl Grid {
    pub fn new(axes: &[Arc<Axis>], rows: usize, cut: Cut, sampling: &Sampling) -> Self {
        let strata = match cut.matched[..] {
            // Cells may be empty, which spares the search for those that are not.
            [a, b] if axes[a].level_count * axes[b].level_count <= rows => {
                let codes = axes[a]
                    .levels()
                    .iter()
                    .zip(axes[b].levels())
                    .map(|(first, second)| first * axes[b].level_count as u32 + second);
                Strata::from_codes(codes.collect(), axes[a].level_count * axes[b].level_count)
            }
            _ => cut.strata(axes, rows),
        };
        Self::within(strata, axes, cut, sampling)
    }

    /// Matches on the first axes and halves the others, until a cell is about a row.
    pub fn finest(
        axes: &[Arc<Axis>],
        rows: usize,
        [matched, numbers]: [&[usize]; 2],
        sampling: &Sampling,
    ) -> Self {
        let cut = Cut::matching(matched);
        let strata = cut.strata(axes, rows);
        let parts = rows.min(1 << MAX_HALVINGS) / strata.len();
        Self::within(strata, axes, cut.halving(axes, numbers, parts), sampling)
    }

    fn within(strata: Strata, axes: &[Arc<Axis>], cut: Cut, sampling: &Sampling) -> Self {
        let (count, mut codes) = (strata.len() << cut.halved.len(), strata.codes);
        cut.refine(axes, &mut codes);
        let totals = |value: &dyn Fn(usize) -> f64| {
            let mut totals = vec![0.0; count];
            for (row, &code) in codes.iter().enumerate() {
                totals[code as usize] += sampling.weight(row) * value(row);
            }
            totals
        };
        let mut sizes = match sampling.weights() {
            None if cut.halved.is_empty() => strata.counts.into_iter().map(f64::from).collect(),
            _ => totals(&|_| 1.0),
        };
        let (mut centres, mut offsets) = (Vec::new(), Vec::new());
        if let Some(axis) = cut.slope {
            offsets = axes[axis].even_values();
            centres = totals(&|row| offsets[row] / sizes[codes[row] as usize]);
            offsets
                .iter_mut()
                .zip(&codes)
                .for_each(|(offset, &code)| *offset -= centres[code as usize]);
            sizes = totals(&|row| offsets[row].powi(2));
            sizes
                .iter_mut()
                .filter(|size| **size < 1e-12)
                .for_each(|size| *size = 0.0);
        }
        let cells = sizes.iter().filter(|&&size| size > 0.0).count();
        Self {
            cut,
            codes,
            sizes,
            cells,
            share: 1.0,
            centres,
            offsets,
        }
    }

    /// The same without its empty cells, so that its codes no longer show the halvings.
    pub fn compact(mut self) -> Self {
        let is_used = |cell: &usize| self.sizes[*cell] > 0.0;
        if self.cut.slope.is_none() && self.cells < self.sizes.len() {
            let mut places = vec![0; self.sizes.len()];
            (0..places.len())
                .filter(is_used)
                .zip(0..)
                .for_each(|(cell, place)| places[cell] = place);
            self.codes
                .iter_mut()
                .for_each(|code| *code = places[*code as usize]);
            self.sizes.retain(|&size| size > 0.0);
        }
        self
    }

    /// The inner products of its terms with those of `count` other cells, which have a column each.
    pub fn table(
        &self,
        codes: &[u32],
        count: usize,
        offsets: &[f64],
        sampling: &Sampling,
    ) -> Mat<f64> {
        let (height, mut sums) = (self.sizes.len(), vec![0.0; self.sizes.len() * count]);
        let places = self
            .codes
            .iter()
            .zip(codes)
            .map(|(&own, &other)| other as usize * height + own as usize);
        if self.offsets.is_empty() && offsets.is_empty() && sampling.weights().is_none() {
            places.for_each(|place| sums[place] += 1.0);
        } else {
            for (row, place) in places.enumerate() {
                let [own, other] =
                    [&self.offsets[..], offsets].map(|all| *all.get(row).unwrap_or(&1.0));
                sums[place] += sampling.weight(row) * own * other;
            }
        }
        MatRef::from_column_major_slice(&sums, height, count).to_owned()
    }

    /// Its degrees of freedom. Every grid of means holds the intercept, which counts elsewhere.
    pub fn freedom(&self) -> f64 {
        self.share * (self.cells - usize::from(self.cut.slope.is_none())) as f64
    }

    /// Whether this grid's terms span those of `other`, as a school's mean spans its district's.
    pub fn spans(&self, other: &Self) -> bool {
        let mut parents = vec![u32::MAX; self.sizes.len()];
        self.cut.slope == other.cut.slope
            && self.codes.iter().zip(&other.codes).all(|(&cell, &parent)| {
                let known = std::mem::replace(&mut parents[cell as usize], parent);
                known == parent || known == u32::MAX
            })
    }

    /// Whether it also takes as much of their means.
    pub fn covers(&self, other: &Self) -> bool {
        self.share >= other.share && self.spans(other)
    }

    /// Adds each row's weight in its own cell's fit.
    pub fn add_leverages(&self, leverages: &mut [f64], sampling: &Sampling) {
        let shares = Vec::from_iter(
            self.sizes
                .iter()
                .map(|&size| if size > 0.0 { self.share / size } else { 0.0 }),
        );
        for (row, (leverage, &code)) in leverages.iter_mut().zip(&self.codes).enumerate() {
            *leverage += sampling.weight(row)
                * self.offsets.get(row).map_or(1.0, |offset| offset * offset)
                * shares[code as usize];
        }
    }

    /// The same grid on the rows of `other`. A row whose cell held no training row gets no term.
    pub fn on_rows(&self, training: &[Arc<Axis>], other: &[Arc<Axis>]) -> Self {
        let keys = |axes: &[Arc<Axis>]| {
            let mut bins = vec![0; axes[0].levels().len()];
            self.cut.refine(axes, &mut bins);
            let matched = |(row, bin): (usize, u32)| {
                self.cut.matched.iter().fold(bin.into(), |key, &at| {
                    hash(key, axes[at].levels()[row].into())
                })
            };
            Vec::<u64>::from_iter(bins.into_iter().enumerate().map(matched))
        };
        let known = rustc_hash::FxHashMap::from_iter(keys(training).into_iter().zip(&self.codes));
        let cell = |key| {
            known
                .get(&key)
                .map_or(self.sizes.len() as u32, |&&code| code)
        };
        let codes = Vec::from_iter(keys(other).into_iter().map(cell));
        let mut offsets = self
            .cut
            .slope
            .map_or(Vec::new(), |axis| other[axis].even_values());
        for (offset, &code) in offsets.iter_mut().zip(&codes) {
            *offset -= self.centres.get(code as usize).unwrap_or(&0.0);
        }
        Self {
            codes,
            offsets,
            ..self.clone()
        }
    }
}

/// Grids, each with a coefficient for each cell and target.
pub type Cells = Vec<(Arc<Grid>, Vec<Quad>)>;

/// These grids, with 0 in each cell.
pub fn zeros<'a>(grids: impl IntoIterator<Item = &'a Arc<Grid>>) -> Cells {
    let zeros = |grid: &Arc<Grid>| (grid.clone(), vec![[0.0; 4]; grid.sizes.len()]);
    grids.into_iter().map(zeros).collect()
}

/// The weighted sums of `targets` over the cells of each grid.
pub fn cell_sums(grids: &[&Arc<Grid>], targets: &[Vec<f64>], sampling: &Sampling) -> Cells {
    let sums = parallel::each(grids.chunks(8), |grids| {
        let mut sums = zeros(grids.iter().copied());
        for rows in tiles(0..targets[0].len()) {
            let columns = each_target(|at| {
                targets
                    .get(at)
                    .map_or(&[0.0; TILE_ROWS][..rows.len()], |all| &all[rows.clone()])
            });
            add_rows(&mut sums, rows.start, &columns, sampling);
        }
        sums
    });
    sums.into_iter().flatten().collect()
}

/// Adds `factor` times the fitted values to `targets`.
pub fn add_cells(cells: &Cells, factor: f64, targets: &mut [Vec<f64>]) {
    if !cells.is_empty() {
        parallel::each(row_chunks(targets, 1 << 13), |(start, mut chunk)| {
            add_fitted(cells, factor, start, &mut chunk)
        });
    }
}

simd! {
    /// Adds one tile of four `columns`, from row `start` on, to the sums over the cells.
    pub fn add_rows(cells: &mut Cells, start: usize, columns: &[&[f64]; 4], sampling: &Sampling) {
        let len = columns[0].len();
        let ([a, b, c, d], mut tile) = (each_target(|at| &columns[at][..len]), [[0.0; 4]; TILE_ROWS]);
        for (row, quad) in tile[..len].iter_mut().enumerate() {
            let weight = sampling.weight(start + row);
            *quad = [weight * a[row], weight * b[row], weight * c[row], weight * d[row]];
        }
        for (grid, sums) in cells.iter_mut() {
            let (sums, offsets) = (&mut sums[..], grid.offsets.get(start..).unwrap_or(&[]));
            for (row, (&code, quad)) in streamed(&grid.codes, start..start + len).iter().zip(&tile).enumerate() {
                let (sum, term) = (&mut sums[code as usize], *offsets.get(row).unwrap_or(&1.0));
                *sum = each_target(|target| sum[target] + term * quad[target]);
            }
        }
    }
}

simd! {
    fn add_fitted(cells: &Cells, factor: f64, start: usize, targets: &mut [&mut [f64]]) {
        for first in (0..targets[0].len()).step_by(TILE_ROWS) {
            let (mut tile, end) = ([[0.0; 4]; TILE_ROWS], targets[0].len().min(first + TILE_ROWS));
            for (grid, means) in cells {
                let offsets = grid.offsets.get(start + first..).unwrap_or(&[]);
                for (row, (&code, quad)) in streamed(&grid.codes, start + first..start + end).iter().zip(&mut tile).enumerate() {
                    if let Some(mean) = means.get(code as usize) {
                        let term = *offsets.get(row).unwrap_or(&1.0);
                        *quad = each_target(|target| quad[target] + term * mean[target]);
                    }
                }
            }
            for (at, target) in targets.iter_mut().enumerate().take(4) {
                target[first..].iter_mut().zip(&tile).for_each(|(value, quad)| *value += factor * quad[at]);
            }
        }
    }
}
