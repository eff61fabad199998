//! Tells records that were entered more than once from rows that agree by chance.
//!
//! Counted twice, one record inflates every statistic, whereas dropping chance agreements would
//! bend the distribution. So copies count once only where x and y both hold *fine* numbers, which
//! no second draw would have hit, or where z alone marks a record. Nothing here depends on the order of the rows.

use super::Question;
use crate::table::{Column, SharedColumn, Strata};

/// The share of the copies that must hold fine numbers. Of rows that agree by chance, hardly any do.
const FINE_SHARE: f64 = 0.25;
/// Gaps this close are steps of one grid, even after a logarithm. One random pair in ten is as close.
const EVEN_GAPS: f64 = 1.2;
/// Among repeats, a coarse record with this many times the mean size is a heap, such as all zeros.
const HEAP: usize = 4;
/// Fewer copies than one row in this many move a p-value too little to be worth a suspicion.
const NOTABLE: usize = 20;
/// Chance makes the sizes of this many records all even once in 4,000 tables.
const FEWEST_RECORDS: usize = 12;

/// A column takes many values if two rows share one by less than this chance.
const CHANCE_MATCH: f64 = 0.2;

pub enum Repeats {
    None,
    /// The table looks copied, but its values could also agree by chance.
    Suspected,
    /// The rows to keep.
    Found(Vec<u32>),
}

pub fn find_repeats(question: &Question) -> Repeats {
    let rows = question.rows();
    let could_show = |c: &Column| !c.is_discrete() || common_factor(&c.ranks().counts) > 1;
    if question
        .y
        .iter()
        .chain(&question.x)
        .any(|column| column.is_distinct())
        || !question.columns().any(could_show)
    {
        return Repeats::None;
    }
    let records = Strata::of(question.columns(), rows);
    if records.len() == rows {
        return Repeats::None;
    }
    let [x, y, z] =
        [&question.x, &question.y, &question.z].map(|role| fine_records(role, &records));
    let explains_copies = |is_fine: &dyn Fn(usize) -> bool| {
        let fine = (0..records.len()).filter(|&record| is_fine(record));
        let copies: u32 = fine.map(|record| records.counts[record] - 1).sum();
        f64::from(copies) >= FINE_SHARE * (rows - records.len()) as f64
    };
    if explains_copies(&|record| x[record] && y[record]) || follow_from_z(question, &records) {
        let is_large =
            |record: usize| records.counts[record] as usize * records.len() > HEAP * rows;
        let mut seen = vec![false; records.len()];
        let kept = (0..rows as u32).filter(|&row| {
            let record = records.codes[row as usize] as usize;
            !std::mem::replace(&mut seen[record], true)
                || (is_large(record) && !x[record] && !y[record])
        });
        Repeats::Found(kept.collect())
    } else if (rows - records.len()) * NOTABLE < rows {
        Repeats::None
    } else if explains_copies(&|record| x[record] || y[record] || z[record])
        || (records.len() >= FEWEST_RECORDS && common_factor(&records.counts) > 1)
    {
        Repeats::Suspected
    } else {
        Repeats::None
    }
}

/// Whether z tells most rows apart, and yet those that it does not are nearly always equal in x and y,
/// which both take many values.
fn follow_from_z(question: &Question, records: &Strata) -> bool {
    let (rows, sites) = (
        question.rows(),
        Strata::of(question.z.iter().map(|column| &**column), question.rows()),
    );
    let is_diverse = |side: &[SharedColumn]| {
        side.iter()
            .any(|column| 2.0 * column.ranks().pairs() < CHANCE_MATCH * (rows * rows) as f64)
    };
    let copies = rows - records.len();
    2 * sites.len() >= rows
        && copies >= FEWEST_RECORDS
        && 5 * copies >= 4 * (rows - sites.len())
        && is_diverse(&question.x)
        && is_diverse(&question.y)
}

/// The rows of a whole table that count, if some repeat others. Its two most diverse columns stand for x and y.
pub fn distinct_records(columns: &[SharedColumn]) -> Option<Vec<u32>> {
    if columns.iter().any(|column| column.is_distinct()) {
        return None;
    }
    let mut z = columns.to_vec();
    z.sort_by_cached_key(|column| std::cmp::Reverse(column.ranks().pairs() as u64));
    let (x, y) = (vec![z.pop()?], vec![z.pop()?]);
    match find_repeats(&Question { x, y, z }) {
        Repeats::Found(rows) => Some(rows),
        _ => None,
    }
}

/// Whether each record has a fine number in one of `columns`.
///
/// A number is coarse, and so could come up twice, if a different record has it too, if it is a
/// step of an evenly spaced scale, or if it is a floor, a ceiling or zero.
fn fine_records(columns: &[SharedColumn], records: &Strata) -> Vec<bool> {
    let mut fine = vec![false; records.len()];
    for column in columns.iter().filter(|column| !column.is_discrete()) {
        let ranks = column.ranks();
        let mut values = vec![0.0; ranks.len()];
        for (&level, &value) in ranks.codes.iter().zip(column.values()) {
            values[level as usize] = value / 2.0; // so that no gap overflows
        }
        let mut is_isolated = vec![false; ranks.len()];
        for (slot, near) in is_isolated[1..].iter_mut().zip(values.windows(3)) {
            let (below, above) = (near[1] - near[0], near[2] - near[1]);
            *slot = near[1] != 0.0 && below.max(above) > EVEN_GAPS * below.min(above);
        }
        for (&level, &record) in ranks.codes.iter().zip(&records.codes) {
            let (level, record) = (level as usize, record as usize);
            fine[record] |= is_isolated[level] && ranks.counts[level] == records.counts[record];
        }
    }
    fine
}

/// The greatest common divisor.
fn common_factor(sizes: &[u32]) -> u32 {
    sizes.iter().fold(0, |mut factor, &size| {
        let mut rest = size;
        while rest != 0 {
            (factor, rest) = (rest, factor % rest);
        }
        factor
    })
}
