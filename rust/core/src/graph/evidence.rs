//! Tests of one pair of columns, made so that neither gaps nor a determined column hide an edge.

use std::sync::Arc;

use super::memo::{Memo, without};
use super::table::{Drawing, Table, Variable, complete_rows};
use crate::inference::{Sampling, pool};
use crate::numeric::linalg::dot;
use crate::table::{Kind, SharedColumn};

/// No test is run on fewer rows.
pub(super) const FEWEST_ROWS: usize = 10;

/// In a long table a test first looks at a sample, and at this many times more rows in turn. It stops
/// once its p-value is below the second share of the level.
const GROWTH: usize = 6;
const SETTLED: f64 = 1e-3;
/// No look is longer. So many rows show a partial correlation of 0.01.
const MOST_ROWS: usize = 200_000;

/// The outcome of a test that could be made.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    pub pvalue: f64,
    pub effect_size: f64,
    pub rows: usize,
}

/// Tests x against y given z. `None` means that the rows cannot answer.
pub type Test<'a> = &'a (dyn Fn([&[SharedColumn]; 3], &Arc<Sampling>) -> Option<Figures> + Sync);

/// What is known of one pair.
#[derive(Clone, Debug, Default)]
pub struct Finding {
    pub given: Vec<usize>,
    pub figures: Option<Figures>,
}

impl Finding {
    pub(super) fn is_dependent(&self, level: f64) -> bool {
        self.figures.is_some_and(|figures| figures.pvalue <= level)
    }

    pub(super) fn is_independent(&self, level: f64) -> bool {
        self.figures.is_some_and(|figures| figures.pvalue > level)
    }
}

pub struct Evidence<'a> {
    table: &'a Table,
    variables: &'a [Variable],
    /// Of all the rows.
    sampling: Arc<Sampling>,
    /// The rows of a test's first look, if any run of them is a fair sample.
    first_look: Option<usize>,
    test: Test<'a>,
    pub(super) alpha: f64,
    depth: usize,
    known: Memo<Option<Figures>>,
}

impl<'a> Evidence<'a> {
    pub fn new(table: &'a Table, test: Test<'a>, alpha: f64, depth: usize) -> Self {
        let (variables, known) = (&table.variables, Memo::new(table.variables.len()));
        let sampling = table
            .drawing
            .as_ref()
            .map(|d| d.sampling(variables[0].rows()))
            .unwrap_or_default();
        Self {
            table,
            sampling,
            first_look: None,
            variables,
            test,
            alpha,
            depth,
            known,
        }
    }

    /// For a table that `arrange` gave, whose rows are in random order unless they are a series.
    pub(super) fn arranged(self, first_look: usize) -> Self {
        let is_shuffled = !self
            .table
            .drawing
            .as_ref()
            .is_some_and(|drawing| drawing.serial);
        Self {
            first_look: is_shuffled.then_some(first_look),
            ..self
        }
    }

    /// Tests the pair given as much of `given`, the most important first, as allows an answer.
    pub fn weigh(&self, a: usize, b: usize, given: &[usize]) -> Finding {
        let given = given.iter().copied().filter(|&c| c != a && c != b);
        let mut given = Vec::from_iter(given.take(self.depth));
        loop {
            let figures = self.figures(a, b, &given, None);
            let finding = Finding { given, figures };
            let Some(hindrance) = self.hindrance(a, b, &finding) else {
                return finding;
            };
            given = without(&finding.given, hindrance);
        }
    }

    /// How many rows it takes to say as much about the pair as one independent row would. The
    /// scores' sample has allowed for the weights already.
    pub(super) fn design_effect(&self, a: usize, b: usize) -> f64 {
        let Some(drawing) = self
            .table
            .drawing
            .as_ref()
            .filter(|d| d.serial || d.clusters.is_some())
        else {
            return 1.0;
        };
        let rows = self.variables[a].rows();
        let [a, b] = [a, b].map(|column| self.variables[column].centred_ranks());
        let mean = dot(&a, &b) / rows as f64;
        let sampling = Drawing {
            weights: None,
            ..drawing.clone()
        }
        .sampling(rows);
        sampling.design_effect(rows, |row| a[row] * b[row] - mean)
    }

    /// A condition that makes the finding worthless, by leaving too few rows or nothing to vary.
    fn hindrance(&self, a: usize, b: usize, finding: &Finding) -> Option<usize> {
        if finding.is_dependent(self.alpha) {
            return None;
        }
        let rows = |given: &[usize]| {
            complete_rows(self.variables, &[&[a, b], given].concat())
                .map_or(usize::MAX, |rows| rows.len())
        };
        let mut gappy = finding.given.clone();
        gappy.retain(|&column| rows(&[column]) < rows(&[]));
        gappy.sort_by_key(|&column| self.variables[column].observed.len());
        let Some(&gappiest) = gappy.first() else {
            return finding
                .given
                .last()
                .copied()
                .filter(|_| finding.figures.is_none());
        };
        // The conditions with gaps separate the pair only if, on the same rows, the rest do not.
        let mut rest = finding.given.clone();
        rest.retain(|column| !gappy.contains(column));
        let control = || {
            self.figures(a, b, &rest, Some(&gappy))
                .is_some_and(|f| f.pvalue <= self.alpha)
        };
        (finding.figures.is_none() || !control()).then_some(gappiest)
    }

    /// Whether a long table's second look finds nothing, so that a pair for which nothing else speaks is
    /// not worth all the rows.
    pub(super) fn is_hopeless(&self, a: usize, b: usize, given: &[usize]) -> bool {
        let columns = question(a, b, &given[..given.len().min(self.depth)]);
        let rows = complete_rows(self.variables, &columns);
        let look = self.looks(rows.as_deref()).nth(1);
        look.and_then(|look| self.test_on(&columns, Some(&look)))
            .is_some_and(|figures| figures.pvalue > self.alpha)
    }

    /// Ever more of these `rows`, or of all, up to half of those that a test may read.
    fn looks(&self, rows: Option<&[u32]>) -> impl Iterator<Item = Vec<u32>> {
        let count = rows
            .map_or(self.variables[0].rows(), <[u32]>::len)
            .min(MOST_ROWS);
        let sizes = std::iter::successors(self.first_look, |size| Some(GROWTH * size));
        sizes
            .take_while(move |size| 2 * size <= count)
            .filter_map(move |size| self.last(rows, size))
    }

    /// The last so many, if there are more: the likelihood picked the edges on the first.
    fn last(&self, rows: Option<&[u32]>, size: usize) -> Option<Vec<u32>> {
        let count = rows.map_or(self.variables[0].rows(), <[u32]>::len);
        (size < count).then(|| {
            (count - size..count)
                .map(|at| rows.map_or(at as u32, |rows| rows[at]))
                .collect()
        })
    }

    /// The test on the rows that are complete in its own columns and in `also_present`.
    fn figures(
        &self,
        a: usize,
        b: usize,
        given: &[usize],
        also_present: Option<&[usize]>,
    ) -> Option<Figures> {
        let columns = question(a, b, given);
        let run = || {
            let rows = complete_rows(
                self.variables,
                &[&columns, also_present.unwrap_or(&[])].concat(),
            );
            let mut early = self
                .looks(rows.as_deref())
                .filter_map(|look| self.test_on(&columns, Some(&look)));
            early
                .find(|figures| figures.pvalue < SETTLED * self.alpha)
                .or_else(|| {
                    let most = self
                        .last(rows.as_deref(), MOST_ROWS)
                        .filter(|_| self.first_look.is_some());
                    self.test_on(&columns, most.as_deref().or(rows.as_deref()))
                })
        };
        match also_present {
            Some(_) => run(),
            None => *self.known.get(columns[0], &columns[1..], run),
        }
    }

    /// Tests the first two of `columns` given the rest, on `rows` or else on all.
    fn test_on(&self, columns: &[usize], rows: Option<&[u32]>) -> Option<Figures> {
        if rows.is_some_and(|rows| rows.len() < FEWEST_ROWS) {
            return None;
        }
        let whole = columns.iter().map(|&column| &self.variables[column]);
        let variables =
            Vec::from_iter(whole.map(|v| rows.map_or_else(|| v.clone(), |rows| v.take(rows))));
        let sampling = match (&self.table.drawing, rows) {
            (Some(drawing), Some(rows)) => drawing.take(rows).sampling(rows.len()),
            _ => self.sampling.clone(),
        };
        let each = (0..=variables[0].imputations.len()).map(|imputation| {
            let cells = Vec::from_iter(variables.iter().map(|v| v.cells(imputation).clone()));
            (self.test)([&cells[..1], &cells[1..2], &cells[2..]], &sampling)
        });
        Some(pooled(&each.collect::<Option<Vec<_>>>()?, &variables[..2]))
    }
}

/// The pair and then its conditions, each in increasing order.
fn question(a: usize, b: usize, given: &[usize]) -> Vec<usize> {
    let mut columns = [&[a.min(b), a.max(b)], given].concat();
    columns[2..].sort_unstable();
    columns
}

/// One outcome from those on each imputation. A category has a coefficient for each level but one.
fn pooled(each: &[Figures], pair: &[Variable]) -> Figures {
    if let [only] = each {
        return *only;
    }
    let width = |variable: &Variable| match variable.observed.kind() {
        Kind::Categorical => variable.observed.levels().max(2) - 1,
        _ => 1,
    };
    let pvalues = Vec::from_iter(each.iter().map(|figures| figures.pvalue));
    Figures {
        pvalue: pool(&pvalues, pair.iter().map(width).product()).0,
        effect_size: each.iter().map(|figures| figures.effect_size).sum::<f64>()
            / each.len() as f64,
        rows: each.iter().map(|figures| figures.rows).min().unwrap_or(0),
    }
}
