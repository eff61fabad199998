//! The likelihood of a category: a multinomial logit of low rank or, where all the parents are
//! discrete, a table of counts.
//!
//! Each rank gives the levels scores, and moves their logits by those scores times one function of
//! the parents. Levels that lie in some order, known or not, so cost no more than a number does.

use crate::numeric::dense::Mat;

use super::design::{Design, Fit};
use super::ridge::{
    Ridge, column, combine, cross, dots, exponentials, gram, matrix, slices, times,
};
use crate::numeric::dense::eigenpairs;
use crate::numeric::linalg::{add_scaled, dot, sum};
use crate::table::Strata;

const MOST_RANKS: usize = 3;
const INTERACTION_ROUNDS: usize = 4;
/// The ridge where the parents all but fix the level.
const LEAST_RIDGE: f64 = 0.01;
/// The prior standard deviation of a level's shift, relative to a coefficient's.
const SHIFT_PRIOR: f64 = 5.0;
const NEWTON_STEPS: usize = 15;
/// A last step that promises fewer nats is taken on trust.
const UNFINISHED: f64 = 1.0;
/// The strengths, in rows for each level, of the priors tried for a table's cells. Each is centred
/// on even chances, and on the levels' shares.
const CELL_PRIORS: [f64; 4] = [0.15, 0.5, 2.0, 8.0];

pub struct Category {
    levels: Strata,
    indicators: Vec<Vec<f64>>,
    /// How many rows each stands for, where equal ones were merged.
    counts: Option<Vec<f64>>,
}

/// The logit of each level in each row, and what follows from them.
#[derive(Clone)]
struct Logits {
    values: Vec<Vec<f64>>,
    chances: Vec<Vec<f64>>,
    likelihood: f64,
}

/// What stays fixed while one rank is fitted.
#[derive(Clone, Copy)]
struct Problem<'a> {
    base: &'a Logits,
    scores: &'a [f64],
    ridge: f64,
}

/// One rank, fitted on top of earlier ones.
struct Rank {
    logits: Logits,
    /// A shift for each level, then the design's coefficients.
    parameters: Vec<f64>,
    curvature: Ridge,
    cost: f64,
}

impl Category {
    pub fn new(keys: &[u64]) -> Self {
        Self::of(Strata::from_keys(keys), None)
    }

    fn of(levels: Strata, counts: Option<Vec<f64>>) -> Self {
        let indicator = |level| {
            levels
                .codes
                .iter()
                .map(|&code| f64::from(u8::from(code == level)))
                .collect()
        };
        Self {
            indicators: (0..levels.len() as u32).map(indicator).collect(),
            levels,
            counts,
        }
    }

    /// The groups of rows that agree on `cells` and on the level.
    pub fn equal_rows(&self, cells: &Strata) -> Strata {
        Strata::crossing([cells, &self.levels], cells.codes.len())
    }

    /// The category with one row for each of `equal`, of which `rows` are members.
    pub fn merged(&self, equal: &Strata, rows: &[u32]) -> Self {
        let codes = rows
            .iter()
            .map(|&row| self.levels.codes[row as usize])
            .collect();
        let counts = equal.counts.iter().map(|&count| f64::from(count)).collect();
        Self::of(
            Strata {
                codes,
                counts: self.levels.counts.clone(),
            },
            Some(counts),
        )
    }

    pub fn counts(&self) -> Option<&[f64]> {
        self.counts.as_deref()
    }

    pub fn fit(&self, design: Design) -> Fit {
        let (count, rows) = (self.levels.len(), design.rows());
        let shares = self
            .levels
            .counts
            .iter()
            .map(|&size| vec![f64::from(size).ln(); self.levels.codes.len()]);
        let mut logits = self.logits(shares.collect());
        let (alone, mut cost) = (logits.likelihood, 0.0);
        let (mut supports, mut directions) =
            (vec![f64::NEG_INFINITY; design.parents()], Vec::new());
        let factor = Ridge::new(design.gram.clone(), 1.0);
        for rank in 0..MOST_RANKS.min(count - 1) {
            let (scores, explained) = self.direction(&design, &factor, &logits);
            let score_cost =
                0.5 * (count - 2 - rank) as f64 * (1.0 + explained / count as f64).ln();
            if rank > 0 && 0.5 * explained < score_cost + factor.cost(1) {
                break;
            }
            let share = explained / rows;
            let problem = Problem {
                base: &logits,
                scores: &scores,
                ridge: (1.0 - share).powi(2).max(LEAST_RIDGE),
            };
            let start = if rank == 0 {
                self.discriminant(&design, &factor, &logits, &scores, share)
            } else {
                Vec::new()
            };
            let (fitted, wider) = self.with_interactions(design.clone(), problem, start);
            let (own, refund) =
                wider.supports(&fitted.curvature, count, &fitted.parameters[count..], 1.0);
            if rank > 0 && fitted.evidence() + refund - score_cost < logits.likelihood {
                break;
            }

            supports
                .iter_mut()
                .zip(own)
                .for_each(|(most, own)| *most = most.max(own));
            (logits, cost) = (fitted.logits, cost + fitted.cost + score_cost - refund);
            directions.push(scores);
        }
        let errors = self.errors(&logits);
        // With no parents to suggest a direction, the levels themselves are the residuals.
        let residuals = match supports.is_empty() {
            true => errors.into_iter().take(MOST_RANKS.min(count - 1)).collect(),
            false => directions
                .iter()
                .map(|scores| combine(&slices(&errors), scores))
                .collect(),
        };
        Fit {
            gain: logits.likelihood - cost - alone,
            supports,
            residuals,
        }
    }

    /// The gain of a Dirichlet-multinomial in each of `cells`, under the best of a few priors.
    pub fn table_gain(&self, cells: &Strata) -> f64 {
        let (joint, count) = (self.equal_rows(cells), self.levels.len() as f64);
        let mut level_of = vec![0; joint.len()];
        joint
            .codes
            .iter()
            .zip(&self.levels.codes)
            .for_each(|(&at, &level)| level_of[at as usize] = level as usize);
        let rising =
            |start: f64, count: u32| libm::lgamma(start + f64::from(count)) - libm::lgamma(start);
        let evidence = |strength: f64, is_even: bool| {
            let share =
                |level: usize| f64::from(self.levels.counts[level]) / cells.codes.len() as f64;
            let prior = |level| strength * if is_even { 1.0 } else { count * share(level) };
            joint
                .counts
                .iter()
                .zip(&level_of)
                .map(|(&rows, &level)| rising(prior(level), rows))
                .sum::<f64>()
                - cells
                    .counts
                    .iter()
                    .map(|&rows| rising(strength * count, rows))
                    .sum::<f64>()
        };
        let alone = self
            .levels
            .counts
            .iter()
            .map(|&rows| rising(1.0, rows))
            .sum::<f64>()
            - rising(count, cells.codes.len() as u32);
        let each = CELL_PRIORS
            .iter()
            .flat_map(|&strength| [true, false].map(|is_even| evidence(strength, is_even)));
        each.fold(f64::NEG_INFINITY, f64::max) - alone - (2.0 * CELL_PRIORS.len() as f64).ln()
    }

    fn errors(&self, logits: &Logits) -> Vec<Vec<f64>> {
        let pairs = self.indicators.iter().zip(&logits.chances);
        pairs
            .map(|(seen, chances)| combine(&[seen, chances], &[1.0, -1.0]))
            .collect()
    }

    /// The errors, each times its row's count.
    fn counted_errors(&self, design: &Design, logits: &Logits) -> Vec<Vec<f64>> {
        let each = self.errors(logits).into_iter();
        each.map(|errors| design.counted(errors)).collect()
    }

    /// The levels' scores whose residual the design explains best, by canonical correlation, and
    /// the chi-square that it explains.
    fn direction(&self, design: &Design, factor: &Ridge, logits: &Logits) -> (Vec<f64>, f64) {
        let rows = design.rows();
        let errors = self.counted_errors(design, logits);
        let explained = factor.whiten(dots(&slices(&design.terms), &slices(&errors)));
        // The ridge keeps a level of a few rows from taking the direction for itself.
        let spread = Ridge::new(logits.information(design, rows.recip()), 2.0 / rows);
        let whitened = spread.whiten(explained.transpose().to_owned());
        let Some((value, vector)) = eigenpairs(gram(whitened.transpose()).as_ref()).pop() else {
            return (vec![0.0; self.levels.len()], 0.0);
        };
        let along = cross(
            explained.as_ref(),
            cross(whitened.as_ref(), column(&vector)).as_ref(),
        );
        (
            combine(
                &[&spread.solve(along.col_as_slice(0))],
                &[value.max(1e-12).recip()],
            ),
            value,
        )
    }

    /// The first rank starts where a linear discriminant puts it, which saves most iterations.
    fn discriminant(
        &self,
        design: &Design,
        factor: &Ridge,
        logits: &Logits,
        scores: &[f64],
        fitted_share: f64,
    ) -> Vec<f64> {
        let residual = design.counted(combine(&slices(&self.errors(logits)), scores));
        let stretch = (1.0 - fitted_share).max(0.2).recip();
        let coefficients = factor.solve(dots(&slices(&design.terms), &[&residual]).col_as_slice(0));
        let shifts = scores
            .iter()
            .map(|score| -0.5 * score * score * fitted_share * stretch / SHIFT_PRIOR);
        shifts
            .chain(coefficients.iter().map(|coefficient| coefficient * stretch))
            .collect()
    }

    fn with_interactions<'a>(
        &self,
        mut design: Design<'a>,
        problem: Problem,
        start: Vec<f64>,
    ) -> (Rank, Design<'a>) {
        let mut rank = self.rank(&design, problem, start, None);
        for _ in 0..INTERACTION_ROUNDS {
            let residual = combine(&slices(&self.errors(&rank.logits)), problem.scores);
            let wider = design.extended(&rank.parameters[problem.scores.len()..], residual);
            let refit = |wider| {
                (
                    self.rank(&wider, problem, rank.parameters.clone(), Some(&rank.logits)),
                    wider,
                )
            };
            match wider.map(refit) {
                Some(better) if better.0.evidence() > rank.evidence() => (rank, design) = better,
                _ => break,
            }
        }
        (rank, design)
    }

    /// Newton's method from `parameters`, padded with zeros. `logits` are theirs, if known.
    fn rank(
        &self,
        design: &Design,
        problem: Problem,
        mut parameters: Vec<f64>,
        logits: Option<&Logits>,
    ) -> Rank {
        let Problem {
            base,
            scores,
            ridge,
        } = problem;
        parameters.resize(scores.len() + design.terms.len(), 0.0);
        let logits_at = |parameters: &[f64]| {
            let index = design.predict(&parameters[scores.len()..]);
            let levels = base.values.iter().zip(scores).zip(parameters);
            let moved = levels.map(|((values, &score), shift)| {
                combine(
                    &[values, &index, &design.terms[0]],
                    &[1.0, score, SHIFT_PRIOR * shift],
                )
            });
            self.logits(moved.collect())
        };
        let penalty = |parameters: &[f64]| 0.5 * ridge * dot(parameters, parameters);
        let mut logits = logits.map_or_else(|| logits_at(&parameters), Logits::clone);
        let (mut curvature, mut promised) = (logits.curvature(design, problem), 0.0);
        for iteration in 0..NEWTON_STEPS {
            let errors = self.counted_errors(design, &logits);
            let mut gradient = Vec::from_iter(
                errors
                    .iter()
                    .map(|errors| SHIFT_PRIOR * sum(errors, |error| error)),
            );
            gradient.extend(
                dots(
                    &slices(&design.terms),
                    &[&combine(&slices(&errors), scores)],
                )
                .col_as_slice(0),
            );
            add_scaled(&mut gradient, -ridge, &parameters);
            promised = 0.5 * dot(&curvature.solve(&gradient), &gradient);
            if promised < UNFINISHED {
                break;
            }
            if iteration > 0 {
                curvature = logits.curvature(design, problem);
            }
            let (step, reached) = (
                curvature.solve(&gradient),
                logits.likelihood - penalty(&parameters),
            );
            let tries = (0..8)
                .map(|halvings| combine(&[&parameters, &step], &[1.0, 0.5f64.powi(halvings)]));
            match tries
                .map(|next| (logits_at(&next), next))
                .find(|(next, at)| next.likelihood - penalty(at) > reached)
            {
                Some(better) => (logits, parameters) = better,
                None => break,
            }
        }
        let cost = curvature.cost(scores.len()) + penalty(&parameters) + design.search_cost
            - promised.min(UNFINISHED);
        Rank {
            logits,
            parameters,
            curvature,
            cost,
        }
    }

    fn logits(&self, values: Vec<Vec<f64>>) -> Logits {
        let mut chances = Vec::from_iter(values.iter().map(|values| exponentials(values)));
        let totals = combine(&slices(&chances), &vec![1.0; chances.len()]);
        let inverse = Vec::from_iter(totals.iter().map(|total| total.recip()));
        chances
            .iter_mut()
            .for_each(|chances| *chances = times(chances, &inverse));
        let seen = Vec::from_iter(
            self.levels
                .codes
                .iter()
                .enumerate()
                .map(|(row, &level)| chances[level as usize][row].max(1e-30)),
        );
        let likelihood = match &self.counts {
            Some(counts) => seen
                .iter()
                .zip(counts)
                .map(|(chance, count)| count * chance.ln())
                .sum(),
            // A logarithm costs far more than a product, and eight of these cannot underflow.
            None => seen
                .chunks(8)
                .map(|chunk| chunk.iter().product::<f64>().ln())
                .sum(),
        };
        Logits {
            values,
            chances,
            likelihood,
        }
    }
}

impl Logits {
    /// The summed covariance of the levels' indicators, times `scale`.
    fn information(&self, design: &Design, scale: f64) -> Mat<f64> {
        let (chances, count) = (slices(&self.chances), self.chances.len());
        let counted = Vec::from_iter(
            self.chances
                .iter()
                .map(|chances| design.counted(chances.clone())),
        );
        let products = dots(&chances, &slices(&counted));
        // The chances of a row add up to 1.
        let own = |level| products.col_as_slice(level).iter().sum::<f64>();
        Mat::from_fn(count, count, |i, j| {
            scale * (if i == j { own(i) } else { 0.0 } - products[(i, j)])
        })
    }

    /// Minus the second derivatives of the penalised likelihood, in the shifts and coefficients.
    fn curvature(&self, design: &Design, Problem { scores, ridge, .. }: Problem) -> Ridge {
        let (chances, ones) = (slices(&self.chances), &design.terms[0][..]);
        let expected = combine(&chances, scores);
        let pulls =
            Vec::from_iter(chances.iter().zip(scores).map(|(chances, &score)| {
                times(chances, &combine(&[ones, &expected], &[score, -1.0]))
            }));
        let variances = combine(&slices(&pulls), scores);
        let roots = Vec::from_iter(
            design
                .counted(variances.clone())
                .iter()
                .map(|variance| variance.max(1e-30).sqrt()),
        );
        let inverse = Vec::from_iter(
            variances
                .iter()
                .map(|variance| SHIFT_PRIOR / variance.max(1e-30)),
        );
        let pulls = Vec::from_iter(pulls.iter().map(|pull| times(pull, &inverse)));
        // One product gives all but the shifts' own corner.
        let mut hessian = gram(
            matrix(
                &[slices(&pulls), slices(&design.terms)].concat(),
                Some(&roots),
            )
            .as_ref(),
        );
        let corner = self.information(design, SHIFT_PRIOR * SHIFT_PRIOR);
        hessian
            .get_mut(..scores.len(), ..scores.len())
            .copy_from(corner);
        Ridge::new(hessian, ridge)
    }
}

impl Rank {
    fn evidence(&self) -> f64 {
        self.logits.likelihood - self.cost
    }
}
