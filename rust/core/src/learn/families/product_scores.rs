//! Scores many products of axes against the residuals, in one matrix product.

use std::ops::Range;
use std::sync::Arc;

use super::Look;
use crate::learn::axis::{Axis, Function};
use crate::learn::basis::{Basis, TILE_ROWS, column, tile};
use crate::learn::dictionary::persistence;
use crate::learn::scan::Sums;
use crate::learn::terms::{Term, block};
use crate::numeric::dense::{Mat, MatRef, add_scaled_gram_rows};
use crate::numeric::linalg::{add_scaled, dots};
use crate::numeric::parallel;

/// With at most this many linear terms, every triple is scored, and against every target.
pub const FEW_TERMS: usize = 16;

/// Terms on one set of axes, which the order `order` covers.
struct Factor<'a> {
    axes: &'a [usize],
    terms: Range<usize>,
    order: usize,
    indexes: usize,
}

/// Hands `visit` each set of axes and a further one, the order that covers the terms of their product,
/// and those terms' chi-square and degrees of freedom. The further one is not among the first `known`.
pub fn for_products(
    axes: &[Arc<Axis>],
    look: &Look,
    singles: &[usize],
    parents: &[Vec<usize>],
    known: usize,
    mut visit: impl FnMut(&[usize], usize, usize, [f64; 2]),
) {
    let (mut terms, mut factors) = (Vec::<Term>::new(), Vec::new());
    let linear = |set: &[usize]| {
        block(
            axes,
            set,
            usize::from(set.iter().any(|&at| axes[at].bends())),
        )
    };
    for set in parents.iter().map(Vec::as_slice).chain(singles.chunks(1)) {
        let has_bowl = set.len() == 1
            && singles.len() <= 5
            && set[0] < look.design.columns
            && axes[set[0]].curves()
            && axes[set[0]].level_count > 3;
        let bowl = has_bowl.then(|| (vec![Term::from_slice(&[(set[0], Function::Cosine(2))])], 4));
        for (new, order) in std::iter::once((linear(set), 1)).chain(bowl) {
            factors.push(Factor {
                axes: set,
                terms: terms.len()..terms.len() + new.len(),
                order,
                indexes: set.iter().filter(|&&at| axes[at].is_index()).count(),
            });
            terms.extend(new);
        }
    }
    let first =
        factors.partition_point(|factor| factor.axes.len() > 1 || factor.axes[0] < singles[known]);
    let skipped = factors[first].terms.start;
    let (scores, targets) = score(axes, look, &terms, skipped);
    let independent = (look.scan.effect.grouping <= 1.0).then(|| look.scan.effect.of(1.0).recip());
    for (position, single) in factors.iter().enumerate().skip(first) {
        let own = (single.terms.start - skipped) * targets..(single.terms.end - skipped) * targets;
        for parent in &factors[..position] {
            // An index is only tilted towards a column.
            let is_pair = parent.axes.len() == 1;
            if parent.axes.contains(&single.axes[0])
                || !is_pair && single.order > 1
                || parent.indexes + single.indexes > usize::from(is_pair)
            {
                continue;
            }
            let precision = independent.unwrap_or_else(|| {
                let all = parent.axes.iter().chain(single.axes).copied();
                look.scan.effect.of(persistence(axes, all)).recip()
            });
            let mut square = 0.0;
            for term in parent.terms.clone() {
                square += f64::from(scores.col_as_slice(term)[own.clone()].iter().sum::<f32>());
            }
            let freedom = (parent.terms.len() * own.len()) as f64;
            visit(
                parent.axes,
                single.axes[0],
                parent.order.max(single.order),
                [square * precision, freedom],
            );
        }
    }
}

/// The chi-square of the product of each term but the first `skipped`, which has a row for each target,
/// with each earlier one; and the number of targets. They only pick what to offer, so single precision
/// is enough.
fn score(axes: &[Arc<Axis>], look: &Look, terms: &[Term], skipped: usize) -> (Mat<f32>, usize) {
    // Later targets are higher moments, or a category's rarer levels.
    let most = if terms.len() <= FEW_TERMS { 4 } else { 2 };
    let targets = Vec::from_iter((0..most).filter(|&target| look.scan.units[target] > 0.0));
    let (rows, count, copies) = (
        look.design.rows,
        terms.len() - skipped,
        targets.len().max(1),
    );
    let basis = Basis::new(axes, rows, terms);
    let size = parallel::task_rows(rows).max(count * terms.len() / 16);
    let tasks = parallel::ranges(rows, size, |task| {
        let (mut sums, mut moments) = (
            Mat::zeros(count * copies, terms.len()),
            vec![[0.0; 2]; terms.len()],
        );
        let (mut all, mut last) = (
            tile(task.len(), terms.len()),
            tile(task.len(), count * copies),
        );
        basis.for_tiles(task, |rows, values| {
            all.truncate(rows.len(), all.ncols());
            last.truncate(rows.len(), last.ncols());
            narrow(values.as_ref(), &mut all, &mut moments);
            scale_last(&all, &look.scan.rows[rows], &targets, &mut last);
            add_scaled_gram_rows(sums.as_mut(), last.as_ref(), all.as_ref(), copies);
        });
        (sums, moments)
    });
    let total = tasks.into_iter().reduce(|(sums, mut moments), task| {
        add_scaled(moments.as_flattened_mut(), 1.0, task.1.as_flattened());
        (sums + task.0, moments)
    });
    let ((mut sums, moments), rows) = (total.expect("there are rows"), rows as f64);
    let precision =
        |[sum, square]: [f64; 2]| (square / rows - (sum / rows).powi(2)).max(1e-12).recip() as f32;
    let precisions = Vec::from_iter(moments.into_iter().map(precision));
    let own = precisions[skipped..]
        .iter()
        .flat_map(|&precision| std::iter::repeat_n(precision, copies));
    let own = Vec::from_iter(own.map(|precision| precision / rows as f32));
    for (term, precision) in precisions.iter().enumerate() {
        for (sum, own) in sums.col_as_slice_mut(term).iter_mut().zip(&own) {
            *sum *= *sum * own * precision;
        }
    }
    (sums, copies)
}

simd! {
    /// Copies `values` to single precision, and adds up each column and its squares.
    fn narrow(values: MatRef<f64>, narrow: &mut Mat<f32>, moments: &mut [[f64; 2]]) {
        for (term, moments) in moments.iter_mut().enumerate() {
            let column = column(values, term);
            narrow.col_as_slice_mut(term).iter_mut().zip(column).for_each(|(narrow, &value)| *narrow = value as f32);
            add_scaled(moments, 1.0, &dots(column, [&[1.0; TILE_ROWS], column]));
        }
    }
}

simd! {
    /// The last columns of `all`, each times the residuals of each target in turn.
    fn scale_last(all: &Mat<f32>, rows: &[Sums], targets: &[usize], last: &mut Mat<f32>) {
        for (copy, &target) in targets.iter().enumerate() {
            let mut residuals = [0.0; TILE_ROWS];
            residuals.iter_mut().zip(rows).for_each(|(residual, row)| *residual = row.residual(target));
            let count = last.ncols() / targets.len();
            for at in 0..count {
                let values = all.col_as_slice(all.ncols() - count + at).iter().zip(&residuals);
                let scaled = last.col_as_slice_mut(at * targets.len() + copy).iter_mut();
                scaled.zip(values).for_each(|(scaled, (value, residual))| *scaled = value * residual);
            }
        }
    }
}
