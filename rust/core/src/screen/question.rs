//! "Is x independent of y given z?", reduced to the part that the data can answer.

use std::cmp::Ordering;
use std::sync::Arc;

use super::Notes;
use super::determined::{is_determined, is_polynomial};
use super::repeats::{Repeats, find_repeats};
use crate::table::{Column, Kind, SharedColumn, Strata};
use crate::{Error, Result};

/// A categorical column with more levels than this share of the rows is an identifier.
const IDENTIFIER_SHARE: f64 = 0.8;

/// Columns of one length. None is constant, no role holds a column twice, and neither x nor y is
/// empty. The order within a role depends on the columns' contents alone.
pub struct Question {
    pub x: Vec<SharedColumn>,
    pub y: Vec<SharedColumn>,
    pub z: Vec<SharedColumn>,
}

impl Question {
    /// Sets aside constants, copies and repeated records. `None` means that x or y is constant.
    pub fn screen(
        x: &[SharedColumn],
        y: &[SharedColumn],
        z: &[SharedColumn],
        notes: &mut Notes,
    ) -> Result<Option<Self>> {
        Ok(Self::columns_only(x, y, z, notes)?.map(|question| question.without_repeats(notes)))
    }

    /// The same with every row kept, for a caller that has said what its rows stand for.
    pub fn columns_only(
        x: &[SharedColumn],
        y: &[SharedColumn],
        z: &[SharedColumn],
        notes: &mut Notes,
    ) -> Result<Option<Self>> {
        refuse_identifiers(z)?;
        let [x, y] = [x, y].map(|side| {
            let mut side = side.to_vec();
            notes.leave_out(&mut side, "is constant", Column::is_constant);
            side
        });
        if x.is_empty() || y.is_empty() {
            return Ok(None);
        }
        let [x, y, z] = [&x, &y, z].map(|role| distinct_columns(&sorted(role), are_copies, notes));
        Ok(Some(Self { x, y, z }))
    }

    /// The same question with each repeated record once.
    pub fn without_repeats(self, notes: &mut Notes) -> Self {
        let rows = match find_repeats(&self) {
            Repeats::None => return self,
            Repeats::Suspected => {
                notes.push(
                    "Some rows look like copies of others, but each was counted. If they are one \
                     record or one subject, name it with cluster= in the default test.",
                );
                return self;
            }
            Repeats::Found(rows) => rows,
        };
        notes.push(format!(
            "{} of {} rows repeat an earlier row more exactly than chance allows, so each record \
             was counted once.",
            self.rows() - rows.len(),
            self.rows()
        ));
        let taken = self.take(&rows);
        for (derived, source) in taken.columns().zip(self.columns()) {
            notes.alias(derived, source);
        }
        taken
    }

    /// Sets aside the columns of x and y that z determines. `None` means that a side has no other.
    pub fn undetermined(mut self, notes: &mut Notes) -> Option<Self> {
        for side in [&mut self.x, &mut self.y] {
            notes.leave_out(side, "is determined by z", |c| is_determined(c, &self.z));
        }
        (!self.x.is_empty() && !self.y.is_empty()).then_some(self)
    }

    /// The same question with x and y in an order that depends on their contents alone.
    pub fn symmetrised(mut self) -> Self {
        let pairs = self.x.iter().zip(&self.y).map(|(x, y)| by_content(x, y));
        if pairs
            .chain([self.x.len().cmp(&self.y.len())])
            .find(|order| order.is_ne())
            == Some(Ordering::Greater)
        {
            std::mem::swap(&mut self.x, &mut self.y);
        }
        self
    }

    pub fn rows(&self) -> usize {
        self.x[0].len()
    }

    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.x
            .iter()
            .chain(&self.y)
            .chain(&self.z)
            .map(|column| &**column)
    }

    /// The same question on the given rows.
    pub fn take(&self, rows: &[u32]) -> Self {
        let [x, y, z] = [&self.x, &self.y, &self.z].map(|role| {
            role.iter()
                .map(|column| Arc::new(column.take(rows)))
                .collect()
        });
        Self { x, y, z }
    }
}

/// An error for the first column of `z` that is an identifier.
pub fn refuse_identifiers(z: &[SharedColumn]) -> Result<()> {
    for (position, column) in z.iter().enumerate() {
        let rows = column.len();
        if column.kind() == Kind::Categorical
            && column.levels() as f64 > IDENTIFIER_SHARE * rows as f64
        {
            return Err(Error::Identifier {
                column: position,
                levels: column.levels(),
                rows,
            });
        }
    }
    Ok(())
}

/// The columns less constants and copies, in an order that ignores the one given.
pub fn informative(columns: &[SharedColumn]) -> Vec<SharedColumn> {
    distinct_columns(&sorted(columns), are_copies, &mut Notes::new([&[]; 3]))
}

/// The columns that vary and copy no earlier one.
pub fn distinct_columns(
    columns: &[SharedColumn],
    is_copy: fn(&Column, &Column) -> bool,
    notes: &mut Notes,
) -> Vec<SharedColumn> {
    let mut kept: Vec<SharedColumn> = Vec::new();
    for column in columns {
        let cause = if column.is_constant() {
            "is constant".into()
        } else if let Some(original) = kept.iter().find(|earlier| is_copy(earlier, column)) {
            format!("is a copy of {}", notes.name(original))
        } else {
            kept.push(column.clone());
            continue;
        };
        let name = notes.name(column);
        notes.push(format!("{name} {cause}, so it was left out."));
    }
    kept
}

fn sorted(columns: &[SharedColumn]) -> Vec<SharedColumn> {
    let mut columns = columns.to_vec();
    columns.sort_by(|a, b| by_content(a, b));
    columns.sort_by_cached_key(|column| shape(column));
    columns
}

/// A summary of the column's distribution that ignores its units, its labels and the rows' order.
fn shape(column: &Column) -> (Kind, u64) {
    let sum = if column.is_discrete() {
        let counts = column.ranks().counts.iter();
        counts.map(|&count| u64::from(count).pow(2)).sum()
    } else {
        // Single precision hides the order in which the rows were added.
        (column.powers()[1] as f32).to_bits().into()
    };
    (column.kind(), sum)
}

fn by_content(a: &Column, b: &Column) -> Ordering {
    let key = |column: &Column| (column.kind(), column.fingerprint());
    let numbers = || {
        a.values()
            .partial_cmp(b.values())
            .unwrap_or(Ordering::Equal)
    };
    key(a)
        .cmp(&key(b))
        .then_with(|| a.codes().cmp(b.codes()))
        .then_with(numbers)
}

/// The same groups under other labels, or the same numbers in other units.
///
/// The same order is not enough: start and end times may share one, and differ by what matters.
fn are_copies(a: &Column, b: &Column) -> bool {
    are_in_step(a, b) && (a.is_discrete() || is_polynomial(a, &[b], 1))
}

/// The same groups under other labels, or the same order of rows in either direction.
pub fn are_in_step(a: &Column, b: &Column) -> bool {
    if a.fingerprint() != b.fingerprint()
        || a.is_discrete() != b.is_discrete()
        || a.levels() != b.levels()
    {
        return false;
    }
    if a.is_discrete() {
        return Strata::of([a, b], a.len()).len() == a.levels();
    }
    let last = a.levels() as u32 - 1;
    a.codes() == b.codes() || a.codes().iter().zip(b.codes()).all(|(a, b)| a + b == last)
}
