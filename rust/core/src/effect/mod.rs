//! How y changes with x at fixed z, in y's units. docs/effect.md gives the formulas.
//!
//! The `exposure` turns x into terms. The `adjuster` takes z out of them and of y, an `equation`
//! relates what is left, and `modifiers` lets the effect vary along z where the rows insist. Each
//! figure is then an average over the rows, whose error comes from `precision`.

mod adjuster;
mod equation;
mod exposure;
mod inverse;
mod modifiers;
mod precision;
mod spline;
mod vectors;

use std::sync::Arc;

pub use exposure::Coding;
pub use precision::Estimate;

use crate::Result;
use crate::inference::{MIN_GROUPS, Sampling};
use crate::learn::Design;
use crate::screen::{Notes, Question, informative, refuse_identifiers};
use crate::table::{Column, SharedColumn};
use adjuster::Adjuster;
use equation::{Equation, Term};
use exposure::Exposure;
use modifiers::Modifier;
use precision::Precision;
use vectors::{ROUNDING, Vectors, standardised};

/// A fit must leave this many degrees of freedom.
const MIN_FREEDOM: f64 = 5.0;

pub struct Outcome {
    /// `None` if the rows cannot answer the question, and then a note says why.
    pub effect: Option<Effect>,
    pub rows: usize,
    pub notes: Vec<String>,
}

pub struct Effect {
    /// The slope, or each level but the reference against it.
    pub contrasts: Vec<Estimate>,
    /// Values of x, each with y's mean if every row had it.
    pub curve: Vec<(f64, Estimate)>,
    /// The inverse hyperbolic tangent of the partial correlation, where there is one contrast.
    pub correlation: Option<Estimate>,
    pub variation: Option<Variation>,
}

/// The column of z along which the effect varies most clearly.
pub struct Variation {
    /// Its position in z.
    pub column: usize,
    /// Adjusted for the number of columns.
    pub pvalue: f64,
    /// The least and greatest value, or twice the code, of some rows, and the contrasts among them.
    pub subgroups: Vec<([f64; 2], Vec<Estimate>)>,
}

/// `x` and `y` hold numbers; for a category, the numbers of its levels.
pub fn estimate(
    (x, coding): (&SharedColumn, Coding),
    y: &SharedColumn,
    z: &[SharedColumn],
    sampling: &Arc<Sampling>,
) -> Result<Outcome> {
    let [xs, ys] = [x, y].map(std::slice::from_ref);
    let mut notes = Notes::new([xs, ys, z]);
    let mut question = Question::columns_only(xs, ys, z, &mut notes)?;
    if !sampling.is_stated() {
        question = question.map(|question| question.without_repeats(&mut notes));
    }
    let rows = question.as_ref().map_or(x.len(), Question::rows);
    let effect = question.and_then(|question| effect(&question, coding, sampling, &mut notes));
    Ok(Outcome {
        effect,
        rows,
        notes: notes.into_sentences(),
    })
}

/// What z leaves of each target, in its own units.
pub fn residuals(
    targets: &[Vec<f64>],
    z: &[SharedColumn],
    sampling: &Arc<Sampling>,
) -> Result<Vectors> {
    refuse_identifiers(z)?;
    let design = Design::new(&informative(z), targets[0].len(), sampling);
    let (scaled, units): (Vectors, Vec<f64>) = targets
        .iter()
        .map(|target| standardised(&Column::continuous(target.clone())))
        .unzip();
    let mut residuals = Adjuster::new(&design).fit(&scaled);
    for (column, unit) in residuals.iter_mut().zip(units) {
        column.iter_mut().for_each(|value| *value *= unit);
    }
    Ok(residuals)
}

fn effect(
    question: &Question,
    coding: Coding,
    sampling: &Arc<Sampling>,
    notes: &mut Notes,
) -> Option<Effect> {
    let (x, y, z, rows) = (&question.x[0], &question.y[0], &question.z, question.rows());
    let (exposure, (outcome, unit)) = (Exposure::new(x, coding), standardised(y));
    let design = Design::new(z, rows, sampling);
    let has_rows = |freedom: f64, notes: &mut Notes| {
        let has_rows = freedom + exposure.terms.len() as f64 + MIN_FREEDOM <= rows as f64;
        if !has_rows {
            notes.push(format!(
                "The terms for {} and for z use up the {rows} rows.",
                notes.name(x)
            ));
        }
        has_rows
    };
    has_rows(design.base_freedom(), notes).then_some(())?;

    let mut adjuster = Adjuster::new(&design);
    let left = adjuster.fit(&exposure.terms);
    let mut terms = Term::all(&exposure.terms, &left);
    let bends = Term::all(
        &exposure.bends,
        &exposure.bend_instruments(&left[0], &adjuster),
    );
    let mut equation = Equation::learn(&mut adjuster, &terms, &outcome);
    for (column, left) in [(x, &left[..]), (y, std::slice::from_ref(&equation.outcome))] {
        if left
            .iter()
            .flatten()
            .map(|value| value * value)
            .sum::<f64>()
            <= ROUNDING * rows as f64
        {
            notes.leave_out(&mut vec![column.clone()], "is determined by z", |_| true);
            return None;
        }
    }
    has_rows(adjuster.freedom(), notes).then_some(())?;
    let groups = sampling.groups(&[[&left[0], &equation.errors]]);
    if let Some(count) = groups
        .as_ref()
        .map(|groups| groups.strata.len())
        .filter(|&count| count < MIN_GROUPS)
    {
        notes.push(format!(
            "The rows form only {count} independent groups; at least {MIN_GROUPS} are needed."
        ));
        return None;
    }
    let step = (y.levels() == 2).then(|| (y.range().1 - y.range().0) / unit);
    let mut precision = Precision::new(&adjuster, groups.as_ref(), step);
    let correlation = (left.len() == 1)
        .then(|| precision.correlation(&equation.regressors[0], &equation.outcome));

    let is_bent = modifiers::is_bent(&terms, &bends, &equation, &precision);
    if is_bent {
        notes.push(format!(
            "{} does not follow {} in a straight line. The estimate is the overall slope, and the curve shows the shape.",
            notes.name(y),
            notes.name(x)
        ));
    }
    if let Some(sentence) = exposure.scarcity(&left, &notes.name(x)) {
        notes.push(sentence);
    }
    let modifiers = modifiers::select(z, &terms, &bends, &adjuster, &outcome, &precision);
    let functions = Vec::from_iter(modifiers.iter().flat_map(|modifier| &modifier.functions));
    if !functions.is_empty() {
        terms = Term::modified(&terms, &functions);
        equation = Equation::learn(&mut adjuster, &terms, &outcome);
        precision = Precision::new(&adjuster, groups.as_ref(), step);
    }
    let averages = equation.averages(&adjuster, &terms, &precision);
    let contrasts = |rows: &[f64]| {
        let contrast = |term| averages.slope(term, exposure.terms.len(), &functions, rows);
        Vec::from_iter(
            (0..exposure.terms.len()).map(|term| contrast(term).scaled(unit / exposure.unit)),
        )
    };
    let variation = modifiers
        .first()
        .map(|Modifier { column, pvalue, .. }| Variation {
            column: notes.position(&z[*column]) - 2,
            pvalue: *pvalue,
            subgroups: modifiers::subgroups(&z[*column])
                .map(|(ends, rows)| (ends, contrasts(&rows)))
                .collect(),
        });
    let contrasts = contrasts(&vec![1.0; rows]);

    let averages = if bends.is_empty() {
        averages
    } else {
        terms.extend_from_slice(&bends);
        if is_bent {
            equation = Equation::learn(&mut adjuster, &terms, &outcome);
            precision = Precision::new(&adjuster, groups.as_ref(), step);
        } else {
            equation = Equation::solve(&adjuster, &terms, &outcome);
        }
        equation.averages(&adjuster, &terms, &precision)
    };
    let origin = y.values()[0] - unit * outcome[0];
    let means = averages.curve(
        &exposure.grid,
        exposure.terms.len(),
        &functions,
        &terms,
        &outcome,
    );
    let point =
        |(&row, mean): (&usize, Estimate)| (x.values()[row], mean.scaled(unit).shifted(origin));
    let curve = exposure.grid.iter().zip(means).map(point).collect();
    Some(Effect {
        contrasts,
        curve,
        correlation,
        variation,
    })
}
