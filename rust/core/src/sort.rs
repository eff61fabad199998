//! Sorting rows by a number.

use crate::parallel;

/// An integer that orders as the finite `value` does, with both zeros alike.
#[inline(always)]
pub fn ordered_bits(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ (((bits as i64 >> 63) as u64) | 1 << 63)
}

/// Sorts in place, on all threads where that pays.
pub fn sort(keys: &mut [u64]) {
    if keys.len() <= 1 << 15 {
        return keys.sort_unstable();
    }
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    parallel::join(|| sort(low), || sort(high));
}

/// The rows in increasing order of value, equal values in row order.
pub fn argsort(values: &[f64]) -> Vec<u32> {
    let bounds = values.iter().map(|&v| ordered_bits(v));
    let (low, high) = bounds.fold((u64::MAX, 0), |(a, b), key| (a.min(key), b.max(key)));
    // One word holds a value's leading bits and its row, which sorts twice as fast as a pair.
    let row_bits = usize::BITS - values.len().leading_zeros();
    let dropped = row_bits.saturating_sub(high.saturating_sub(low).leading_zeros());
    let mut packed = parallel::tabulate(values.len(), |row| {
        (ordered_bits(values[row]) - low) >> dropped << row_bits | row as u64
    });
    sort(&mut packed);
    let row = |word: u64| (word & ((1 << row_bits) - 1)) as usize;
    for run in packed.chunk_by_mut(|a, b| a >> row_bits == b >> row_bits) {
        if run.len() > 1 && dropped > 0 {
            run.sort_by_key(|&word| ordered_bits(values[row(word)]));
        }
    }
    packed.iter().map(|&word| row(word) as u32).collect()
}

/// The `rows` by increasing `code`, equal codes in the order given.
pub fn by_code(rows: &[u32], code: impl Fn(usize) -> u32 + Sync) -> Vec<u32> {
    let word = |place: usize| u64::from(code(rows[place] as usize)) << 32 | place as u64;
    let mut packed = parallel::tabulate(rows.len(), word);
    if !packed.is_sorted() {
        sort(&mut packed);
    }
    parallel::tabulate(rows.len(), |place| rows[packed[place] as u32 as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn orders_values_that_differ_in_their_last_bits() {
        let values = [1e300, 1.0 + f64::EPSILON, 0.0, 1.0, -0.0, -1e300];
        assert_eq!(argsort(&values), [5, 2, 4, 3, 1, 0]);
    }
}
