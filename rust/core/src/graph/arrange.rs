//! Puts the columns and rows in an order that depends on their contents alone. Everything later
//! may then break ties, and draw samples, by position.

use super::knowledge::Knowledge;
use super::table::{Drawing, Table, Variable, take_all};
use crate::numeric::{parallel, random::hash};
use crate::table::Kind;

pub struct Arranged {
    /// For each column of the tables below, its copies in the table given, itself first.
    pub groups: Vec<Vec<usize>>,
    /// For the tests. Its rows are in random order, unless they are a series.
    pub table: Table,
    /// For the scores: rows of equal weight, in random order.
    pub sample: Vec<Variable>,
}

/// With a `subsample`, only a random half of the rows, drawn with that seed, is kept.
pub fn arrange(table: &Table, knowledge: &Knowledge, subsample: Option<u64>) -> Arranged {
    let (groups, drawing) = (copies(&table.variables, knowledge), table.drawing.as_ref());
    let described = drawing
        .into_iter()
        .flat_map(|drawing| drawing.clusters.iter().chain(&drawing.weights));
    let distinct = groups.iter().map(|group| table.variables[group[0]].clone());
    let (column_keys, row_keys) = content_keys(&Vec::from_iter(
        distinct.chain(described.map(|c| Variable::new(c.clone(), None))),
    ));
    let mut groups = Vec::from_iter(column_keys.into_iter().zip(groups));
    groups.sort_by_key(|(key, group)| (*key, knowledge.tiers[group[0]]));
    let groups = Vec::from_iter(groups.into_iter().map(|(_, group)| group));
    let variables = Vec::from_iter(groups.iter().map(|group| table.variables[group[0]].clone()));

    let mut rows = shuffled(&row_keys, subsample.unwrap_or(0));
    if subsample.is_some() {
        halve(&mut rows, drawing);
    }
    let weights = drawing.and_then(|drawing| drawing.weights.as_ref());
    let sample = match weights {
        Some(weights) => take_all(&variables, &by_weight(&rows, weights.values())),
        None => take_all(&variables, &rows),
    };
    let is_series = drawing.is_some_and(|drawing| drawing.serial);
    if is_series {
        rows.sort_unstable();
    }
    let variables = if is_series || weights.is_some() {
        take_all(&variables, &rows)
    } else {
        sample.clone()
    };
    let table = Table {
        variables,
        drawing: drawing.map(|drawing| drawing.take(&rows)),
    };
    Arranged {
        groups,
        table,
        sample,
    }
}

/// Groups the columns that say the same, unless the knowledge tells them apart.
fn copies(variables: &[Variable], knowledge: &Knowledge) -> Vec<Vec<usize>> {
    parallel::each(variables, |variable| variable.observed.levels());
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (column, variable) in variables.iter().enumerate() {
        parallel::checkpoint();
        let is_home = |group: &&mut Vec<usize>| {
            variable.is_copy_of(&variables[group[0]]) && knowledge.treats_alike(column, group[0])
        };
        match groups.iter_mut().find(is_home) {
            Some(group) => group.push(column),
            None => groups.push(vec![column]),
        }
    }
    for group in &mut groups {
        group.sort_by_cached_key(|&column| variables[column].content_key());
    }
    groups
}

/// A key for each column and for each row that ignores names, positions, labels and units.
///
/// This is colour refinement: a row is known by its cells, and a value by the rows that hold it.
fn content_keys(variables: &[Variable]) -> (Vec<u64>, Vec<u64>) {
    let sum = |keys: &[u64]| keys.iter().fold(0u64, |sum, &key| sum.wrapping_add(key));
    let mut levels = parallel::each(variables, |variable| {
        let is_ordered = variable.observed.kind() != Kind::Categorical;
        let counts = variable.observed.ranks().counts.iter().zip(1..);
        Vec::from_iter(
            counts.map(|(&count, rank)| hash(count.into(), rank * u64::from(is_ordered))),
        )
    });
    let mut rows = vec![0u64; variables[0].rows()];
    for _ in 0..3 {
        let columns = Vec::from_iter(levels.iter().map(|levels| sum(levels)));
        parallel::chunks_mut(&mut rows, 1 << 12, |start, keys| {
            for ((variable, levels), &column) in variables.iter().zip(&levels).zip(&columns) {
                let codes = variable.observed.codes();
                for (row, key) in (start..).zip(keys.iter_mut()) {
                    let cell = variable
                        .place(row)
                        .map_or(0, |at| levels[codes[at] as usize]);
                    *key = key.wrapping_add(hash(column, cell));
                }
            }
        });
        parallel::each(variables.iter().zip(&mut levels), |(variable, levels)| {
            let codes = variable.observed.codes();
            for (row, &key) in rows.iter().enumerate() {
                if let Some(at) = variable.place(row) {
                    let level = &mut levels[codes[at] as usize];
                    *level = level.wrapping_add(hash(0, key));
                }
            }
            levels.iter_mut().for_each(|level| *level = hash(1, *level));
        });
    }
    (levels.iter().map(|levels| sum(levels)).collect(), rows)
}

/// The rows in an order that follows from their keys and `seed`, and is otherwise random, so that
/// any run of them is a fair sample. Equal rows are scattered too.
fn shuffled(keys: &[u64], seed: u64) -> Vec<u32> {
    let mut rows = Vec::from_iter(keys.iter().copied().zip(0u32..));
    rows.sort_unstable();
    parallel::checkpoint();
    for (place, row) in (0..).zip(&mut rows) {
        row.0 = hash(seed, place);
    }
    rows.sort_unstable();
    rows.into_iter().map(|(_, row)| row).collect()
}

/// Keeps half of the shuffled `rows`: whole clusters if there are several, or one stretch of a series.
fn halve(rows: &mut Vec<u32>, drawing: Option<&Drawing>) {
    let clusters = drawing
        .and_then(|drawing| drawing.clusters.as_ref())
        .filter(|c| c.levels() > 1);
    let half = rows.len().div_ceil(2);
    if let Some(clusters) = clusters {
        // A cluster's first row would favour the large ones, so its turn is a hash of that place.
        let (codes, mut turns) = (clusters.codes(), vec![0; clusters.levels()]);
        for (place, &row) in rows.iter().enumerate().rev() {
            turns[codes[row as usize] as usize] = place as u64;
        }
        let seed = turns.iter().fold(0, |seed, &turn| seed ^ hash(0, turn));
        turns.iter_mut().for_each(|turn| *turn = hash(seed, *turn));
        let last = *turns.clone().select_nth_unstable((turns.len() - 1) / 2).1;
        rows.retain(|&row| turns[codes[row as usize] as usize] <= last);
    } else if drawing.is_some_and(|drawing| drawing.serial) {
        let start = rows[0] / 2;
        rows.retain(|row| (start..start + half as u32).contains(row));
    } else {
        rows.truncate(half);
    }
}

/// A systematic sample of `rows` in proportion to their weights, of Kish's effective size.
fn by_weight(rows: &[u32], weights: &[f64]) -> Vec<u32> {
    let largest = weights.iter().copied().fold(0.0, f64::max);
    let weights = Vec::from_iter(rows.iter().map(|&row| weights[row as usize] / largest));
    let step =
        weights.iter().map(|weight| weight * weight).sum::<f64>() / weights.iter().sum::<f64>();
    let (mut drawn, mut owed) = (Vec::new(), 0.5);
    for (&row, weight) in rows.iter().zip(weights) {
        owed += weight / step;
        drawn.extend(std::iter::repeat_n(row, owed as usize));
        owed = owed.fract();
    }
    let places = shuffled(&Vec::from_iter(0..drawn.len() as u64), 0);
    places
        .into_iter()
        .map(|place| drawn[place as usize])
        .collect()
}
