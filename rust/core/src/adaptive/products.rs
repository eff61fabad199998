//! The three parts that sum products of x's and y's features over the rows.
//!
//! Each is the squared length of a sum of independent scores. Its null cumulants are those under
//! random signs, so nothing is resampled.

use std::ops::Range;

use super::null::{Cumulants, Evidence};
use crate::linalg::{add_scaled, dot};
use crate::regression::{Runs, half_turn, knob};
use crate::tile::{Tile, add_products, combine, sum_over, tiles};

/// Features are folded together until a part has at most this many scores.
const MAX_SCORES: usize = 128;
/// Few scores cost less and lose little where each is multiplied by many functions of z.
const MAX_VARYING_SCORES: usize = 64;
/// Rare events may never meet, which hides their variance. Hence a floor, this share of the variance
/// that shuffling near rows would give.
const VARIANCE_FLOOR: f64 = 0.8;

pub struct Features<'a> {
    pub columns: Vec<&'a [f64]>,
    pub leading: usize,
}

/// A function of z with which an effect may vary.
pub enum Modifier<'a> {
    /// A wave of one or two half turns over these positions.
    Wave(&'a [f32], usize),
    /// An indicator of a level, and the level's share of the rows.
    Level(&'a [u8], u8, f64),
}

pub struct Pairing<'a> {
    pub x: Features<'a>,
    pub y: Features<'a>,
    pub modifiers: Vec<Modifier<'a>>,
    /// Groups of near rows.
    pub runs: &'a Runs,
    /// The factor by which fitting has shrunk each row's apparent variance.
    pub inflation: &'a [f32],
    /// How many equal rows each one stands for, if not one.
    pub copies: Option<&'a [f32]>,
    /// The squared bias to allow for in a leading product, in units of its variance.
    pub doubt: f64,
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
}

/// Sums over the rows, as one vector so that tasks can be added up.
struct Sums<T> {
    /// Of each score.
    scores: T,
    /// Of each pair of scores, in the lower triangle.
    pairs: T,
    /// Of the fourth and sixth powers of a row's length.
    powers: T,
}

fn split(sums: &mut [f64], count: usize) -> Sums<&mut [f64]> {
    let (scores, rest) = sums.split_at_mut(count);
    let (powers, pairs) = rest.split_at_mut(2);
    Sums {
        scores,
        pairs,
        powers,
    }
}

impl Pairing<'_> {
    /// The evidence of monotone, nonlinear and varying dependence.
    pub fn test(&self) -> [Option<Evidence>; 3] {
        let (x, y) = (&self.x, &self.y);
        let leading = Part::new([x.leading, y.leading, 0], MAX_SCORES, |_| true);
        let higher = Part::new(
            [x.columns.len(), y.columns.len(), 0],
            MAX_SCORES,
            |[a, b, _]| a >= x.leading || b >= y.leading,
        );
        let varying = Part::new(
            [x.leading, y.leading, self.modifiers.len()],
            MAX_VARYING_SCORES,
            |_| !self.modifiers.is_empty(),
        );
        let (squares_x, squares_y) = crate::parallel::join(|| self.squares(x), || self.squares(y));
        let mut found = [
            (leading, 1.0),
            (higher, knob("DHI", 0.03)),
            (varying, knob("DVAR", 0.1)),
        ]
        .map(|(part, exposure)| {
            self.evidence(&part, 1.0 + exposure * self.doubt, &squares_x, &squares_y)
        });
        // Of the leading products, the effect is Cramer's V; of the rest, the largest correlation.
        let rank = x.leading.min(y.leading) as f64;
        if let Some((evidence, total)) = &mut found[0] {
            evidence.effect = (*total / rank).max(0.0).sqrt().min(1.0);
        }
        found.map(|part| part.map(|(evidence, _)| evidence))
    }

    /// Each feature's sum of squares in each run, and last the runs' sizes.
    fn squares(&self, features: &Features) -> Vec<Vec<f64>> {
        let in_runs =
            |term: &dyn Fn(Range<usize>) -> f64| Vec::from_iter(self.runs.iter().map(term));
        let mut squares = Vec::from_iter(features.columns.iter().map(|values| match self.copies {
            None => in_runs(&|run| dot(&values[run.clone()], &values[run])),
            Some(copies) => in_runs(&|run| {
                run.map(|row| copies[row] as f64 * values[row] * values[row])
                    .sum()
            }),
        }));
        squares.push(in_runs(&|run| {
            self.copies.map_or(run.len() as f64, |copies| {
                copies[run].iter().map(|&c| c as f64).sum()
            })
        }));
        squares
    }

    /// Also gives the sum of the squared correlations.
    fn evidence(
        &self,
        part: &Part,
        caution: f64,
        squares_x: &[Vec<f64>],
        squares_y: &[Vec<f64>],
    ) -> Option<(Evidence, f64)> {
        let count = part.scores.len();
        if count == 0 {
            return None;
        }
        let mut sums = sum_over(self.inflation.len(), |rows| accumulate(self, part, rows));
        let Sums {
            scores,
            pairs,
            powers,
        } = split(&mut sums, count);
        for i in 0..count {
            (0..i).for_each(|j| pairs[j * count + i] = pairs[i * count + j]);
        }
        let fold = |squares: &[Vec<f64>], axis: usize| {
            let mut folded = vec![vec![0.0; self.runs.len()]; part.shape[axis]];
            for (source, squares) in squares[..part.sources[axis]].iter().enumerate() {
                add_scaled(&mut folded[source % part.shape[axis]], 1.0, squares);
            }
            folded
        };
        let (mut x, y) = (fold(squares_x, 0), fold(squares_y, 1));
        let totals = [&x, &y]
            .map(|folded| Vec::from_iter(folded.iter().map(|squares| squares.iter().sum::<f64>())));
        let sizes = &squares_x[squares_x.len() - 1];
        for squares in &mut x {
            squares
                .iter_mut()
                .zip(sizes)
                .for_each(|(square, size)| *square /= (size - 1.0).max(1.0));
        }

        // A modifier has a mean square near 1, which folding multiplies.
        let strength = (part.sources[2] as f64 / part.shape[2] as f64).max(1.0);
        let (mut largest, mut total) = (0.0f64, 0.0);
        let mut shuffled = (usize::MAX, usize::MAX, 0.0);
        for (i, &[a, b, _]) in part.scores.iter().enumerate() {
            if (a, b) != (shuffled.0, shuffled.1) {
                shuffled = (a, b, knob("FLOOR", VARIANCE_FLOOR) * dot(&x[a], &y[b]));
            }
            let diagonal = &mut pairs[i * count + i];
            let floor = if part.sources[2] == 0 {
                shuffled.2
            } else {
                0.0
            };
            *diagonal = diagonal.max(floor);
            let squared =
                (scores[i].powi(2) - *diagonal) / (totals[0][a] * totals[1][b] * strength + 1e-300);
            (largest, total) = (largest.max(squared), total + squared);
        }
        scores.iter_mut().for_each(|score| *score /= caution.sqrt());
        let pvalue = sign_flip(scores, pairs, [powers[0], powers[1]]).pvalue()?;
        Some((
            Evidence {
                pvalue,
                effect: largest.sqrt().min(1.0),
            },
            total,
        ))
    }
}

simd! {
    fn sign_flip(sums: &[f64], covariance: &[f64], [fourth, sixth]: [f64; 2]) -> Cumulants {
        let count = sums.len();
        let row = |i: usize| &covariance[i * count..][..count];
        let (mut trace, mut cube) = (0.0, 0.0);
        for i in 0..count {
            trace += row(i)[i];
            for j in 0..=i {
                cube += if i == j { 1.0 } else { 2.0 } * row(i)[j] * dot(row(i), row(j));
            }
        }
        let square = dot(covariance, covariance);
        // Terms that use a row twice are constant under random signs, and are taken out. For the
        // third cumulant each row is taken to point in a typical direction, to save a second pass.
        let typical = square / trace.max(1e-300);
        Cumulants {
            excess: dot(sums, sums) - trace,
            variance: 2.0 * (square - fourth),
            third: 8.0 * (cube - 3.0 * fourth * typical + 2.0 * sixth),
        }
    }
}

simd! {
    fn accumulate(pairing: &Pairing, part: &Part, rows: Range<usize>) -> Vec<f64> {
        let (count, len) = (part.scores.len(), rows.len());
        let mut all = vec![0.0; count * (count + 1) + 2];
        let sums = split(&mut all, count);
        let mut factors = part.shape.map(|count| Tile::new(count, len));
        let [mut scale, mut lengths, mut source] = [2, 3, 1].map(|count| Tile::new(count, len));
        let mut scores = Tile::new(count, len);
        for rows in tiles(rows) {
            // Scores are scaled for their covariance, and scaled back for their sum.
            let inflation = &pairing.inflation[rows.clone()];
            lengths.fill(0, inflation, f64::from);
            match pairing.copies {
                Some(copies) => lengths.fill(1, &copies[rows.clone()], f64::from),
                None => lengths.fill(1, inflation, |_| 1.0),
            }
            let sources = [lengths.column(0), lengths.column(1), lengths.column(1)];
            combine(scale.column_mut(0), sources, |inflation, copies, _| (inflation * copies).sqrt());
            combine(scale.column_mut(1), sources, |inflation, copies, _| (copies / inflation.max(1.0)).sqrt());
            for (axis, tile) in factors.iter_mut().enumerate() {
                for slot in 0..tile.len() {
                    tile.column_mut(slot).fill(f64::from(part.sources[axis] == 0));
                }
                for index in 0..part.sources[axis] {
                    let values = match axis {
                        0 => &pairing.x.columns[index][rows.clone()],
                        1 => &pairing.y.columns[index][rows.clone()],
                        _ => pairing.modifiers[index].evaluate(rows.clone(), &mut source),
                    };
                    add_scaled(tile.column_mut(index % part.shape[axis]), 1.0, values);
                }
            }
            for slot in 0..part.shape[2] {
                for (modifier, scale) in factors[2].column_mut(slot).iter_mut().zip(scale.column(0)) {
                    *modifier *= scale;
                }
            }
            lengths.column_mut(0).fill(0.0);
            for (slot, &[a, b, c]) in part.scores.iter().enumerate() {
                let sources = [factors[0].column(a), factors[1].column(b), factors[2].column(c)];
                combine(scores.column_mut(slot), sources, |a, b, c| a * b * c);
                sums.scores[slot] += dot(scores.column(slot), scale.column(1));
                for (length, score) in lengths.column_mut(0).iter_mut().zip(scores.column(slot)) {
                    *length += score * score;
                }
            }
            add_products(&scores, 0..count, &scores, true, sums.pairs);
            lengths.derive(2, [0, 1, 1], |length, copies, _| length * length / copies.max(1.0));
            sums.powers[0] += crate::linalg::sum(lengths.column(2), |fourth| fourth);
            combine(source.column_mut(0), [0, 1, 2].map(|slot| lengths.column(slot)), |length, copies, fourth| fourth * length / copies.max(1.0));
            sums.powers[1] += crate::linalg::sum(source.column(0), |sixth| sixth);
        }
        all
    }
}

impl Modifier<'_> {
    /// Has a mean near 0, and a mean square near 1 for the first wave.
    #[inline(always)]
    fn evaluate<'t>(&self, rows: Range<usize>, tile: &'t mut Tile) -> &'t [f64] {
        match *self {
            Self::Wave(positions, 1) => tile.fill(0, &positions[rows], |p| 1.6 * half_turn(p)),
            Self::Wave(positions, _) => {
                tile.fill(0, &positions[rows], |p| 2.0 * half_turn(p).powi(2) - 0.75)
            }
            Self::Level(codes, level, share) => tile.fill(0, &codes[rows], |code| {
                1.5 * (f64::from(code == level) - share)
            }),
        }
        tile.column(0)
    }
}
