//! The three parts that sum products of x's and y's features over the rows: generalised covariance
//! measures, the last of them weighted by functions of z.
//!
//! Each is the squared length of a sum of independent scores. Its null cumulants are those under
//! random signs, so nothing is resampled.

use std::borrow::Cow;
use std::ops::Range;

use crate::inference::Groups;
use crate::inference::null::{Evidence, student};
use crate::inference::scores::{Rows, ScoreSums};
use crate::learn::{Axis, Function};
use crate::numeric::dense::Mat;
use crate::numeric::linalg::{add_scaled, dot, multiply};
use crate::numeric::parallel;
use crate::table::Strata;
use crate::tuning;

/// Features are folded together until a part has at most this many scores.
const MAX_SCORES: usize = 128;
/// Few scores cost less and lose little where each is multiplied by many functions of z.
const MAX_VARYING_SCORES: usize = 40;

pub struct Features<'a> {
    pub columns: &'a [Vec<f64>],
    pub leading: usize,
}

/// A function of z with which an effect may vary. It has a mean near 0.
pub struct Modifier<'a> {
    axis: &'a Axis,
    function: Function,
    scale: f64,
    shift: f64,
}

pub struct Pairing<'a> {
    pub x: Features<'a>,
    pub y: Features<'a>,
    pub modifiers: Vec<Modifier<'a>>,
    /// Groups of near rows.
    pub cells: &'a Strata,
    pub rows: Rows<'a>,
    /// The groups for the monotone part, in place of those in `rows`. A series' level may have a shorter
    /// memory than its spread.
    pub leading_groups: Option<&'a Groups<'a>>,
}

/// One part's scores: the products of `shape[0]` features of x, `shape[1]` of y and `shape[2]`
/// modifiers, after folding `sources` of each into that many.
struct Part {
    sources: [usize; 3],
    shape: [usize; 3],
    scores: Vec<[usize; 3]>,
}

impl Part {
    fn new(sources: [usize; 3], most: usize, include: impl Fn([usize; 3]) -> bool) -> Self {
        let mut shape = sources.map(|count| count.max(1));
        while shape.iter().product::<usize>() > most {
            let widest = (0..3).max_by_key(|&i| shape[i]).unwrap_or(0);
            shape[widest] -= 1;
        }
        let all = (0..shape.iter().product()).map(|i: usize| {
            [
                i / shape[2] / shape[1],
                i / shape[2] % shape[1],
                i % shape[2],
            ]
        });
        Self {
            sources,
            shape,
            scores: all.filter(|&score| include(score)).collect(),
        }
    }

    /// Adds up the vectors of the features of x (0) or y (1) that are folded together.
    fn fold(&self, side: usize, vectors: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let mut folded = vec![vec![0.0; vectors[0].len()]; self.shape[side]];
        for (source, vector) in vectors[..self.sources[side]].iter().enumerate() {
            add_scaled(&mut folded[source % self.shape[side]], 1.0, vector);
        }
        folded
    }
}

impl Pairing<'_> {
    /// The evidence of monotone, nonlinear and varying dependence. Each `allowance` is a squared bias,
    /// and `bias` is taken off the sums of the leading products.
    pub fn test(&self, allowance: [f64; 3], bias: &[f64]) -> [Option<Evidence>; 3] {
        let (x, y) = (&self.x, &self.y);
        if x.columns.is_empty() || y.columns.is_empty() {
            return [None; 3];
        }
        let parts = [
            Part::new([x.leading, y.leading, 0], MAX_SCORES, |_| true),
            Part::new(
                [x.columns.len(), y.columns.len(), 0],
                MAX_SCORES,
                |[a, b, _]| a >= x.leading || b >= y.leading,
            ),
            Part::new(
                [x.leading, y.leading, self.modifiers.len()],
                MAX_VARYING_SCORES,
                |_| !self.modifiers.is_empty(),
            ),
        ];
        let squares = parallel::each([x, y], |features| {
            Vec::from_iter(
                features
                    .columns
                    .chunks(4)
                    .flat_map(|columns| cell_squares(columns, self.cells, self.rows.weights)),
            )
        });
        let weights = Some(self.rows.weights).filter(|weights| !weights.is_empty());
        let sizes = self.cells.sizes(weights);
        let found = parallel::map(3, |at| {
            let (pvalue, squared_correlations) = self.evidence(
                &parts[at],
                match at {
                    0 => (allowance[0], bias, self.leading_groups),
                    _ => (allowance[at], &[], self.rows.groups),
                },
                &squares,
                &sizes,
            )?;
            // Of the leading products, the effect is Cramer's V; of the rest, the largest correlation.
            let squared = match at {
                0 => squared_correlations.iter().sum::<f64>() / x.leading.min(y.leading) as f64,
                _ => squared_correlations.into_iter().fold(0.0, f64::max),
            };
            Some(Evidence {
                pvalue,
                effect: squared.clamp(0.0, 1.0).sqrt(),
            })
        });
        [found[0], found[1], found[2]]
    }

    /// The p-value, and each score's squared correlation, less what chance gives.
    fn evidence(
        &self,
        part: &Part,
        (allowance, bias, groups): (f64, &[f64], Option<&Groups>),
        squares: &[Vec<Vec<f64>>],
        sizes: &[f64],
    ) -> Option<(f64, Vec<f64>)> {
        if part.scores.is_empty() {
            return None;
        }
        let mut sums = ScoreSums::new(
            part.scores.len(),
            Rows {
                groups,
                ..self.rows
            },
            |rows, scores| fill(self, part, rows, scores),
        );
        for (at, bias) in bias.iter().enumerate() {
            let (a, b) = (
                at / self.y.leading % part.shape[0],
                at % self.y.leading % part.shape[1],
            );
            sums.sums[a * part.shape[1] + b] -= bias;
        }
        let [mut x, y] = [0, 1].map(|side| part.fold(side, &squares[side]));
        let totals = [&x, &y]
            .map(|folded| Vec::from_iter(folded.iter().map(|squares| squares.iter().sum::<f64>())));
        for squares in &mut x {
            squares
                .iter_mut()
                .zip(sizes)
                .for_each(|(square, size)| *square /= (size - 1.0).max(1.0));
        }
        let mut strengths = vec![f64::from(part.sources[2] == 0); part.shape[2]];
        for (at, modifier) in self.modifiers[..part.sources[2]].iter().enumerate() {
            strengths[at % part.shape[2]] += modifier.mean_square();
        }
        let weighting = match (self.rows.weights, self.rows.copies) {
            ([], _) | (_, [_, ..]) => 1.0,
            (weights, []) => dot(weights, weights) / weights.len() as f64,
        };
        let (mut correlations, mut least_variance, mut mean) = (Vec::new(), 0.0, 0.0);
        for (i, &[a, b, c]) in part.scores.iter().enumerate() {
            // Rare events may never meet, which hides their variance. Shuffling near rows shows it.
            let floor = tuning::VARIANCE_FLOOR * dot(&x[a], &y[b]) * strengths[c] * weighting;
            let variance = sums.covariance[(i, i)].max(floor);
            sums.covariance[(i, i)] = variance;
            (least_variance, mean) = (least_variance + 2.0 * floor * floor, mean + variance);
            correlations.push(
                (sums.sums[i].powi(2) - variance)
                    / (totals[0][a] * totals[1][b] * strengths[c] + 1e-300),
            );
        }
        if weighting > 1.0 {
            sums.allow_for_skew();
        }
        if let (Some(groups), [sum]) = (groups, &sums.sums[..]) {
            return Some((
                student(sum * sum / (mean * (1.0 + allowance)), groups.strata.len()),
                correlations,
            ));
        }
        // Where a few rows rule, these cumulants are unreliable. The third is kept between the
        // least and the most that a sum of squared normals can have.
        let mut null = sums.sign_flip();
        null.variance = null.variance.max(least_variance);
        null.third = null
            .third
            .max(2.0 * null.variance.powi(2) / (mean + 1e-300))
            .min((2.0 * null.variance).powf(1.5));
        Some((null.biased(mean, allowance).pvalue()?, correlations))
    }
}

simd! {
    /// The weighted sum of squares in each cell, of each of up to four columns.
    fn cell_squares(columns: &[Vec<f64>], cells: &Strata, weights: &[f64]) -> Vec<Vec<f64>> {
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| &columns[at % columns.len()][..cells.codes.len()]);
        // Two sums in turn, so that a run of rows in one cell need not wait for each other.
        let mut sums = vec![[[0.0; 4]; 2]; cells.len()];
        for (row, &cell) in cells.codes.iter().enumerate() {
            let (sum, weight) = (&mut sums[cell as usize][row % 2], *weights.get(row).unwrap_or(&1.0));
            let (values, mut total) = ([a[row], b[row], c[row], d[row]], *sum);
            for lane in 0..4 {
                total[lane] += weight * values[lane] * values[lane];
            }
            *sum = total;
        }
        (0..columns.len()).map(|at| sums.iter().map(|[even, odd]| even[at] + odd[at]).collect()).collect()
    }
}

/// These `rows` of the sum of the `columns` that are folded into the one at `slot` of `count`.
#[inline(always)]
fn folded<'a>(
    columns: &'a [Vec<f64>],
    slot: usize,
    count: usize,
    rows: &Range<usize>,
) -> Cow<'a, [f64]> {
    let mut sum = Cow::Borrowed(&columns[slot][rows.clone()]);
    for column in columns[slot..].iter().step_by(count).skip(1) {
        add_scaled(sum.to_mut(), 1.0, &column[rows.clone()]);
    }
    sum
}

simd! {
    fn fill(pairing: &Pairing, part: &Part, rows: Range<usize>, scores: &mut Mat<f64>) {
        let (len, mut factors) = (rows.len(), [Vec::new(), Vec::new()]);
        for (side, features) in [&pairing.x, &pairing.y].into_iter().enumerate() {
            for slot in 0..part.shape[side] {
                factors[side].push(folded(&features.columns[..part.sources[side]], slot, part.shape[side], &rows));
            }
        }
        let mut modifiers = vec![0.0; part.shape[2].min(part.sources[2]) * len + len];
        let (values, modifiers) = modifiers.split_at_mut(len);
        for (at, modifier) in pairing.modifiers[..part.sources[2]].iter().enumerate() {
            modifier.add_to(&mut modifiers[at % part.shape[2] * len..][..len], rows.clone(), values);
        }
        for (score, &[a, b, c]) in part.scores.iter().enumerate() {
            let score = scores.col_as_slice_mut(score);
            multiply(score, &factors[0][a], &factors[1][b]);
            score.iter_mut().zip(&modifiers[c * len..]).for_each(|(score, modifier)| *score *= modifier);
        }
    }
}

impl<'a> Modifier<'a> {
    /// A slope and a bowl along a number, or a category's contrasts.
    pub fn of(axis: &'a Axis) -> Vec<Self> {
        let modifier = |function, scale, shift| Self {
            axis,
            function,
            scale,
            shift,
        };
        if axis.curves() {
            // Under a normal law the first cosine has variance 0.4, and the second mean -0.2.
            return vec![
                modifier(Function::Cosine(1), 1.6, 0.0),
                modifier(Function::Cosine(2), 1.0, 0.2),
            ];
        }
        if let Some(scale) = &axis.scale {
            let ((low, high), share) = (
                axis.column.range(),
                f64::from(axis.column.ranks().counts[1]) / axis.column.len() as f64,
            );
            let unit = (share * (1.0 - share)).sqrt().recip() / (scale.raw(high) - scale.raw(low));
            return vec![modifier(
                Function::Raw,
                unit,
                -unit * (scale.raw(low) + share * (scale.raw(high) - scale.raw(low))),
            )];
        }
        let contrasts = axis.linear(false);
        let scale = (1.3 / (contrasts.len() as f64).sqrt()).min(1.0);
        contrasts
            .into_iter()
            .map(|function| modifier(function, scale, 0.0))
            .collect()
    }

    fn mean_square(&self) -> f64 {
        match self.function {
            Function::Cosine(1) => 0.7,
            Function::Cosine(_) => 0.4,
            Function::Contrast(_) => self.scale.powi(2),
            _ => 1.0,
        }
    }

    #[inline(always)]
    fn add_to(&self, sums: &mut [f64], rows: Range<usize>, scratch: &mut [f64]) {
        self.axis.evaluate(self.function, rows, scratch);
        let (square, line, shift) = match self.function {
            Function::Cosine(2) => (2.0 * self.scale, 0.0, self.shift - self.scale),
            _ => (0.0, self.scale, self.shift),
        };
        sums.iter_mut()
            .zip(scratch)
            .for_each(|(sum, &mut value)| *sum += (square * value + line) * value + shift);
    }
}
