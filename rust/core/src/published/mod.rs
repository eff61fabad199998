//! MixCIT as published: does knowing x, beyond z, make neighbours' responses more alike?
//!
//! Every row is an anchor. Its score is the similarity of its y to that of its *fine* neighbours,
//! which are near in z and x, less the same for its *coarse* neighbours, which are near in z.

mod bootstrap;
mod permutation;
mod smoothing;
mod variance;

use rand::seq::SliceRandom;

pub use variance::Overlap;

use crate::kernel::Kernel;
use crate::neighbors::Distance;
use crate::table::{Column, Question, SharedColumn, Strata};
use crate::{Error, Result, parallel, random, tails};
use smoothing::{Smoothed, Smoother, Space};

const MIN_DEFAULT_K: usize = 5;
/// A difference of mean similarities below this is rounding error.
const ROUNDING: f64 = 1e-11;

#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// The number of neighbours; by default the square root of the number of rows.
    pub k: Option<usize>,
    /// The order of the local polynomials; by default the number of continuous columns in z and x.
    pub order: Option<usize>,
    /// The kernel's bandwidth as a multiple of the median distance.
    pub bandwidth: f64,
    pub overlap: Overlap,
    /// Calibrate by shuffling x, not by the statistic's limit.
    pub permute: bool,
    pub resamples: usize,
}

/// How the p-value was found.
#[derive(Debug, Clone, Copy)]
pub enum Calibration {
    Normal { variance: f64 },
    Bootstrap,
    Permutation,
}

#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    pub pvalue: f64,
    /// The mean score, studentised for a normal p-value and otherwise times the number of anchors.
    pub statistic: f64,
    pub effect_size: f64,
    /// The mean score, and the same with plain means in place of the local polynomials.
    pub delta: f64,
    pub raw_delta: f64,
    /// The rows that have a fine neighbour.
    pub anchors: usize,
    pub k: usize,
    /// The order asked of the fits; those with few neighbours lower it.
    pub order: usize,
    pub calibration: Calibration,
}

/// Independent streams of randomness within one test.
#[derive(Clone, Copy)]
enum Stream {
    TieBreaks,
    Pivots,
    Resamples,
}

impl Stream {
    fn rng(self, seed: u64, task: usize) -> random::Rng {
        random::stream(random::hash(seed, self as u64), task as u64)
    }
}

/// `None` means that there is nothing to compare: x or y is constant or determined by z, or no two
/// rows match on the discrete columns of z and x.
pub fn test(
    x: &[SharedColumn],
    y: &[SharedColumn],
    z: &[SharedColumn],
    options: &Options,
    seed: u64,
) -> Result<Option<Outcome>> {
    if x.iter().any(|column| column.len() > Distance::MAX_ROWS) {
        return Err(Error::Invalid(
            "the published test takes at most 2^27 rows".into(),
        ));
    }
    let Some(question) = Question::screen(x, y, z)? else {
        return Ok(None);
    };
    let rows = question.rows();
    let [x, y, z] = shuffled(&question, seed);
    let (kernel, (x, coarse)) = parallel::join(
        || Kernel::new(&y, options.bandwidth),
        || parallel::join(|| Space::of(&x, rows), || Space::of(&z, rows)),
    );
    let fine = coarse.joined_with(&x);
    let smoother = Smoother {
        kernel: &kernel,
        k: options
            .k
            .unwrap_or(((rows as f64).sqrt().round() as usize).max(MIN_DEFAULT_K)),
        order: options.order.unwrap_or(fine.dimensions()),
    };
    let (fine, coarse) = parallel::join(|| smoother.smooth(fine), || smoother.smooth(coarse));
    let Some(scores) = Scores::new(&fine, &coarse) else {
        return Ok(None);
    };

    let (delta, anchors) = (scores.delta(), scores.anchors.len());
    let total = anchors as f64 * delta;
    let resampled = |exceedances: usize| (1 + exceedances) as f64 / (1 + options.resamples) as f64;
    let (pvalue, statistic, calibration) = if options.permute {
        let exceedances =
            permutation::exceedances(&smoother, &x, &coarse, delta, options.resamples, seed);
        (resampled(exceedances), total, Calibration::Permutation)
    } else if fine.tree.is_none() {
        let form = bootstrap::QuadraticForm::new(
            &y,
            &kernel,
            &fine.space.strata,
            &coarse.space.strata,
            seed,
        );
        (
            resampled(form.exceedances(options.resamples, seed)),
            total,
            Calibration::Bootstrap,
        )
    } else {
        let variance = variance::of_scores(&scores, options.overlap);
        let (pvalue, statistic) = if variance > ROUNDING * ROUNDING {
            let statistic = total / (anchors as f64 * variance).sqrt();
            (tails::normal(statistic), statistic)
        } else {
            (1.0, 0.0)
        };
        (pvalue, statistic, Calibration::Normal { variance })
    };
    let room = 1.0 - scores.mean(|row| coarse.local[row].intercept);
    Ok(Some(Outcome {
        pvalue,
        statistic,
        effect_size: if room > ROUNDING {
            (delta / room).clamp(-1.0, 1.0)
        } else {
            0.0
        },
        delta,
        raw_delta: scores.mean(|row| fine.local[row].mean - coarse.local[row].mean),
        anchors,
        k: smoother.k,
        order: smoother.order,
        calibration,
    }))
}

/// The columns of x, y and z with their rows in random order, since row numbers break ties.
fn shuffled(question: &Question, seed: u64) -> [Vec<Column>; 3] {
    let mut rows = Vec::from_iter(0..question.rows() as u32);
    rows.shuffle(&mut Stream::TieBreaks.rng(seed, 0));
    let mut columns = parallel::each(question.columns(), |column| column.take(&rows)).into_iter();
    [&question.x, &question.y, &question.z].map(|role| columns.by_ref().take(role.len()).collect())
}

/// The fine estimate less the coarse one, at the rows that have both.
struct Scores<'a> {
    fine: &'a Smoothed,
    coarse: &'a Smoothed,
    anchors: Vec<usize>,
}

impl<'a> Scores<'a> {
    fn new(fine: &'a Smoothed, coarse: &'a Smoothed) -> Option<Self> {
        let Strata { codes, counts } = &fine.space.strata;
        let anchors =
            Vec::from_iter((0..codes.len()).filter(|&row| counts[codes[row] as usize] > 1));
        (!anchors.is_empty()).then_some(Self {
            fine,
            coarse,
            anchors,
        })
    }

    fn at(&self, row: usize) -> f64 {
        self.fine.local[row].intercept - self.coarse.local[row].intercept
    }

    fn delta(&self) -> f64 {
        self.mean(|row| self.at(row))
    }

    fn mean(&self, value: impl Fn(usize) -> f64) -> f64 {
        self.anchors.iter().map(|&row| value(row)).sum::<f64>() / self.anchors.len() as f64
    }
}
