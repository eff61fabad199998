//! The one criterion: the marginal likelihood, less a cost in nats for each block that is used.

use std::borrow::Cow;

use super::dictionary::{Block, Dictionary};
use super::noise::DesignEffect;
use super::ridge::{Moments, Penalised};
use crate::numeric::dense::{Mat, add_gram, add_product, mirror};
use crate::numeric::linalg::dot;
use crate::numeric::parallel;

/// The variances have settled once the degrees of freedom move by less than this share of the terms
/// in use, or of the root of the rows.
const SETTLED: f64 = 0.003;
/// A term's prior variance times its sum of squares is at most this, to keep six digits in hand.
pub const MAX_SIGNAL: f64 = 1e10;

/// The chi-square, on `freedom` degrees, at which a block's best gain in marginal likelihood,
/// (x - k - k ln(x / k)) / 2, pays its cost: the first terms of that equation's root.
/// However sure it is, a signal too small to bias a test on so many `rows` is not worth fitting.
pub fn threshold(freedom: f64, cost: f64, rows: f64) -> f64 {
    freedom
        + (2.0 * (freedom * cost).sqrt() + 4.0 / 3.0 * cost)
            .max(crate::tuning::NEGLIGIBLE_BIAS * rows.sqrt())
}

/// The noise in the targets.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The rows, less the degrees of freedom of the terms that are not penalised.
    pub freedom: f64,
    pub effect: DesignEffect,
}

/// Moves the blocks' variances to where the criterion is highest, on top of the floor. Returns whether
/// they settled within so many `iterations`.
pub fn estimate(
    dictionary: &mut Dictionary,
    moments: &Moments,
    noise: Noise,
    iterations: usize,
) -> bool {
    let mut is_settled = true;
    // Each block's last step, and the share of its next that it takes: half as much after each turn.
    let mut history = vec![(0.0, 1.0); dictionary.blocks.len()];
    let (mut floor, mut problem) = (
        &dictionary.floor[..],
        Problem {
            gram: Cow::Borrowed(&dictionary.gram.reduced),
            moments: Cow::Borrowed(moments),
        },
    );
    for iteration in 1..=iterations {
        parallel::checkpoint();
        // Blocks not in use get a look only now and then, since that is most of the work.
        let sees_all = is_settled || iteration % 4 == 0;
        let blocks = &dictionary.blocks;
        let seen =
            Vec::from_iter((0..blocks.len()).filter(|&at| sees_all || blocks[at].variance > 0.0));
        let evidence = Evidence::new(dictionary, &problem, floor, &seen, noise);
        let steps = Vec::from_iter(
            seen.iter()
                .filter_map(|&at| Some((at, evidence.step(&blocks[at])?))),
        );
        let evidence_size = evidence.overlaps.nrows() as f64;
        // The strongest enter first, so that their echoes in other blocks never do.
        let entering = steps.iter().filter(|(at, _)| blocks[*at].variance == 0.0);
        let bar = entering.map(|(_, step)| step.surplus).fold(0.0, f64::max) / 4.0;
        let (mut change, mut is_waiting) = (0.0, false);
        for (at, step) in steps {
            let (block, (last, share)) = (&mut dictionary.blocks[at], &mut history[at]);
            if block.variance == 0.0 && step.surplus < bar && iteration < 6 {
                is_waiting = true;
                continue;
            }
            let wanted = step.variance - block.variance;
            *share /= if wanted * *last < 0.0 && step.variance > 0.0 {
                2.0
            } else {
                1.0
            };
            let variance = if step.variance > 0.0 {
                block.variance + *share * wanted
            } else {
                0.0
            };
            let kept =
                |variance: f64| variance * step.information / (1.0 + variance * step.information);
            change += step.freedom * (kept(variance) - kept(block.variance)).abs();
            (*last, block.variance, block.novelty) = (wanted, variance, step.novelty);
        }
        let enough = SETTLED * (noise.freedom.sqrt() + evidence_size);
        if change < enough && sees_all && !is_waiting {
            return true;
        }
        is_settled = change < enough || is_waiting;
        if !floor.is_empty() {
            problem = problem.given(std::mem::take(&mut floor));
        }
    }
    false
}

/// The Gram matrix and the moments of the penalised terms.
struct Problem<'a> {
    gram: Cow<'a, Mat<f64>>,
    moments: Cow<'a, Moments>,
}

impl Problem<'_> {
    /// What is left once these variances are part of the noise, so that they need no more factoring.
    fn given(&self, variances: &[f64]) -> Problem<'static> {
        let (penalised, mut gram, mut moments) = (
            Penalised::new(&self.gram, variances),
            (*self.gram).clone(),
            (*self.moments).clone(),
        );
        let overlaps = penalised.whiten(&gram, &Vec::from_iter(0..gram.ncols()));
        let explained = penalised.explained(&moments);
        add_gram(gram.as_mut(), -1.0, overlaps.as_ref());
        mirror(gram.as_mut());
        add_product(
            moments.reduced.as_mut(),
            -1.0,
            overlaps.transpose(),
            explained.as_ref(),
        );
        for (target, square) in moments.squares.iter_mut().enumerate() {
            *square = (*square
                - dot(
                    explained.col_as_slice(target),
                    explained.col_as_slice(target),
                ))
            .max(1e-14 * *square);
        }
        Problem {
            gram: Cow::Owned(gram),
            moments: Cow::Owned(moments),
        }
    }
}

/// With P the matrix that takes the targets to their residuals under the present variances:
struct Evidence<'a> {
    gram: &'a Mat<f64>,
    squares: &'a [f64],
    /// Each term's place in the next two.
    places: Vec<usize>,
    /// X'PX is the reduced Gram matrix less that of these columns.
    overlaps: Mat<f64>,
    /// The square of X'Py over the noise variance, averaged over the targets.
    scores: Vec<f64>,
    targets: f64,
    noise: Noise,
}

/// Where one block would go.
struct Step {
    variance: f64,
    /// How far its chi-square is above the threshold.
    surplus: f64,
    /// It counts as this many terms, each with this sum of squares beyond the other blocks.
    freedom: f64,
    information: f64,
    novelty: f64,
}

impl<'a> Evidence<'a> {
    fn new(
        dictionary: &'a Dictionary,
        problem: &'a Problem,
        floor: &[f64],
        blocks: &[usize],
        noise: Noise,
    ) -> Self {
        let (gram, moments) = (&*problem.gram, &*problem.moments);
        let ridge = Penalised::new(gram, &dictionary.variances(floor));
        let (mut places, mut terms) = (vec![usize::MAX; gram.ncols()], Vec::new());
        for &term in blocks.iter().flat_map(|&at| &dictionary.blocks[at].terms) {
            if places[term] == usize::MAX {
                places[term] = terms.len();
                terms.push(term);
            }
        }
        let overlaps = ridge.whiten(gram, &terms);
        let explained = ridge.explained(moments);
        let used = Vec::from_iter(
            (0..moments.squares.len()).filter(|&target| moments.squares[target] > 0.0),
        );
        let mut scores = vec![0.0; terms.len()];
        for &target in &used {
            let (explained, total) = (explained.col_as_slice(target), moments.squares[target]);
            let variance = (total - dot(explained, explained)).max(1e-14 * total) / noise.freedom;
            for (place, &term) in terms.iter().enumerate() {
                let score =
                    moments.reduced[(term, target)] - dot(overlaps.col_as_slice(place), explained);
                scores[place] += score * score / variance / used.len() as f64;
            }
        }
        Self {
            gram,
            squares: &dictionary.gram.squares,
            places,
            overlaps,
            scores,
            targets: used.len().max(1) as f64,
            noise,
        }
    }

    /// One step of Fisher scoring, which is exact for a lone block of equally informative terms.
    /// Blocks that overlap would overshoot together, so the step is kept near Fellner and Schall's,
    /// which cannot. `None` if the block stays out.
    fn step(&self, block: &Block) -> Option<Step> {
        let (terms, old) = (&block.terms, block.variance);
        let overlap = |term: usize| self.overlaps.col_as_slice(self.places[term]);
        let total = |of: &dyn Fn(usize) -> f64| terms.iter().map(|&term| of(term)).sum::<f64>();
        let trace = total(&|term| self.gram[(term, term)] - dot(overlap(term), overlap(term)));
        let score =
            total(&|term| self.scores[self.places[term]]) / self.noise.effect.of(block.persistence);
        let size = total(&|term| self.squares[term]);
        let bar = |freedom: f64| {
            threshold(self.targets * freedom, block.cost, self.noise.freedom)
                / (self.targets * freedom)
        };
        if trace <= 0.0
            || old == 0.0 && (trace <= 1e-9 * size || score <= trace * bar(terms.len() as f64))
        {
            return None;
        }
        let mut trace_of_square = trace * trace;
        if terms.len() > 1 {
            let mut matrix = Mat::from_fn(terms.len(), terms.len(), |i, j| {
                self.gram[(terms[i], terms[j])]
            });
            add_gram(
                matrix.as_mut(),
                -1.0,
                gather(
                    self.overlaps.nrows(),
                    terms.iter().map(|&term| overlap(term)),
                )
                .as_ref(),
            );
            let below = |j: usize| &matrix.col_as_slice(j)[j..];
            trace_of_square = (0..terms.len())
                .map(|j| 2.0 * dot(below(j), below(j)) - below(j)[0].powi(2))
                .sum();
        }
        let (freedom, information) = (trace * trace / trace_of_square, trace_of_square / trace);
        let ratio = score / (trace * bar(freedom));
        if !ratio.is_finite() {
            return None;
        }
        let (fisher, shrinkage) = (
            old + (ratio - 1.0) / information,
            (old * information).min(1.0),
        );
        let bounds = [old * ratio, old * ratio.powf(1.5)];
        let variance = match shrinkage < 0.3 {
            true => fisher.max(0.0),
            false => fisher.clamp(bounds[0].min(bounds[1]), bounds[0].max(bounds[1])),
        };
        let information = information / (1.0 - shrinkage).max(1e-12);
        (variance > 0.0 || old > 0.0).then(|| Step {
            variance: variance.min(MAX_SIGNAL * terms.len() as f64 / size),
            surplus: (ratio - 1.0) * bar(freedom) * freedom,
            novelty: (information * freedom / size).min(1.0),
            freedom,
            information,
        })
    }
}

fn gather<'a>(rows: usize, columns: impl ExactSizeIterator<Item = &'a [f64]>) -> Mat<f64> {
    let mut matrix = Mat::zeros(rows, columns.len());
    columns
        .enumerate()
        .for_each(|(at, column)| matrix.col_as_slice_mut(at).copy_from_slice(column));
    matrix
}

#[cfg(test)]
mod tests {
    use super::threshold;

    #[test]
    fn the_threshold_is_where_the_gain_in_likelihood_pays_the_cost() {
        for (freedom, cost) in [(1.0, 0.7), (4.0, 3.0), (100.0, 5.0)] {
            let square = threshold(freedom, cost, 0.0);
            let gain = (square - freedom - freedom * (square / freedom).ln()) / 2.0;
            assert!((gain / cost - 1.0).abs() < 0.07);
        }
    }
}
