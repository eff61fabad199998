//! The full score: a true likelihood for each column given its parents, from a sample of the rows.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use crate::numeric::dense::Mat;

use super::category::Category;
use super::design::{Design, Fit};
use super::number::Number;
use super::ridge::{Ridge, dots, gram, matrix, slices, stacked, standardise, times};
use super::terms::{Terms, by_frequency};
use super::transform::PIECES;
use super::{Family, Score, edge_cost};
use crate::graph::evidence::FEWEST_ROWS;
use crate::graph::knowledge::Knowledge;
use crate::graph::memo::{Memo, without};
use crate::graph::table::{Variable, complete_rows, take_all};
use crate::numeric::dense::{mirror, squared_norm};
use crate::numeric::{parallel, random::hash, sort::argsort};
use crate::table::{Column, Kind, Strata};

/// With more rows, the fits would mostly learn how wrong the model is, and slowly.
const MOST_ROWS: usize = 5000;
/// Beyond this many neighbours a column, the work grows with their square. The rows are cut to match,
/// as far as the second number.
const DENSE: (f64, usize) = (4.0, 2000);
/// A table of counts cannot be the wrong model, and its equal rows are merged.
const MOST_COUNTED_ROWS: usize = 20_000;
/// How far a search goes downhill: nats, and nats for each row. The fits are dear, and the additive
/// score has already crossed the deep valleys.
const REACH: (f64, f64) = (20.0, 0.04);
/// How many further parents are tried in a table of counts.
const TABLES_TRIED: usize = 24;
/// A parent with more support than this is not even tried without.
const CLEAR_SUPPORT: f64 = 5.0;
/// As an effect, a column keeps this many levels; the rarer ones, or the finer steps, are merged.
const MOST_LEVELS: usize = 12;
/// A number with this share of its rows on one value may be better described by bins.
const HEAVY_TIE: f64 = 0.1;

pub struct Likelihood<'a> {
    knowledge: &'a Knowledge,
    variables: Vec<Variable>,
    terms: Vec<Vec<Vec<f64>>>,
    cosines: Vec<Range<usize>>,
    /// The factor of each column's own terms.
    factors: Vec<Ridge>,
    /// Each column as an effect, on the rows where it is present.
    effects: Vec<Effect>,
    /// The products of two columns' terms, and of a number's pieces with another column's terms.
    blocks: Memo<Mat<f64>>,
    between: Memo<Mat<f64>>,
    gains: Memo<Gain>,
    families: Memo<Family>,
}

/// The ways to model a column. The better one counts.
struct Effect {
    number: Option<Number>,
    category: Option<Category>,
    tapers: bool,
}

/// A fit without its residuals.
struct Gain {
    total: f64,
    supports: Vec<f64>,
}

impl<'a> Likelihood<'a> {
    /// The rows of `variables` must be in random order. A column has about `degree` neighbours.
    pub fn new(variables: &[Variable], knowledge: &'a Knowledge, degree: f64) -> Self {
        let is_discrete = variables
            .iter()
            .all(|variable| variable.observed.is_discrete());
        let rows = variables[0].rows().min(if is_discrete {
            MOST_COUNTED_ROWS
        } else {
            ((MOST_ROWS as f64 * (DENSE.0 / degree).powi(2)) as usize).clamp(DENSE.1, MOST_ROWS)
        });
        let variables = take_all(variables, &Vec::from_iter(0..rows as u32));
        let bases = parallel::each(&variables, Terms::new);
        let (terms, cosines) = (
            parallel::each(&bases, |basis| basis.at(0..rows)),
            bases.iter().map(Terms::cosines).collect(),
        );
        Self {
            knowledge,
            factors: parallel::each(&terms, |terms| {
                Ridge::new(dots(&slices(terms), &slices(terms)), 1.0)
            }),
            effects: parallel::each(variables.iter().zip(0..), |(v, seed)| {
                Effect::new(&v.observed, seed)
            }),
            blocks: Memo::new(terms.len()),
            between: Memo::new(terms.len()),
            gains: Memo::new(terms.len()),
            families: Memo::new(terms.len()),
            variables,
            terms,
            cosines,
        }
    }

    pub fn rows(&self) -> usize {
        self.variables[0].rows()
    }

    /// Whether the column is a number that thins out towards its ends, as a sum of causes and noise
    /// does. Categories, ages, years and settings, which are seldom effects, do not.
    pub fn tapers(&self, column: usize) -> bool {
        self.effects[column].tapers
    }

    /// For each of `others`, the log Bayes factor that it bears on what `parents` leave of `child`:
    /// on its mean, on its spread, or together with a parent.
    pub fn supports(&self, child: usize, parents: &[usize], others: &[usize]) -> Vec<f64> {
        let rows = complete_rows(&self.variables, &[parents, &[child]].concat());
        let fit = self.fit(child, parents, rows.as_deref());
        let mut residuals =
            Vec::from_iter(fit.residuals.into_iter().map(standardise).map(|residual| {
                let Some(rows) = &rows else { return residual };
                let mut all = vec![0.0; self.variables[child].rows()];
                rows.iter()
                    .zip(residual)
                    .for_each(|(&row, value)| all[row as usize] = value);
                standardise(all)
            }));
        if let Some(first) = residuals.first().cloned() {
            let factors = parents
                .iter()
                .flat_map(|&parent| self.terms[parent].iter().take(2));
            residuals.extend(factors.map(|factor| standardise(times(factor, &first))));
        }
        let support = |&other: &usize| {
            let factor = &self.factors[other];
            let explained = factor.whiten(dots(&slices(&self.terms[other]), &slices(&residuals)));
            // The first term alone, a straight line, costs less than all of them.
            let gains = explained.col_iter().flat_map(|scores| {
                let straight = 0.5 * scores[0] * scores[0] + factor.cost(1);
                [straight, 0.5 * squared_norm(scores.as_mat())]
            });
            gains.fold(0.0, f64::max) - factor.cost(0) - edge_cost(self.terms.len())
        };
        let mut supports = Vec::from_iter(others.iter().map(support));
        // In a table of counts, a parent may matter only together with all the others.
        if let (Some(category), None) = (&self.effects[child].category, &rows) {
            let mut likeliest = Vec::from_iter(supports.iter_mut().zip(others));
            likeliest.sort_by(|a, b| b.0.total_cmp(a.0));
            for (support, &other) in likeliest
                .into_iter()
                .filter(|(_, other)| self.variables[**other].gaps() == 0)
                .take(TABLES_TRIED)
            {
                if let Some(cells) = self.cells(&[parents, &[other]].concat(), None) {
                    *support = support
                        .max(category.table_gain(&cells) - fit.gain - edge_cost(self.terms.len()));
                }
            }
        }
        supports
    }

    /// A parent with gaps is credited with what it adds on the rows where it is present, so that
    /// two sets of parents are never compared on different rows.
    fn gain(&self, child: usize, parents: &[usize]) -> Arc<Gain> {
        self.gains.get(child, parents, || {
            if parents.is_empty() {
                return Gain {
                    total: 0.0,
                    supports: Vec::new(),
                };
            }
            parallel::checkpoint();
            let rows = complete_rows(&self.variables, &[parents, &[child]].concat());
            let Fit { gain, supports, .. } = self.fit(child, parents, rows.as_deref());
            let gappiest = parents
                .iter()
                .copied()
                .max_by_key(|&parent| self.variables[parent].gaps());
            let rest = without(parents, gappiest.unwrap_or(child));
            let loses_rows = rows
                .as_ref()
                .is_some_and(|rows| rows.len() < self.variables[child].observed.len());
            let elsewhere = match loses_rows && !rest.is_empty() {
                true => {
                    self.gain(child, &rest).total - self.fit(child, &rest, rows.as_deref()).gain
                }
                false => 0.0,
            };
            Gain {
                total: gain + elsewhere,
                supports,
            }
        })
    }

    /// The products of the intercept and the terms of `parents`, from blocks that are kept.
    fn gram(&self, parents: &[usize]) -> Mat<f64> {
        let size = 1 + parents
            .iter()
            .map(|&parent| self.terms[parent].len())
            .sum::<usize>();
        let (mut gram, mut top) = (Mat::zeros(size, size), 1);
        gram[(0, 0)] = self.rows() as f64;
        for (at, &a) in parents.iter().enumerate() {
            let mut left = 1;
            for &b in &parents[..=at] {
                let block = self.blocks.get(a, &[b], || {
                    dots(&slices(&self.terms[a]), &slices(&self.terms[b]))
                });
                gram.submatrix_mut(top, left, block.nrows(), block.ncols())
                    .copy_from(&*block);
                left += block.ncols();
            }
            top = left;
        }
        mirror(gram.as_mut());
        gram
    }

    fn between(&self, number: &Number, child: usize, parents: &[usize]) -> Mat<f64> {
        parents
            .iter()
            .fold(Mat::zeros(1, PIECES), |above, &parent| {
                let block = self.between.get(child, &[parent], || {
                    number.products(&slices(&self.terms[parent]))
                });
                stacked(&above, &block)
            })
    }

    /// The combinations of the parents' values, if all are discrete.
    fn cells(&self, parents: &[usize], rows: Option<&[u32]>) -> Option<Strata> {
        let variables = parents.iter().map(|&parent| &self.variables[parent]);
        variables
            .clone()
            .all(|variable| variable.observed.is_discrete())
            .then(|| {
                let columns = Vec::from_iter(
                    variables.map(|v| rows.map_or_else(|| v.clone(), |rows| v.take(rows)).observed),
                );
                Strata::of(
                    columns.iter().map(|column| &**column),
                    rows.map_or(self.rows(), <[u32]>::len),
                )
            })
    }

    fn design<'d>(
        &'d self,
        parents: &[usize],
        rows: Option<&[u32]>,
        counts: Option<&'d [f64]>,
    ) -> Design<'d> {
        let terms = parents.iter().map(|&parent| {
            let own = self.terms[parent].iter().map(|term| match rows {
                Some(rows) => Cow::from_iter(rows.iter().map(|&row| term[row as usize])),
                None => Cow::from(term),
            });
            (own.collect(), self.cosines[parent].clone())
        });
        let roots = counts.map(|counts| Vec::from_iter(counts.iter().map(|count| count.sqrt())));
        Design::new(
            rows.map_or(self.rows(), <[u32]>::len),
            counts,
            terms,
            |terms| match rows {
                Some(_) => gram(matrix(terms, roots.as_deref()).as_ref()),
                None => self.gram(parents),
            },
        )
    }

    /// The better of the table of counts and the logit, which needs one row of each kind.
    fn fit_cells(
        &self,
        category: &Category,
        cells: &Strata,
        parents: &[usize],
        rows: Option<&[u32]>,
    ) -> Fit {
        let equal = category.equal_rows(cells);
        let mut members = equal.last_rows();
        let merged = category.merged(&equal, &members);
        members
            .iter_mut()
            .for_each(|at| *at = rows.map_or(*at, |rows| rows[*at as usize]));
        let mut fit = merged.fit(self.design(parents, Some(&members), merged.counts()));
        for residual in &mut fit.residuals {
            *residual = equal
                .codes
                .iter()
                .map(|&group| residual[group as usize])
                .collect();
        }
        Fit {
            gain: fit.gain.max(category.table_gain(cells)),
            ..fit
        }
    }

    fn fit(&self, child: usize, parents: &[usize], rows: Option<&[u32]>) -> Fit {
        let variable = &self.variables[child];
        let count = rows.map_or(variable.rows(), <[u32]>::len);
        let own_rows = rows.filter(|_| count < variable.observed.len());
        let effect = own_rows.map(|rows| Effect::new(&variable.take(rows).observed, child as u64));
        let effect = effect.as_ref().unwrap_or(&self.effects[child]);
        let as_number = effect.number.as_ref().map(|number| {
            let design = self.design(parents, rows, None);
            let between = match rows {
                Some(_) => number.products(&slices(&design.terms)),
                None => self.between(number, child, parents),
            };
            number.fit(design, between)
        });
        let as_category =
            effect
                .category
                .as_ref()
                .map(|category| match self.cells(parents, rows) {
                    Some(cells) => self.fit_cells(category, &cells, parents, rows),
                    None => category.fit(self.design(parents, rows, None)),
                });
        let best = as_number
            .into_iter()
            .chain(as_category)
            .max_by(|a, b| a.gain.total_cmp(&b.gain));
        best.unwrap_or_else(|| Fit {
            gain: 0.0,
            supports: vec![0.0; parents.len()],
            residuals: Vec::new(),
        })
    }
}

impl Score for Likelihood<'_> {
    fn reach(&self) -> f64 {
        REACH.0 + REACH.1 * self.rows() as f64
    }

    /// Starts from all that are allowed, and tries without each whose own terms earn little.
    fn family(&self, child: usize, allowed: &[usize]) -> Arc<Family> {
        self.families.get(child, allowed, || {
            let (fit, cost) = (self.gain(child, allowed), edge_cost(self.terms.len()));

            let mut ranked =
                Vec::from_iter(fit.supports.iter().copied().zip(allowed.iter().copied()));
            ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
            let doubtful = ranked
                .iter()
                .rev()
                .take_while(|(support, _)| *support < cost + CLEAR_SUPPORT);
            let optional = doubtful.filter(|(_, parent)| !self.knowledge.requires(*parent, child));
            let rests = Vec::from_iter(optional.map(|&(_, parent)| without(allowed, parent)));
            let suffices =
                |at: usize| (self.gain(child, &rests[at]).total > fit.total - cost).then_some(());
            if let Some((at, ())) = parallel::first(rests.len(), suffices) {
                let family = self.family(child, &rests[at]);
                return Family {
                    gain: family.gain,
                    parents: family.parents.clone(),
                };
            }
            Family {
                gain: fit.total - cost * allowed.len() as f64,
                parents: ranked.into_iter().map(|(_, parent)| parent).collect(),
            }
        })
    }
}

impl Effect {
    fn new(column: &Column, seed: u64) -> Self {
        if column.len() < FEWEST_ROWS || column.is_constant() {
            return Self {
                number: None,
                category: None,
                tapers: false,
            };
        }
        let (ranks, rows) = (column.ranks(), column.len());
        let keys: Option<Vec<usize>> = match column.kind() {
            Kind::Categorical => Some(
                by_frequency(column)
                    .iter()
                    .map(|&at| at.min(MOST_LEVELS - 1))
                    .collect(),
            ),
            Kind::Ordinal => Some(ranks.codes.iter().map(|&code| code as usize).collect()),
            Kind::Continuous
                if ranks
                    .counts
                    .iter()
                    .any(|&count| f64::from(count) > HEAVY_TIE * rows as f64) =>
            {
                let starts = ranks.starts();
                let middle = |code: usize| (starts[code] + starts[code + 1]) as usize / 2;
                Some(
                    ranks
                        .codes
                        .iter()
                        .map(|&code| middle(code as usize) * MOST_LEVELS / rows)
                        .collect(),
                )
            }
            Kind::Continuous => None,
        };
        let is_number = column.kind() != Kind::Categorical && ranks.len() > 5;
        let values = is_number.then(|| untied(column, seed));
        Self {
            tapers: values.as_deref().is_some_and(tapers),
            number: values.map(Number::new),
            category: keys
                .map(|keys| Category::new(&Vec::from_iter(keys.iter().map(|&key| key as u64)))),
        }
    }
}

/// The tails, from the quartiles to the 1st and 99th percentiles, are as long as the middle half
/// if the distribution is uniform, and 2.4 times as long if it is normal.
fn tapers(values: &[f64]) -> bool {
    let order = argsort(values);
    let quantile = |share: f64| values[order[(share * values.len() as f64) as usize] as usize];
    let middle = quantile(0.75) - quantile(0.25);
    quantile(0.99) - quantile(0.01) - middle > 1.9 * middle
}

/// Spreads equal values over the stretch that rounds to them, so that they have a density.
fn untied(column: &Column, seed: u64) -> Vec<f64> {
    let (ranks, unit) = (column.ranks(), column.to_unit());
    let mut levels = vec![0.0; ranks.len()];
    ranks
        .codes
        .iter()
        .zip(column.values())
        .for_each(|(&code, &value)| levels[code as usize] = unit(value));
    let spread = |(row, &code): (u64, &u32)| {
        let at = code as usize;
        let steps = levels[at.saturating_sub(1)..levels.len().min(at + 2)].windows(2);
        let step = steps
            .map(|pair| pair[1] - pair[0])
            .fold(f64::INFINITY, f64::min);
        levels[at] + step * (hash(seed, row) as f64 / u64::MAX as f64 - 0.5)
    };
    (0..).zip(&ranks.codes).map(spread).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::numeric::random;

    const ROWS: usize = 4000;

    fn normal(index: u64) -> Vec<f64> {
        random::stream(0, index)
            .sample_iter(StandardNormal)
            .take(ROWS)
            .collect()
    }

    fn number(value: impl Fn(usize) -> f64) -> Column {
        Column::numeric((0..ROWS).map(value).collect())
    }

    /// The gain for each row of the first column given the others.
    fn information<const N: usize>(columns: [Column; N]) -> f64 {
        let variables = columns.map(|column| Variable::new(Arc::new(column), None));
        let knowledge = Knowledge {
            tiers: vec![None; N],
            ..Knowledge::default()
        };
        Likelihood::new(&variables, &knowledge, 1.0)
            .gain(0, &Vec::from_iter(1..N))
            .total
            / ROWS as f64
    }

    #[test]
    fn a_transformed_normal_pair_gains_its_mutual_information() {
        let (x, e) = (normal(0), normal(1));
        for warp in [|v| v, f64::exp, f64::atan] {
            let found = information([number(|i| warp(x[i] + e[i])), number(|i| x[i])]);
            assert!((found - 0.5 * 2f64.ln()).abs() < 0.025, "{found}");
        }
    }

    #[test]
    fn a_product_gains_what_its_true_model_does() {
        let (a, b, e) = (normal(0), normal(1), normal(2));
        let (a, b) = (|i: usize| a[i].signum(), |i: usize| b[i]);
        let found = information([number(|i| a(i) * b(i) + e[i]), number(a), number(b)]);
        assert!((found - 0.5 * 2f64.ln()).abs() < 0.025, "{found}");
    }

    #[test]
    fn a_softmax_gains_what_its_true_model_does() {
        let (a, b, mut rng) = (normal(0), normal(1), random::stream(0, 2));
        let chances = Vec::from_iter((0..ROWS).map(|i| {
            let odds = [1.0, (1.5 * a[i]).exp(), (2.0 * b[i].abs() - 1.5).exp()];
            odds.map(|own| own / odds.iter().sum::<f64>())
        }));
        let levels = Vec::from_iter(chances.iter().map(|chances| {
            let draw: f64 = rng.random();
            u64::from(draw > chances[0]) + u64::from(draw > chances[0] + chances[1])
        }));
        let share = |level| levels.iter().filter(|&&own| own == level).count() as f64 / ROWS as f64;
        let shares = [0, 1, 2].map(share);
        let ratios = chances
            .iter()
            .zip(&levels)
            .map(|(chances, &at)| (chances[at as usize] / shares[at as usize]).ln());
        let truth = ratios.sum::<f64>() / ROWS as f64;
        let found = information([
            Column::categorical(&levels),
            number(|i| a[i]),
            number(|i| b[i]),
        ]);
        assert!(
            found < truth && found > 0.9 * truth,
            "{found} against {truth}"
        );
    }

    #[test]
    fn an_unrelated_parent_costs() {
        let (x, y) = (normal(0), normal(1));
        let levels = Vec::from_iter(y.iter().map(|value| (value.abs() * 2.0) as u64));
        assert!(information([number(|i| y[i]), number(|i| x[i])]) < 0.0);
        assert!(information([Column::categorical(&levels), number(|i| x[i])]) < 0.0);
    }
}
