//! One complete, finite column and what is derived from it alone.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use super::Strata;
use super::keys::{FEW, may_repeat, number_few, scrambled};
use crate::numeric::linalg::{add_scaled, dots, multiply, sum};
use crate::numeric::sort::{argsort, ordered_bits, sort};
use crate::numeric::{parallel, random};

/// Numbers with at most this many distinct values are matched exactly.
const MAX_ORDINAL_LEVELS: usize = 10;

pub type SharedColumn = Arc<Column>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Continuous,
    /// Numbers with few distinct values: matched exactly, but ordered.
    Ordinal,
    Categorical,
}

/// Each row's level and each level's size. Numbers are coded in increasing order; categories in
/// order of first appearance, so that their names never matter.
pub type Ranks = Strata;

pub struct Column {
    id: u64,
    kind: Kind,
    len: usize,
    values: Vec<f64>,
    range: (f64, f64),
    ranks: OnceLock<Ranks>,
    order: OnceLock<Vec<u32>>,
    tied: OnceLock<bool>,
    distinct: OnceLock<bool>,
    powers: OnceLock<[f64; 4]>,
    fingerprint: OnceLock<u64>,
}

/// `OnceLock::get_or_init` would deadlock if `compute` stole a task that needs the same cell.
fn cached<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

impl Column {
    fn new(kind: Kind, len: usize, values: Vec<f64>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            kind,
            len,
            range: range(&values),
            values,
            ranks: OnceLock::new(),
            order: OnceLock::new(),
            tied: OnceLock::new(),
            distinct: OnceLock::new(),
            powers: OnceLock::new(),
            fingerprint: OnceLock::new(),
        }
    }

    /// Finite numbers, ordinal if few of them are distinct.
    pub fn numeric(values: Vec<f64>) -> Self {
        let ranks = hashed_ranks(&values, MAX_ORDINAL_LEVELS);
        let mut column = Self::continuous(values);
        if let Some(ranks) = ranks {
            (column.kind, column.ranks) = (Kind::Ordinal, ranks.into());
        }
        column
    }

    /// Finite numbers, however few of them are distinct.
    pub fn continuous(values: Vec<f64>) -> Self {
        Self::new(Kind::Continuous, values.len(), values)
    }

    /// Categories, given as any keys that are equal where the categories are.
    pub fn categorical(keys: &[u64]) -> Self {
        let mut column = Self::new(Kind::Categorical, keys.len(), Vec::new());
        column.ranks = Strata::from_keys(keys).into();
        column
    }

    /// The given rows, as a column of the same kind.
    pub fn take(&self, rows: &[u32]) -> Self {
        let taken = if self.kind == Kind::Categorical {
            let codes = self.codes();
            Self::categorical(&Vec::from_iter(
                rows.iter().map(|&r| codes[r as usize] as u64),
            ))
        } else {
            Self::new(
                self.kind,
                rows.len(),
                rows.iter().map(|&r| self.values[r as usize]).collect(),
            )
        };
        // The same rows of the same column get the same id, so that caches recognise them.
        let parent = random::hash(0, self.id);
        let id = rows.iter().fold(parent, |id, &row| {
            id.wrapping_add(random::hash(parent, row.into()))
                .rotate_left(1)
        });
        Self { id, ..taken }
    }

    /// Tells the columns of this process apart: the key for anything cached about the column.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether rows are matched exactly on this column.
    pub fn is_discrete(&self) -> bool {
        self.kind != Kind::Continuous
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn is_constant(&self) -> bool {
        match self.kind {
            Kind::Categorical => self.levels() <= 1,
            _ => self.range.0 >= self.range.1,
        }
    }

    /// The numbers as given; empty for a categorical column.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The smallest and the largest number.
    pub fn range(&self) -> (f64, f64) {
        self.range
    }

    /// Maps the numbers onto [-1, 1], where no later square can overflow or vanish.
    pub fn to_unit(&self) -> impl Fn(f64) -> f64 + Copy + Sync + use<> {
        let (low, high) = (self.range.0 / 2.0, self.range.1 / 2.0);
        let (middle, scale) = (low + high, (high - low).max(f64::MIN_POSITIVE).recip());
        move |value| (value - middle) * scale
    }

    /// The means of the first four powers of the numbers, mapped by [`Self::to_unit`].
    pub fn powers(&self) -> [f64; 4] {
        *cached(&self.powers, || {
            power_sums(self).map(|sum| sum / self.len as f64)
        })
    }

    /// The numbers with mean 0 and (population) variance 1; all 0 if they are constant.
    pub fn standardised(&self) -> Vec<f64> {
        let unit = self.to_unit();
        let (mean, deviation) = crate::numeric::scale::mean_and_deviation(&self.values, unit);
        parallel::tabulate(self.values.len(), |row| {
            (unit(self.values[row]) - mean) / deviation
        })
    }

    pub fn ranks(&self) -> &Ranks {
        cached(&self.ranks, || {
            hashed_ranks(&self.values, FEW.min(self.len / 8))
                .unwrap_or_else(|| sorted_ranks(&self.values, self.order()))
        })
    }

    pub fn codes(&self) -> &[u32] {
        &self.ranks().codes
    }

    /// The number of distinct values.
    pub fn levels(&self) -> usize {
        self.ranks().len()
    }

    /// The distinct numbers that have these positions in increasing order.
    pub fn distinct_at(&self, levels: &[usize]) -> Vec<f64> {
        let starts = (self.levels() < self.len).then(|| self.ranks().starts());
        let place = |level: usize| starts.as_ref().map_or(level, |at| at[level] as usize);
        let value = |&level: &usize| self.values[self.order()[place(level)] as usize];
        levels.iter().map(value).collect()
    }

    /// The rows by increasing code, equal codes in row order.
    pub fn order(&self) -> &[u32] {
        cached::<Vec<u32>>(&self.order, || match self.ranks.get() {
            Some(ranks) => ranks.rows_by_group(),
            None => argsort(&self.values),
        })
    }

    /// Whether more than about one row in 200 repeats an earlier value. Needs no sort.
    pub fn has_ties(&self) -> bool {
        *cached(&self.tied, || match self.kind {
            Kind::Continuous => sample_has_ties(&self.values),
            _ => 200 * (self.len - self.levels()) > self.len,
        })
    }

    /// Whether no two rows have the same value. Needs no sort either.
    pub fn is_distinct(&self) -> bool {
        match self.ranks.get() {
            Some(ranks) => ranks.len() == self.len,
            None => *cached(&self.distinct, || {
                !self.has_ties() && repeats(&self.values) == 0
            }),
        }
    }

    /// A row's number, or its code in a categorical column.
    #[inline]
    pub fn at(&self, row: usize) -> f64 {
        match self.kind {
            Kind::Categorical => self.codes()[row] as f64,
            _ => self.values[row],
        }
    }

    /// Equal for two columns that are copies of each other, and unchanged by units.
    pub(crate) fn fingerprint(&self) -> u64 {
        *cached(&self.fingerprint, || {
            let rows = spread_rows(self.len, 128);
            let mut direction = 0;
            rows.windows(2).fold(0, |print, pair| {
                let step = self.at(pair[0]).partial_cmp(&self.at(pair[1]));
                let step = step.map_or(0, |order| order as i64);
                if direction == 0 {
                    direction = step;
                }
                // Discrete copies may be relabelled, and continuous ones reversed.
                let step = if self.is_discrete() {
                    step.abs()
                } else {
                    step * direction
                };
                random::hash(print, step as u64)
            })
        })
    }
}

/// Up to `count` rows from all over the table, since its first rows may be sorted.
pub fn spread_rows(len: usize, count: usize) -> Vec<usize> {
    if len <= count {
        return (0..len).collect();
    }
    let stride = len / count.max(1);
    Vec::from_iter(
        (0..count).map(|i| i * len / count + random::hash(0, i as u64) as usize % stride),
    )
}

simd! {
    /// The least and the greatest of `values`.
    pub fn range(values: &[f64]) -> (f64, f64) {
        let (mut low, mut high) = ([f64::INFINITY; 16], [f64::NEG_INFINITY; 16]);
        for chunk in values.chunks(16) {
            for (lane, &value) in chunk.iter().enumerate() {
                low[lane] = if value < low[lane] { value } else { low[lane] };
                high[lane] = if value > high[lane] { value } else { high[lane] };
            }
        }
        (low.into_iter().fold(f64::INFINITY, f64::min), high.into_iter().fold(f64::NEG_INFINITY, f64::max))
    }
}

simd! {
    fn power_sums(column: &Column) -> [f64; 4] {
        let unit = column.to_unit();
        let (mut sums, mut units, mut squares) = ([0.0; 4], [0.0; 512], [0.0; 512]);
        for values in column.values.chunks(512) {
            let (units, squares) = (&mut units[..values.len()], &mut squares[..values.len()]);
            units.iter_mut().zip(values).for_each(|(mapped, &value)| *mapped = unit(value));
            multiply(squares, units, units);
            let [cubes, fourths, seconds] = dots(squares, [units, squares, &[1.0; 512]]);
            add_scaled(&mut sums, 1.0, &[sum(units, |unit| unit), seconds, cubes, fourths]);
        }
        sums
    }
}

/// The same for 0 and -0.
#[inline(always)]
fn key(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

/// Samples by value, not by row, so that equal values are in or out together. A few rows show a heap.
fn sample_has_ties(values: &[f64]) -> bool {
    let one_in = values.len() as u32 / 2048;
    if one_in < 2 {
        let is_tied = |some: &[f64]| 200 * repeats(some) > values.len();
        return is_tied(&values[..values.len() / 16]) || is_tied(values);
    }
    if repeats(&Vec::from_iter(
        spread_rows(values.len(), 64).iter().map(|&row| values[row]),
    )) > 1
    {
        return true;
    }
    let most = u32::MAX / one_in;
    let sample = Vec::from_iter(
        values
            .iter()
            .copied()
            .filter(|&value| scrambled(key(value)) as u32 <= most),
    );
    sample.is_empty() || 200 * repeats(&sample) > sample.len()
}

/// The number of values that equal an earlier one. Only those that share a hash need sorting.
fn repeats(values: &[f64]) -> usize {
    let all = values.iter().map(|&value| key(value));
    let may_repeat = may_repeat(all.clone());
    let mut keys = Vec::from_iter(all.filter(|&key| may_repeat(key)).map(scrambled));
    sort(&mut keys);
    keys.windows(2).filter(|pair| pair[0] == pair[1]).count()
}

fn hashed_ranks(values: &[f64], max_levels: usize) -> Option<Ranks> {
    let (mut codes, distinct) = number_few(values.iter().map(|&value| key(value)), max_levels)?;
    let mut levels = Vec::from_iter(0..distinct.len());
    levels.sort_unstable_by_key(|&code| ordered_bits(f64::from_bits(distinct[code])));
    let mut rank = vec![0; levels.len()];
    levels
        .iter()
        .zip(0..)
        .for_each(|(&code, position)| rank[code] = position);
    codes
        .iter_mut()
        .for_each(|code| *code = rank[*code as usize]);
    Some(Strata::from_codes(codes, levels.len()))
}

fn sorted_ranks(values: &[f64], order: &[u32]) -> Ranks {
    // Reading and writing at random in loops of their own lets the cache misses overlap.
    let mut is_new = vec![true; values.len()];
    parallel::chunks_mut(&mut is_new, 1 << 12, |start, is_new| {
        let rows = &order[start.saturating_sub(1)..start + is_new.len()];
        let sorted = Vec::from_iter(rows.iter().map(|&row| values[row as usize]));
        for (is_new, pair) in is_new[usize::from(start == 0)..]
            .iter_mut()
            .zip(sorted.windows(2))
        {
            *is_new = pair[0] != pair[1];
        }
    });
    let levels = is_new.iter().filter(|&&is_new| is_new).count();
    let (mut codes, mut seen) = (vec![0; values.len()], 0);
    for (&row, &is_new) in order.iter().zip(&is_new) {
        seen += u32::from(is_new);
        codes[row as usize] = seen - 1;
    }
    let (mut counts, mut seen) = (vec![0; levels], 0);
    for is_new in is_new {
        seen += usize::from(is_new);
        counts[seen - 1] += 1;
    }
    Strata { codes, counts }
}

simd! {
    pub fn all_finite(values: &[f64]) -> bool {
        !values.iter().fold(false, |any, value| any | !value.is_finite())
    }
}

simd! {
    /// Whether the numbers are equal exactly where their bits are: none is NaN or -0.
    pub fn are_keys(values: &[f64]) -> bool {
        !values.iter().fold(false, |any, value| any | value.is_nan() | (value.to_bits() == 1 << 63))
    }
}
