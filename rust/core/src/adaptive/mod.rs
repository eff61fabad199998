//! The default test: regress z out of x and of y, then look for four kinds of dependence between
//! what is left. docs/adaptive.md gives the reasoning.

mod bias;
mod cache;
mod contrast;
mod counts;
mod features;
mod neighbours;
mod outcome;
mod products;
mod residualised;
mod response;
mod side;

use std::sync::Arc;

pub use cache::Cache;
pub use outcome::Outcome;

use crate::inference::null::{Evidence, rare_jumps};
use crate::inference::scores::Rows;
use crate::inference::{MIN_GROUPS, Sampling, autocorrelation};
use crate::learn::{Design, canonical_order};
use crate::numeric::parallel;
use crate::screen::{Notes, Question, informative};
use crate::table::{SharedColumn, Strata};
use crate::{Result, tuning};
use bias::Bias;
use products::{Features, Modifier, Pairing};
use side::Side;

/// Monotone, nonlinear, varying with z, and local. A part that does not apply is `None`.
type Parts = [Option<Evidence>; 4];

/// A fit must leave this many degrees of freedom.
const MIN_FREEDOM: f64 = 5.0;

pub fn test(
    x: &[SharedColumn],
    y: &[SharedColumn],
    z: &[SharedColumn],
    sampling: &Arc<Sampling>,
    cache: &Cache,
) -> Result<Outcome> {
    let mut notes = Notes::new([x, y, z]);
    let Some(mut question) = Question::columns_only(x, y, z, &mut notes)? else {
        return Ok(Outcome::new(Parts::default(), x[0].len(), notes));
    };
    if !sampling.is_stated() {
        question = question.without_repeats(&mut notes);
    }
    let question = question.symmetrised();
    let parts = parts(&question, sampling, cache, &mut notes);
    Ok(Outcome::new(
        parts.unwrap_or_default(),
        question.rows(),
        notes,
    ))
}

/// `None`, with a note, if the rows cannot answer the question.
fn parts(
    question: &Question,
    sampling: &Arc<Sampling>,
    cache: &Cache,
    notes: &mut Notes,
) -> Option<Parts> {
    let (rows, Question { x, y, z }, id) = (question.rows(), question, sampling.id());
    if x.len() + y.len() == 2
        && sampling.is_simple()
        && question.columns().all(|column| column.is_discrete())
    {
        let strata = cache.get([&[], z], rows, id, || {
            (Strata::of(z.iter().map(|c| &**c), rows), 8 * rows)
        });
        // Where most rows are alone in their stratum, only a regression has anything to compare.
        if 5 * strata.len() <= 4 * rows {
            let parts = counts::test(&x[0], &y[0], &strata);
            if parts.iter().all(Option::is_none) {
                let varies = |side: &[SharedColumn]| {
                    Strata::crossing([side[0].ranks(), &strata], rows).len() > strata.len()
                };
                match [x, y].into_iter().find(|side| !varies(side)) {
                    Some(side) => {
                        notes.leave_out(&mut side.clone(), "is determined by z", |_| true)
                    }
                    None => notes.push(never_together(question, notes)),
                }
            }
            return Some(parts);
        }
    }
    let given = cache.get([&[], z], rows, id, || {
        let design = Design::new(z, rows, sampling);
        let bytes = design.bytes() + 4 * rows;
        // Cells of some tens of rows, growing slowly with the table.
        (
            (design.near_rows((2 * rows.isqrt()).max(48)), design),
            bytes,
        )
    });
    let (cells, design) = &*given;
    if design.base_freedom() + MIN_FREEDOM > rows as f64 {
        notes.push(format!(
            "The columns and levels of z take {:.0} terms, which uses up the {rows} rows.",
            design.base_freedom()
        ));
        return None;
    }
    let side = |columns: &Vec<SharedColumn>| {
        cache.get([columns, z], rows, id, || {
            let side = Side::new(columns, design);
            let bytes = side.bytes();
            (side, bytes)
        })
    };
    let sides: [Arc<Side>; 2] = parallel::pair([x, y], side);
    for (columns, side) in [x, y].into_iter().zip(&sides) {
        let mut left = columns.clone();
        notes.leave_out(&mut left, "is determined by z", |column| {
            side.determined
                .iter()
                .any(|&at| columns[at].id() == column.id())
        });
        let name = notes.name(left.first()?);
        if side.fit.degrees_of_freedom + MIN_FREEDOM > rows as f64 {
            notes.push(format!("Fitting {name} on z uses up the {rows} rows."));
            return None;
        }
    }
    let mut sides = [&*sides[0], &*sides[1]];
    if canonical_order(&[x[0].clone(), y[0].clone()])[0] == 1 {
        sides.reverse();
    }
    compare(sides, question, (cells, design), notes)
}

/// The leading feature of `column` with z removed, in row order; all 0 if z determines it.
pub fn residuals(column: &SharedColumn, z: &[SharedColumn], sampling: &Arc<Sampling>) -> Vec<f64> {
    let side = (!column.is_constant()).then(|| {
        Side::new(
            std::slice::from_ref(column),
            &Design::new(&informative(z), column.len(), sampling),
        )
    });
    let leading = side.and_then(|side| side.features.into_iter().next());
    leading.unwrap_or_else(|| vec![0.0; column.len()])
}

fn compare(
    [x, y]: [&Side; 2],
    question: &Question,
    (cells, design): (&Strata, &Design),
    notes: &mut Notes,
) -> Option<Parts> {
    let (rows, sampling) = (design.rows, &design.sampling);
    let names = format!(
        "{} and {}",
        notes.name(&question.x[0]),
        notes.name(&question.y[0])
    );
    let pairs = Vec::from_iter(
        x.features
            .iter()
            .zip(&y.features)
            .take(2)
            .map(|(x, y)| [&x[..], &y[..]]),
    );
    let groups = sampling.groups(&pairs);
    let leading_groups = sampling.groups(&pairs[..pairs.len().min(x.leading.max(y.leading))]);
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
    let persists =
        |series: &[f64]| autocorrelation(series, 1) > (5.0 / (rows as f64).sqrt()).max(0.2);
    if sampling.coarse_groups().is_none()
        && !sampling.is_stated()
        && pairs
            .first()
            .is_some_and(|pair| pair.iter().all(|series| persists(series)))
    {
        notes.push(format!(
            "What z leaves of {names} is correlated from row to row. Unless the table is merely sorted, \
             the p-value is too small: pass serial=True for rows in time order, or cluster= for groups."
        ));
    }

    let bias = Bias::new(
        [x, y],
        design,
        groups.is_none() && sampling.weights().is_none(),
    );
    let (location, others) = (bias.variance, bias.other_variance);
    let products = || {
        // Fitting shrinks the rows' squares more than the sum's variance, as far as the fits overlap.
        let kept = x
            .fit
            .kept
            .iter()
            .zip(&y.fit.kept)
            .map(|(&x, &y)| if groups.is_some() == (x < y) { x } else { y });
        let mut spreads = Vec::from_iter(kept.map(|kept| f64::from(kept.sqrt().recip())));
        spreads
            .iter_mut()
            .zip(sampling.weights().unwrap_or(&[]))
            .for_each(|(spread, weight)| *spread *= weight);
        let links = [x, y].into_iter().filter_map(|side| side.fit.link.as_ref());
        let [x, y] = [x, y].map(|side| Features {
            columns: &side.features,
            leading: side.leading,
        });
        let pairing = Pairing {
            x,
            y,
            modifiers: links
                .chain(design.axes())
                .flat_map(|axis| Modifier::of(axis))
                .collect(),
            cells,
            leading_groups: leading_groups.as_ref(),
            rows: Rows {
                len: rows,
                weights: sampling.weights().unwrap_or(&[]),
                spreads: &spreads,
                copies: &[],
                groups: groups.as_ref(),
            },
        };
        pairing.test([location, others, others], &bias.means)
    };
    // The local part counts pairs of rows, which only independent rows of equal weight can calibrate. A
    // bias moves it by its square.
    let local = || {
        (groups.is_none() && sampling.weights().is_none())
            .then(|| contrast::test([x, y], cells, 1.0 + (others / tuning::EXPOSURE).powi(2)))?
    };
    let ([mut monotone, nonlinear, varying], local) = parallel::join(products, local);
    if let (Some(monotone), Some(pvalue)) = (&mut monotone, meetings(x, y, 1.0 + location)) {
        monotone.pvalue = monotone.pvalue.min(pvalue);
    }
    let parts = [monotone, nonlinear, varying, local];
    if parts.iter().all(Option::is_none) {
        notes.push(never_together(question, notes));
    }
    if location > tuning::MAX_BIAS.powi(2) && parts.iter().flatten().all(|part| part.pvalue > 1e-4)
    {
        notes.push(format!("{names} follow z too roughly for these rows: what the fits miss could hide or fake a dependence."));
        return None;
    }
    Some(parts)
}

/// With a few events, the evidence is how seldom they would meet by chance, which random signs cannot
/// see. The variance is doubled to allow for error in the fitted means.
fn meetings(x: &Side, y: &Side, inflation: f64) -> Option<f64> {
    let (x, y) = (x.bounds.as_ref()?, y.bounds.as_ref()?);
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    Some(rare_jumps(
        dot(&x.residuals, &y.residuals),
        2.0 * inflation * dot(&x.variances, &y.variances),
        1.0,
    ))
}

fn never_together(question: &Question, notes: &Notes) -> String {
    let [x, y] = [&question.x, &question.y].map(|side| notes.name(&side[0]));
    format!(
        "{x} and {y} never both vary among rows that are alike in z, so there is nothing to test."
    )
}
