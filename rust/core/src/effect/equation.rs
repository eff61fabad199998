//! y = terms × coefficients + a function of z + error, solved once z is taken out of both sides.

use super::adjuster::Adjuster;
use super::inverse::Inverse;
use super::precision::{Average, Estimate, Precision};
use super::vectors::{ROUNDING, Vectors, times, weighted_dot};
use crate::numeric::dense::Mat;
use crate::numeric::linalg::add_scaled;
use crate::numeric::parallel;

#[derive(Clone)]
pub struct Term {
    pub values: Vec<f64>,
    /// Its part that z does not predict, from which alone its coefficient is estimated.
    pub instrument: Vec<f64>,
}

impl Term {
    pub fn all(values: &[Vec<f64>], residuals: &[Vec<f64>]) -> Vec<Self> {
        let pairs = values.iter().cloned().zip(residuals.iter().cloned());
        pairs
            .map(|(values, instrument)| Self { values, instrument })
            .collect()
    }

    /// The terms, and then all of them times each function of z in turn.
    pub fn modified(terms: &[Self], functions: &[&Vec<f64>]) -> Vec<Self> {
        let products = functions.iter().flat_map(|function| {
            terms.iter().map(|term| Self {
                values: times(&term.values, function),
                instrument: times(&term.instrument, function),
            })
        });
        terms.iter().cloned().chain(products).collect()
    }
}

pub struct Equation {
    /// y and the terms, with z taken out.
    pub outcome: Vec<f64>,
    pub regressors: Vectors,
    pub errors: Vec<f64>,
    coefficients: Vec<f64>,
    inverse: Inverse,
}

impl Equation {
    /// Also teaches the adjuster what z does to y apart from x. Its terms then serve both x and y, so
    /// the bias is the product of what it misses of each.
    pub fn learn(adjuster: &mut Adjuster, terms: &[Term], y: &[f64]) -> Self {
        let mut direct = y.to_vec();
        for (term, coefficient) in terms
            .iter()
            .zip(Self::solve(adjuster, terms, y).coefficients)
        {
            add_scaled(&mut direct, -coefficient, &term.values);
        }
        adjuster.fit(&[direct]);
        Self::solve(adjuster, terms, y)
    }

    pub fn solve(adjuster: &Adjuster, terms: &[Term], y: &[f64]) -> Self {
        let (count, sampling) = (terms.len(), &adjuster.design.sampling);
        let columns = terms.iter().map(|term| &term.values[..]);
        let mut regressors = adjuster.residuals(&Vec::from_iter(columns.chain([y])));
        let outcome = regressors.remove(count);
        let moment =
            |term: usize, column: &[f64]| weighted_dot(&terms[term].instrument, column, sampling);
        let moments = Mat::from_fn(count, count, |row, column| moment(row, &regressors[column]));
        let inverse = Inverse::new(&moments, ROUNDING * y.len() as f64);
        let right = Vec::from_iter((0..count).map(|term| moment(term, &outcome)));
        let coefficients = inverse.solve(&right);
        let mut errors = outcome.clone();
        for (regressor, coefficient) in regressors.iter().zip(&coefficients) {
            add_scaled(&mut errors, -coefficient, regressor);
        }
        Self {
            outcome,
            regressors,
            errors,
            coefficients,
            inverse,
        }
    }

    /// `terms` and `adjuster` must be those of the solution.
    pub fn averages<'a>(
        &'a self,
        adjuster: &Adjuster,
        terms: &[Term],
        precision: &'a Precision,
    ) -> Averages<'a> {
        let instruments = Vec::from_iter(terms.iter().map(|term| &term.instrument));
        Averages {
            equation: self,
            loadings: adjuster.residuals(&instruments),
            precision,
        }
    }
}

/// Gives averages of an equation's effects over the rows, with their errors.
pub struct Averages<'a> {
    equation: &'a Equation,
    /// Each coefficient is the weighted sum over the rows of y times the equation's inverse times these.
    loadings: Vectors,
    precision: &'a Precision<'a>,
}

impl Averages<'_> {
    /// The mean, over the rows at which `rows` is 1, of the effect of one of x's `width` terms.
    pub fn slope(
        &self,
        term: usize,
        width: usize,
        functions: &[&Vec<f64>],
        rows: &[f64],
    ) -> Estimate {
        let coefficients = &self.equation.coefficients;
        let mut gradient = vec![0.0; coefficients.len()];
        gradient[term] = 1.0;
        let mut values = vec![coefficients[term]; rows.len()];
        for (at, function) in (width + term..).step_by(width).zip(functions) {
            gradient[at] = self.precision.mean(function, rows);
            add_scaled(&mut values, coefficients[at], function);
        }
        self.average(&values, &gradient, 0.0, rows)
    }

    /// For each row of `grid`, the mean of y if every row had its x, and kept its own z.
    pub fn curve(
        &self,
        grid: &[usize],
        width: usize,
        functions: &[&Vec<f64>],
        terms: &[Term],
        y: &[f64],
    ) -> Vec<Estimate> {
        let (
            Equation {
                coefficients,
                errors,
                ..
            },
            all,
        ) = (self.equation, vec![1.0; y.len()]);
        let mean = |values: &[f64]| self.precision.mean(values, &all);
        // The errors reach each mean directly too, as well as through the coefficients.
        let mut base = y.to_vec();
        add_scaled(&mut base, -1.0, errors);
        for (term, coefficient) in terms.iter().zip(coefficients) {
            add_scaled(&mut base, -coefficient, &term.values);
        }
        let term_means = Vec::from_iter(terms.iter().map(|term| mean(&term.values)));
        let (function_means, shift) = (
            Vec::from_iter(functions.iter().map(|f| mean(f))),
            mean(errors),
        );
        parallel::each(grid, |&row| {
            let (mut values, mut gradient, mut level) = (base.clone(), Vec::new(), 0.0);
            for (at, (term, coefficient)) in terms.iter().zip(coefficients).enumerate() {
                let function = (at / width)
                    .checked_sub(1)
                    .filter(|&index| index < functions.len());
                let new_mean = if let Some(index) = function {
                    let factor = terms[at % width].values[row];
                    add_scaled(&mut values, coefficient * factor, functions[index]);
                    factor * function_means[index]
                } else {
                    level += coefficient * term.values[row];
                    term.values[row]
                };
                gradient.push(new_mean - term_means[at]);
            }
            self.average(&values, &gradient, 1.0 / y.len() as f64, &all)
                .shifted(level + shift)
        })
    }

    /// The mean of `values`, which moves with the coefficients at the rates in `gradient`, and with
    /// each row's error at the rate `direct`.
    fn average(&self, values: &[f64], gradient: &[f64], direct: f64, rows: &[f64]) -> Estimate {
        let Some(factors) = self.equation.inverse.factors(gradient) else {
            return Estimate::UNKNOWN;
        };
        let mut loading = vec![direct; values.len()];
        for (own, factor) in self.loadings.iter().zip(factors) {
            add_scaled(&mut loading, factor, own);
        }
        self.precision.average(&Average {
            values,
            rows,
            loading: &loading,
            errors: &self.equation.errors,
        })
    }
}
