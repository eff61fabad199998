//! The test where x, y and z are all discrete, which needs only the table of counts.

use std::ops::Range;

use super::Parts;
use super::features::Discrete;
use super::products::{Features, Pairing};
use crate::inference::null::{Cumulants, Evidence};
use crate::inference::scores::Rows;
use crate::numeric::linalg::{add_scaled, weighted_dot};
use crate::numeric::sort::sort;
use crate::table::{Column, Strata};

/// Strata of about this many rows or fewer hold little evidence, and count for less.
const SMALL_STRATUM: f64 = 10.0;

/// The cells that hold any rows, stratum by stratum.
struct Table {
    levels: [Vec<u32>; 2],
    counts: Vec<f64>,
    /// Where each stratum's cells start, and then their number.
    starts: Vec<u32>,
    /// Each cell's stratum, and each stratum's rows.
    strata: Strata,
    sizes: Vec<f64>,
}

impl Table {
    fn new(x: &Column, y: &Column, strata: &Strata) -> Self {
        let (width, area) = (y.levels() as u64, (x.levels() * y.levels()) as u64);
        let cells = x
            .codes()
            .iter()
            .zip(y.codes())
            .map(|(&x, &y)| x as u64 * width + y as u64);
        let (mut levels, mut counts, mut starts) = ([Vec::new(), Vec::new()], Vec::new(), vec![0]);
        let mut push_stratum = |cells: &mut dyn Iterator<Item = (u64, usize)>| {
            for (cell, count) in cells {
                levels[0].push((cell / width) as u32);
                levels[1].push((cell % width) as u32);
                counts.push(count as f64);
            }
            starts.push(counts.len() as u32);
        };
        if area.saturating_mul(strata.len() as u64) <= 4 * x.len() as u64 {
            let mut dense = vec![0u32; area as usize * strata.len()];
            cells
                .zip(&strata.codes)
                .for_each(|(cell, &stratum)| dense[(stratum as u64 * area + cell) as usize] += 1);
            for stratum in dense.chunks(area as usize) {
                push_stratum(
                    &mut (0..)
                        .zip(stratum)
                        .filter(|cell| *cell.1 > 0)
                        .map(|(cell, &count)| (cell, count as usize)),
                );
            }
        } else {
            let (mut next, mut grouped) = (strata.starts(), vec![0; x.len()]);
            for (cell, &stratum) in cells.zip(&strata.codes) {
                grouped[next[stratum as usize] as usize] = cell;
                next[stratum as usize] += 1;
            }
            for run in runs(&strata.starts()).filter(|run| run.len() > 1) {
                sort(&mut grouped[run.clone()]);
                push_stratum(
                    &mut grouped[run]
                        .chunk_by(|a, b| a == b)
                        .map(|equal| (equal[0], equal.len())),
                );
            }
        }
        let mut codes = Vec::new();
        for (run, stratum) in runs(&starts).zip(0..) {
            codes.resize(run.end, stratum);
        }
        let strata = Strata::from_codes(codes, starts.len() - 1);
        Self {
            sizes: strata.sizes(Some(&counts)),
            strata,
            levels,
            counts,
            starts,
        }
    }

    /// One side's features at each cell, centred within the strata and orthogonal overall.
    fn features(&self, side: usize, discrete: &Discrete, rows: usize) -> Vec<Vec<f64>> {
        let weighted = |a: &[f64], b: &[f64]| weighted_dot(a, b, Some(&self.counts));
        let mut features: Vec<Vec<f64>> = Vec::new();
        let centred = discrete
            .tables
            .chunks(4)
            .flat_map(|tables| centre(self, side, tables));
        for mut feature in centred {
            for (at, earlier) in features.iter().enumerate() {
                let overlap =
                    weighted(earlier, &feature) / (rows as f64 * discrete.weight(at).powi(2));
                add_scaled(&mut feature, -overlap, earlier);
            }
            let norm = weighted(&feature, &feature);
            if norm > 1e-9 {
                let scale = discrete.weight(features.len()) * (rows as f64 / norm).sqrt();
                feature.iter_mut().for_each(|value| *value *= scale);
                features.push(feature);
            }
        }
        features
    }
}

simd! {
    /// Up to four functions of one side's level, at each cell, less their means within its stratum.
    fn centre(table: &Table, side: usize, functions: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let quad = |level: usize| [0, 1, 2, 3].map(|at| functions[at % functions.len()][level]);
        let quads = Vec::from_iter((0..functions[0].len()).map(quad));
        let cells = || table.levels[side].iter().zip(&table.strata.codes);
        let mut means = vec![[0.0; 4]; table.sizes.len()];
        for ((&level, &stratum), &count) in cells().zip(&table.counts) {
            add_scaled(&mut means[stratum as usize], count, &quads[level as usize]);
        }
        for (mean, size) in means.iter_mut().zip(&table.sizes) {
            *mean = mean.map(|sum| sum / size);
        }
        let centred = |at: usize| cells().map(|(&level, &stratum)| quads[level as usize][at % 4] - means[stratum as usize][at % 4]).collect();
        (0..functions.len()).map(centred).collect()
    }
}

fn runs(starts: &[u32]) -> impl Iterator<Item = Range<usize>> {
    starts
        .windows(2)
        .map(|ends| ends[0] as usize..ends[1] as usize)
}

pub fn test(x: &Column, y: &Column, strata: &Strata) -> Parts {
    let table = Table::new(x, y, strata);
    let discrete = [x, y]
        .map(|side| Discrete::new(side, |row| strata.counts[strata.codes[row] as usize].into()));
    let columns = [0, 1].map(|side| table.features(side, &discrete[side], x.len()));
    let cells = table.counts.iter().zip(&table.strata.codes);
    let spreads = Vec::from_iter(cells.map(|(count, &stratum)| {
        let size = table.sizes[stratum as usize];
        (count * size / (size - 1.0).max(1.0)).sqrt()
    }));
    let [x_features, y_features] = [0, 1].map(|side| Features {
        columns: &columns[side],
        leading: if discrete[side].is_ordered {
            1
        } else {
            columns[side].len()
        },
    });
    let pairing = Pairing {
        x: x_features,
        y: y_features,
        modifiers: Vec::new(),
        leading_groups: None,
        cells: &table.strata,
        rows: Rows {
            len: spreads.len(),
            weights: &table.counts,
            spreads: &spreads,
            copies: &table.counts,
            groups: None,
        },
    };
    let [monotone, nonlinear, _] = pairing.test([0.0; 3], &[]);
    let within = within_strata(&table, [x.levels(), y.levels()]);
    if strata.len() > 1 {
        [monotone, nonlinear, within, None]
    } else {
        [monotone, nonlinear, None, within]
    }
}

/// A chi-square for each stratum, summed, against its exact moments under shuffling within strata.
///
/// It is the sum over pairs of rows of A B, where A rewards a match in x and B one in y.
fn within_strata(table: &Table, levels: [usize; 2]) -> Option<Evidence> {
    let mut margins = levels.map(|levels| vec![0.0; levels]);
    let (mut sum, mut most) = (Cumulants::default(), 0.0);
    let mut sizes = Vec::new();
    for (run, &n) in runs(&table.starts).zip(&table.sizes) {
        if n < 4.0 {
            continue;
        }
        let [a, b] = [0, 1].map(|side| {
            let (margin, levels) = (&mut margins[side], &table.levels[side][run.clone()]);
            levels
                .iter()
                .for_each(|&level| margin[level as usize] = 0.0);
            sizes.clear();
            for (&level, &count) in levels.iter().zip(&table.counts[run.clone()]) {
                if margin[level as usize] == 0.0 {
                    sizes.push(level);
                }
                margin[level as usize] += count;
            }
            Matches::new(sizes.iter().map(|&level| margin[level as usize]), n)
        });
        if a.square < 1e-9 || b.square < 1e-9 {
            continue;
        }
        let (mut pairs, mut rows) = (0.0, 0.0);
        for cell in run {
            let [in_x, in_y] = [0, 1].map(|side| margins[side][table.levels[side][cell] as usize]);
            let (count, weight) = (table.counts[cell], a.weight(in_x) * b.weight(in_y));
            pairs += weight * count * (count - 1.0);
            rows += weight * count * (in_x - 1.0) * (in_y - 1.0);
        }
        let excess = pairs - 2.0 * rows / (n - 2.0) + a.total * b.total / ((n - 1.0) * (n - 2.0));
        let variance = 2.0 * a.square * b.square / (n * (n - 3.0));

        let scale = n * (n / (n + SMALL_STRATUM)).sqrt();
        sum += Cumulants {
            excess: excess * scale,
            variance: variance * scale.powi(2),
            third: a.third_with(&b, n) * scale.powi(3),
        };
        most += scale * (a.square * b.square).sqrt();
    }
    Some(Evidence {
        pvalue: sum.pvalue()?,
        effect: (sum.excess / most).clamp(0.0, 1.0).sqrt(),
    })
}

/// The matrix over pairs of rows that rewards equal levels, centred so that each row sums to 0 off
/// the diagonal. Shuffling sees it only through these sums, which need only the margins.
struct Matches {
    /// Added to a level's size in its weight, or two rare levels that meet would swamp all else.
    damping: f64,
    /// The sum of the entries before centring.
    total: f64,
    /// The sums of the squares and cubes of the entries, and of products around triangles.
    square: f64,
    cube: f64,
    triangle: f64,
}

impl Matches {
    fn weight(&self, size: f64) -> f64 {
        (size + self.damping).recip()
    }

    fn new(sizes: impl Iterator<Item = f64> + Clone, n: f64) -> Self {
        let mut matches = Self {
            damping: n.sqrt(),
            total: 0.0,
            square: 0.0,
            cube: 0.0,
            triangle: 0.0,
        };
        matches.total = sizes
            .clone()
            .map(|size| size * (size - 1.0) * matches.weight(size))
            .sum();
        // An entry is the level's weight w for a match, less an offset g for each of the two rows.
        let levels = sizes.map(|size| {
            let w = matches.weight(size);
            (
                size,
                w,
                (w * (size - 1.0) - matches.total / (2.0 * (n - 1.0))) / (n - 2.0),
            )
        });
        let [g1, g2, g3] = levels.clone().fold([0.0; 3], |[a, b, c], (size, _, g)| {
            [a + size * g, b + size * g * g, c + size * g * g * g]
        });
        let (mut square, mut cube) = (2.0 * (n * g2 + g1 * g1), -2.0 * n * g3 - 6.0 * g1 * g2);
        let mut triangle = -2.0 * g1.powi(3) - 6.0 * n * g1 * g2;
        for (size, w, g) in levels {
            let (same, apart, mass) = (w - 2.0 * g, -2.0 * g, size * w);
            square += size * ((size - 1.0) * same.powi(2) - size * apart.powi(2));
            cube += size * ((size - 1.0) * same.powi(3) - size * apart.powi(3));
            let row_square = size * (same.powi(2) - apart.powi(2)) + n * g * g + 2.0 * g * g1 + g2;
            triangle += mass.powi(3)
                + size
                    * (3.0 * mass * (2.0 * g * (g1 - mass) + n * g * g + g2)
                        - 3.0 * same * row_square
                        + 2.0 * same.powi(3));
        }
        Self {
            square,
            cube,
            triangle,
            ..matches
        }
    }

    /// The third moment of the statistic: a sum over the ways that three pairs can share rows.
    fn third_with(&self, other: &Self, n: f64) -> f64 {
        // For each way: how often it occurs, its rows, and its sum in cubes and triangles.
        const WAYS: [(f64, usize, f64, f64); 8] = [
            (4.0, 2, 1.0, 0.0),
            (24.0, 3, -1.0, 0.0),
            (8.0, 3, 0.0, 1.0),
            (8.0, 4, 2.0, 0.0),
            (24.0, 4, 1.0, -1.0),
            (6.0, 4, 2.0, 0.0),
            (12.0, 5, -4.0, 2.0),
            (1.0, 6, 16.0, -8.0),
        ];
        // The numbers of ways to pick so many rows in order.
        let mut picks = [1.0; 7];
        (1..7).for_each(|rows| picks[rows] = picks[rows - 1] * (n + 1.0 - rows as f64));
        let ways =
            WAYS.iter()
                .filter(|way| way.1 as f64 <= n)
                .map(|&(times, rows, cubes, triangles)| {
                    let [a, b] = [self, other].map(|m| cubes * m.cube + triangles * m.triangle);
                    times * a * b / picks[rows]
                });
        ways.sum()
    }
}
