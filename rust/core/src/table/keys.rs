//! Tells which of many 64-bit keys are equal, without sorting them.

use rustc_hash::FxHashMap;

const UNSEEN: u32 = u32::MAX;
/// A hash map of this many keys stays in the processor's cache.
pub const FEW: usize = 8192;

/// One multiplication, whose leading bits depend on all of the key's.
#[inline(always)]
pub fn scrambled(key: u64) -> u64 {
    (key ^ key >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Numbers the distinct keys in order of first appearance. Returns each key's number, and their count.
pub fn number(keys: &[u64]) -> (Vec<u32>, usize) {
    // Small whole numbers differ in few bits, be they integers or floats.
    let varying = varying_bits(keys);
    let shift = varying.trailing_zeros() % u64::BITS;
    let mut count = 0;
    let mut enter = |slot: &mut u32| {
        if *slot == UNSEEN {
            (*slot, count) = (count, count + 1);
        }
        *slot
    };
    let mut codes = vec![0; keys.len()];
    if varying >> shift < 8 * keys.len() as u64 {
        let mut slots = vec![UNSEEN; (varying >> shift) as usize + 1];
        for (code, key) in codes.iter_mut().zip(keys) {
            *code = enter(&mut slots[((key & varying) >> shift) as usize]);
        }
    } else if let Some((codes, distinct)) =
        number_few(keys.iter().copied(), FEW.min(keys.len() / 16 + 64))
    {
        return (codes, distinct.len());
    } else {
        let (may_repeat, mut slots) = (may_repeat(keys.iter().copied()), FxHashMap::default());
        for (code, &key) in codes.iter_mut().zip(keys) {
            *code = match may_repeat(key) {
                true => enter(slots.entry(scrambled(key).swap_bytes()).or_insert(UNSEEN)),
                false => enter(&mut { UNSEEN }),
            };
        }
    }
    (codes, count as usize)
}

/// The same numbers, and the distinct keys; `None` as soon as there are more than `most`.
pub fn number_few(
    keys: impl ExactSizeIterator<Item = u64>,
    most: usize,
) -> Option<(Vec<u32>, Vec<u64>)> {
    let mut slots = FxHashMap::with_capacity_and_hasher(most.min(100), Default::default());
    let (mut codes, mut distinct) = (Vec::with_capacity(keys.len()), Vec::new());
    for key in keys {
        // The map's own hash all but ignores high bits, in which alone round floats differ.
        let hashed = scrambled(key).swap_bytes();
        codes.push(match slots.get(&hashed) {
            Some(&code) => code,
            None if distinct.len() == most => return None,
            None => {
                distinct.push(key);
                *slots.entry(hashed).or_insert(distinct.len() as u32 - 1)
            }
        });
    }
    Some((codes, distinct))
}

/// True of every key that occurs twice, and of at most one in 16 of the others.
pub fn may_repeat(keys: impl ExactSizeIterator<Item = u64>) -> impl Fn(u64) -> bool {
    let bits = (16 * keys.len()).max(64).next_power_of_two().ilog2();
    let place = move |key: u64| {
        let slot = (scrambled(key) >> (64 - bits)) as usize;
        (slot / 64, 1u64 << (slot % 64))
    };
    let mut marks = vec![[0u64; 2]; 1 << (bits - 6)];
    for (word, bit) in keys.map(place) {
        let [once, twice] = &mut marks[word];
        (*once, *twice) = (*once | bit, *twice | *once & bit);
    }
    move |key| marks[place(key).0][1] & place(key).1 != 0
}

simd! {
    fn varying_bits(keys: &[u64]) -> u64 {
        keys.iter().fold(0, |bits, key| bits | key ^ keys[0])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::number;
    use crate::numeric::random::hash;

    #[test]
    fn keys_are_numbered_alike_however_wide_and_many_they_are() {
        for (levels, is_wide) in [(7, false), (7, true), (3000, true), (1 << 40, true)] {
            let level = |row| hash(1, row) % levels;
            let key = |row| {
                if is_wide {
                    hash(2, level(row))
                } else {
                    level(row)
                }
            };
            let (keys, mut seen) = (Vec::from_iter((0..5000).map(key)), HashMap::new());
            let expected = Vec::from_iter(keys.iter().map(|key| {
                let next = seen.len() as u32;
                *seen.entry(key).or_insert(next)
            }));
            assert_eq!(number(&keys), (expected, seen.len()));
        }
    }
}
