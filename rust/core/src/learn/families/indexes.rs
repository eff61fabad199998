//! Indexes: a weighted sum of the columns becomes an axis.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use super::{Look, Stock, search_cost};
use crate::inference::Sampling;
use crate::learn::axis::{Axis, Source};
use crate::learn::basis::{Basis, TILE_ROWS, scale_rows, tiles};
use crate::learn::criterion::threshold;
use crate::learn::design::Design;
use crate::learn::gram::Base;
use crate::learn::model::Model;
use crate::learn::{row_chunks, squares};
use crate::numeric::dense::{Cholesky, Mat, add_product, eigenpairs};
use crate::numeric::linalg::{add_scaled, dot, floor, weighted_dot};
use crate::numeric::parallel;

const MAX_INDEXES: usize = 3;
/// A sum of standardised columns with less variance than this is a quantity in its own right, such
/// as the time from a start to an end.
const MINOR_VARIANCE: f64 = 1e-3;
/// The terms of a ridge function during the pursuit: a constant, a line and cosines.
const RIDGE_TERMS: usize = 11;

/// The sums of columns that hardly vary, but for those that are constant.
pub fn minor_components(axes: &[Arc<Axis>], base: &Base, sampling: &Sampling) -> Vec<Axis> {
    let count = base.terms.len();
    let rows = base.gram[(0, 0)];
    if 2.0 * count as f64 > rows
        || (0..count).all(|term| base.factor.pivot(term) > MINOR_VARIANCE * rows)
    {
        return Vec::new();
    }
    let minor = eigenpairs(base.gram.as_ref())
        .into_iter()
        .take(32)
        .take_while(|(value, _)| *value < MINOR_VARIANCE * rows);
    minor
        .filter_map(|(_, weights)| component(axes, base, weights, sampling))
        .take(MAX_INDEXES)
        .collect()
}

/// The axes of the design's joint grid or, where many numbers vary in a few directions, new ones for those.
pub(super) fn main_directions(stock: &mut Stock, design: &Design) -> Vec<usize> {
    let (axes, base) = (&design.dictionary.axes, &design.dictionary.gram.base);
    let numbers = Vec::from_iter((0..design.columns).filter(|&at| axes[at].curves()));
    let count = (design.dimensions(&numbers).round() as usize).max(2);
    if numbers.len() <= 4 || count > MAX_INDEXES {
        return design.joint.cut.axes().collect();
    }
    let is_number = |term: usize| {
        base.terms[term]
            .iter()
            .any(|factor| numbers.contains(&factor.0))
    };
    let gram = Mat::from_fn(base.terms.len(), base.terms.len(), |a, b| {
        if is_number(a) && is_number(b) {
            base.gram[(a, b)]
        } else {
            0.0
        }
    });
    let major = eigenpairs(gram.as_ref()).into_iter().rev().take(count);
    let found = major.filter_map(|(_, weights)| component(axes, base, weights, &design.sampling));
    found
        .map(|axis| stock.dictionary.add_axis(Arc::new(axis), 1))
        .collect()
}

/// The sum of the base terms with these weights, unless it is constant.
fn component(
    axes: &[Arc<Axis>],
    base: &Base,
    mut weights: Vec<f64>,
    sampling: &Sampling,
) -> Option<Axis> {
    // An eigenvalue near 0 is lost in rounding, so the variance is taken from the rows.
    let values = Model::index(axes, base.terms.clone(), &weights).evaluate(&|axis| axis.clone());
    let deviation = (squares(&values, None)[0] / values[0].len() as f64).sqrt();
    let sign = weights
        .iter()
        .find(|weight| weight.abs() > 0.1)
        .map_or(1.0, |weight| weight.signum());
    weights
        .iter_mut()
        .for_each(|weight| *weight *= sign / deviation);
    let source = Source::Component(Arc::new(Model::index(axes, base.terms.clone(), &weights)));
    (deviation > 1e-11).then(|| Axis::derive(source, sampling))?
}

/// Projection pursuit, from the linear fit's direction and then from the principal
/// Hessian directions.
pub(super) fn offer(stock: &mut Stock, look: &Look) {
    let (axes, base) = (
        &look.design.dictionary.axes,
        &look.design.dictionary.gram.base,
    );
    let count = base.terms.len();
    if axes.iter().filter(|axis| !axis.is_absorbed()).count() < 2 || 4 * count > look.design.rows {
        return;
    }
    let pursuit = Pursuit {
        basis: Basis::new(axes, look.design.rows, &base.terms),
        base,
        look,
    };
    let slopes = |target: usize| look.base.coefficients.col_as_slice(target);
    let explained =
        |target: usize| pursuit.variance(slopes(target)) * look.scan.units[target].powi(2);
    let target = (0..look.targets.len())
        .max_by(|&a, &b| explained(a).total_cmp(&explained(b)))
        .unwrap_or(0);
    let effect = look
        .scan
        .effect
        .of(axes.iter().map(|axis| axis.persistence).fold(1.0, f64::max));

    let mut left = look.targets[target].clone();
    let mut found = Vec::new();
    for attempt in 0..=MAX_INDEXES {
        let start = match attempt {
            0 => slopes(target).to_vec(),
            _ if count <= 64 && found.len() < MAX_INDEXES => pursuit.hessian_direction(&left),
            _ => break,
        };
        let bar = effect
            * threshold(
                (RIDGE_TERMS + 2 * count) as f64,
                search_cost(count),
                look.scan.freedom,
            );
        let Some(ridge) = pursuit
            .climb(start, &left)
            .filter(|ridge| pursuit.chi_square(&left, ridge) > bar)
        else {
            if attempt > 0 { break } else { continue }
        };
        let [residuals, _] = ridge.residuals();
        let unit = |term: usize| Vec::from_iter((0..count).map(|other| f64::from(other == term)));
        let is_near = |other: &[f64]| {
            pursuit.covariance(&ridge.direction, other).powi(2) > 0.96 * pursuit.variance(other)
        };
        if !(1..count).any(|term| is_near(&unit(term)))
            && !found.iter().any(|other: &Vec<f64>| is_near(other))
        {
            found.push(ridge.direction);
        }
        left = residuals;
    }
    let sources = found
        .iter()
        .map(|weights| Source::Index(Arc::new(Model::index(axes, base.terms.clone(), weights))));
    for axis in sources.filter_map(|source| Axis::derive(source, &look.design.sampling)) {
        stock.dictionary.add_axis(Arc::new(axis), 1);
    }
}

struct Pursuit<'a> {
    basis: Basis<'a>,
    base: &'a Base,
    look: &'a Look<'a>,
}

/// A curve along a direction, beside a linear function of all the base terms.
struct Ridge {
    /// The index has mean 0 and variance 1.
    direction: Vec<f64>,
    linear: Vec<f64>,
    /// At each row: the index, and what the linear function leaves of the targets.
    values: [Vec<f64>; 2],
    /// In each bin of the index: the curve's intercept and slope, and the weight of the rows.
    pieces: Vec<[f64; 3]>,
    square: f64,
}

impl Ridge {
    /// The residuals, and the same times the curve's centred slope over its variance.
    fn residuals(&self) -> [Vec<f64>; 2] {
        let ([index, targets], pieces) = (&self.values, || self.pieces.iter());
        let size: f64 = pieces().map(|piece| piece[2]).sum();
        let moment = |k| {
            pieces()
                .map(|[_, slope, weight]| weight * slope.powi(k))
                .sum::<f64>()
                / size
        };
        let (mean, variance) = (moment(1), (moment(2) - moment(1).powi(2)).max(1e-300));
        let lines = Vec::from_iter(pieces().map(|&[a, b, _]| [a, b, (b - mean) / variance]));
        let mut found = [targets.clone(), vec![0.0; targets.len()]];
        parallel::each(row_chunks(&mut found, 1 << 14), |(start, mut chunk)| {
            subtract_lines(&index[start..], &lines, &mut chunk)
        });
        found
    }
}

impl Pursuit<'_> {
    fn mean(&self, weights: &[f64]) -> f64 {
        dot(self.base.gram.col_as_slice(0), weights) / self.base.gram[(0, 0)]
    }

    fn covariance(&self, a: &[f64], b: &[f64]) -> f64 {
        let product: f64 = a
            .iter()
            .enumerate()
            .map(|(term, a)| a * dot(self.base.gram.col_as_slice(term), b))
            .sum();
        product / self.base.gram[(0, 0)] - self.mean(a) * self.mean(b)
    }

    fn variance(&self, weights: &[f64]) -> f64 {
        self.covariance(weights, weights)
    }

    fn square(&self, values: &[f64]) -> f64 {
        weighted_dot(values, values, self.look.design.sampling.weights())
    }

    fn chi_square(&self, targets: &[f64], ridge: &Ridge) -> f64 {
        (self.square(targets) / ridge.square - 1.0) * (targets.len() - self.base.rank) as f64
    }

    /// Fits the curve to the means of narrow bins of the index, which costs little whatever the rows.
    fn ridge(&self, direction: &[f64], linear: &[f64], targets: &[f64]) -> Option<Ridge> {
        let deviation =
            Some(self.variance(direction).sqrt()).filter(|&deviation| deviation > 1e-150)?;
        let mut direction = Vec::from_iter(direction.iter().map(|weight| weight / deviation));
        direction[0] -= self.mean(&direction);
        let coefficients = Mat::from_fn(direction.len(), 2, |term, at| {
            [direction[term], -linear[term]][at]
        });
        let mut values = [vec![0.0; targets.len()], targets.to_vec()];
        self.basis.add_to(&mut values, 1.0, coefficients.as_ref());
        let (rows, bins) = (targets.len(), (targets.len() / 8).clamp(16, 128));
        let weights = self.look.design.sampling.weights();
        let mut sums = vec![[0.0; 6]; bins];
        for task in parallel::ranges(rows, 4 * parallel::task_rows(rows), |task| {
            bin_sums(&values, weights, task, bins)
        }) {
            add_scaled(sums.as_flattened_mut(), 1.0, task.as_flattened());
        }
        let (mut gram, mut moments) = (
            Mat::<f64>::identity(RIDGE_TERMS, RIDGE_TERMS) * 0.05,
            Mat::<f64>::zeros(RIDGE_TERMS, 1),
        );
        let centres = Vec::from_iter(sums.iter().map(|sum| sum[1] / sum[0].max(1e-300)));
        let terms = Vec::from_iter(centres.iter().map(|&centre| ridge_terms(centre)));
        for ([terms, _], sum) in terms.iter().zip(&sums) {
            (0..RIDGE_TERMS).for_each(|term| {
                add_scaled(gram.col_as_slice_mut(term), sum[0] * terms[term], terms)
            });
            add_scaled(moments.col_as_slice_mut(0), sum[2], terms);
        }
        let curve = Cholesky::new(gram).solve(moments);
        let (mut pieces, mut square) = (Vec::new(), 0.0);
        for ((terms, centre), [w, i, t, ii, it, tt]) in terms.iter().zip(centres).zip(sums) {
            let [value, b] = terms.map(|terms| dot(&terms, curve.col_as_slice(0)));
            let a = value - b * centre;
            square +=
                (tt + a * (a * w - 2.0 * t) + b * (b * ii + 2.0 * (a * i - it))).max(1e-14 * tt);
            pieces.push([a, b, w]);
        }
        Some(Ridge {
            direction,
            linear: linear.to_vec(),
            values,
            pieces,
            square: square.max(1e-300),
        })
    }

    /// Gauss-Newton steps, with the columns' covariance in place of their slope-weighted one.
    fn climb(&self, start: Vec<f64>, targets: &[f64]) -> Option<Ridge> {
        let rows = targets.len() as f64;
        let mut ridge = self.ridge(&start, &vec![0.0; start.len()], targets)?;
        for _ in 0..20 {
            let weights = self.look.design.sampling.weights();
            let steps = self
                .base
                .factor
                .solve(self.basis.products(&ridge.residuals(), weights));
            let better = [1.0, 0.3].into_iter().find_map(|length| {
                let [mut direction, mut linear] = [ridge.direction.clone(), ridge.linear.clone()];
                add_scaled(&mut direction, length, steps.col_as_slice(1));
                add_scaled(&mut linear, length, steps.col_as_slice(0));
                self.ridge(&direction, &linear, targets)
                    .filter(|next| next.square < ridge.square)
            });
            let Some(better) = better else { break };
            let gain = (ridge.square / better.square - 1.0) * rows;
            ridge = better;
            if gain < 0.02 * rows.sqrt() {
                break;
            }
        }
        Some(ridge)
    }

    /// The direction in which `targets` curve most.
    fn hessian_direction(&self, targets: &[f64]) -> Vec<f64> {
        let count = self.base.terms.len();
        let mut hessian = self.basis.sum((count, count), |sum, rows, values| {
            let mut scaled = values.to_owned();
            scale_rows(scaled.as_mut(), &targets[rows]);
            add_product(sum, 1.0, scaled.transpose(), values.as_ref());
        });
        self.base.factor.forward(hessian.as_mut());
        self.base.factor.forward(hessian.as_mut().transpose_mut());
        let strongest = eigenpairs(hessian.as_ref())
            .into_iter()
            .max_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
        let mut direction = Mat::from_fn(count, 1, |term, _| {
            strongest.as_ref().map_or(0.0, |pair| pair.1[term])
        });
        self.base.factor.backward(direction.as_mut());
        let weights = direction.col_as_slice(0);
        let sign = weights[1..]
            .iter()
            .max_by(|a, b| a.abs().total_cmp(&b.abs()))
            .map_or(1.0, |weight| weight.signum());
        weights.iter().map(|weight| sign * weight).collect()
    }
}

/// The bin of each value of an index, among so many of about equal size.
#[inline(always)]
fn bins_of(index: &[f64], bins: usize) -> [u8; TILE_ROWS] {
    let mut codes = [0; TILE_ROWS];
    for (code, &value) in codes.iter_mut().zip(index) {
        let place = (0.5 + 0.5 * value / (value * value + 9.0).sqrt()) * (bins as f64 - 1e-3);
        *code = floor(place) as u8;
    }
    codes
}

simd! {
    /// Within each bin, the weighted sums of 1, the index i, the target t, and of ii, it and tt.
    fn bin_sums([index, targets]: &[Vec<f64>; 2], weights: Option<&[f64]>, task: Range<usize>, bins: usize) -> Vec<[f64; 6]> {
        let mut sums = vec![[0.0; 6]; bins];
        for rows in tiles(task) {
            for (code, row) in bins_of(&index[rows.clone()], bins).into_iter().zip(rows) {
                let (i, t, weight) = (index[row], targets[row], weights.map_or(1.0, |all| all[row]));
                add_scaled(&mut sums[usize::from(code)], weight, &[1.0, i, t, i * i, i * t, t * t]);
            }
        }
        sums
    }
}

simd! {
    /// Takes each bin's line from the first of `columns`, and writes what is left times its factor to the second.
    fn subtract_lines(index: &[f64], lines: &[[f64; 3]], columns: &mut [&mut [f64]]) {
        let [residuals, scaled] = columns else { return };
        for rows in tiles(0..residuals.len()) {
            for (code, row) in bins_of(&index[rows.clone()], lines.len()).into_iter().zip(rows) {
                let [intercept, slope, factor] = lines[usize::from(code)];
                residuals[row] -= intercept + slope * index[row];
                scaled[row] = factor * residuals[row];
            }
        }
    }
}

/// The terms of a ridge function at `index`, and their derivatives.
fn ridge_terms(index: f64) -> [[f64; RIDGE_TERMS]; 2] {
    let root = (index * index + 9.0).sqrt();
    let (turn, rate) = (
        (PI / 2.0 * (1.0 + index / root)).sin_cos(),
        PI / 2.0 * 9.0 / root.powi(3),
    );
    let (mut terms, mut slopes, mut wave) = ([index; RIDGE_TERMS], [1.0; RIDGE_TERMS], (0.0, 1.0));
    for k in 0..RIDGE_TERMS - 1 {
        (terms[k], slopes[k]) = (wave.1, -(k as f64) * rate * wave.0);
        wave = (
            wave.0 * turn.1 + wave.1 * turn.0,
            wave.1 * turn.1 - wave.0 * turn.0,
        );
    }
    [terms, slopes]
}

#[cfg(test)]
mod tests {
    use crate::learn::Source;
    use crate::learn::trial::{Trial, normal};
    use crate::table::Column;

    #[test]
    fn a_wave_along_a_sum_of_columns_is_found() {
        let trial = Trial::on_normal(6, 2000, 0.5, |z| (0.8 * z.iter().sum::<f64>()).cos());
        assert!(
            trial
                .sources()
                .any(|source| matches!(source, Source::Index(_)))
        );
        assert!(trial.error < 0.05, "{}", trial.error);
    }

    #[test]
    fn many_columns_in_two_directions_get_a_surface_on_those() {
        let [a, b] = [1, 2].map(|seed| normal(seed, 3000));
        let mixed = |at: u64| {
            let (noise, (sine, cosine)) = (normal(10 + at, 3000), (at as f64).sin_cos());
            Column::numeric(
                (0..3000)
                    .map(|row| sine * a[row] + cosine * b[row] + 0.05 * noise[row])
                    .collect(),
            )
        };
        let trial = Trial::new((0..9).map(mixed).collect(), 0.5, |row| {
            (3.0 * a[row]).cos() * (2.0 * b[row]).sin()
        });
        assert!(trial.error < 0.15, "{}", trial.error);
    }

    #[test]
    fn the_gap_between_two_near_copies_is_an_axis() {
        let (start, gap) = (normal(1, 2000), normal(2, 2000));
        let end = start
            .iter()
            .zip(&gap)
            .map(|(start, gap)| start + 1e-7 * gap)
            .collect();
        let trial = Trial::new(
            vec![Column::numeric(start), Column::numeric(end)],
            1.0,
            |row| gap[row].powi(2),
        );
        assert!(
            trial
                .sources()
                .any(|source| matches!(source, Source::Component(_)))
        );
        assert!(trial.error < 0.03, "{}", trial.error);
    }
}
