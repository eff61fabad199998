//! Sums and products of vectors. Matrices are in [`dense`](super::dense).
//!
//! Sums run in a fixed number of lanes, which vectorises and rounds alike on every CPU.

#[inline(always)]
fn total([a, b, c, d, e, f, g, h]: [f64; 8]) -> f64 {
    ((a + e) + (c + g)) + ((b + f) + (d + h))
}

#[inline(always)]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    dots(&a[..a.len().min(b.len())], [b])[0]
}

/// The products of `vector` with `others`, which are at least as long, in one pass over it.
#[inline(always)]
pub fn dots<const N: usize>(vector: &[f64], others: [&[f64]; N]) -> [f64; N] {
    let (chunks, rest) = vector.as_chunks::<8>();
    let (mut heads, mut lanes) = ([chunks; N], [[0.0; 8]; N]);
    for other in 0..N {
        heads[other] = &others[other].as_chunks().0[..chunks.len()];
    }
    for (at, chunk) in chunks.iter().enumerate() {
        for other in 0..N {
            for lane in 0..8 {
                lanes[other][lane] += chunk[lane] * heads[other][at][lane];
            }
        }
    }
    let mut sums = [0.0; N];
    for other in 0..N {
        let tail = rest.iter().zip(&others[other][8 * chunks.len()..]);
        sums[other] =
            total(std::hint::black_box(lanes[other])) + tail.map(|(a, b)| a * b).sum::<f64>();
    }
    sums
}

/// The sum of `term` of each value.
#[inline(always)]
pub fn sum(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (chunks, rest) = values.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for chunk in chunks {
        for lane in 0..8 {
            lanes[lane] += term(chunk[lane]);
        }
    }
    total(std::hint::black_box(lanes)) + rest.iter().map(|&value| term(value)).sum::<f64>()
}

/// `target += factor * source`.
#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (t, s) in target.iter_mut().zip(source) {
        *t += factor * s;
    }
}

/// Adds `count` scaled vectors, at most four, in one pass: it is the stores that take the time.
#[inline(always)]
pub fn add_combination<'a>(
    target: &mut [f64],
    count: usize,
    scaled: impl Fn(usize) -> (f64, &'a [f64]),
) {
    if count == 1 {
        return add_scaled(target, scaled(0).0, scaled(0).1);
    }
    let padded = |at: usize| {
        if at < count {
            scaled(at)
        } else {
            (0.0, scaled(0).1)
        }
    };
    let ((ka, a), (kb, b), (kc, c), (kd, d)) = (padded(0), padded(1), padded(2), padded(3));
    for ((target, (a, b)), (c, d)) in target.iter_mut().zip(a.iter().zip(b)).zip(c.iter().zip(d)) {
        *target += (ka * a + kb * b) + (kc * c + kd * d);
    }
}

/// These `rows` of `values`, while as many more are fetched into the cache. A pass that takes turns among
/// many long columns is more than the processor's own prefetching follows.
#[inline(always)]
pub fn streamed<T>(values: &[T], rows: std::ops::Range<usize>) -> &[T] {
    #[cfg(target_arch = "x86_64")]
    for line in values[rows.end..]
        .chunks(64 / size_of::<T>())
        .take(rows.len() * size_of::<T>() / 64)
    {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, and it is only a hint.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
    &values[rows]
}

/// The whole part of a number from 0 to 2^31, but for the last millionth below each. Unlike a cast,
/// which must saturate, this vectorises: adding 2^52 leaves the nearest whole number in the low bits.
#[inline(always)]
pub fn floor(value: f64) -> u32 {
    (value - 0.499_999 + 2f64.powi(52) * 1.5).to_bits() as u32
}

/// `target = a * b`, entry by entry.
#[inline(always)]
pub fn multiply(target: &mut [f64], a: &[f64], b: &[f64]) {
    for (target, (a, b)) in target.iter_mut().zip(a.iter().zip(b)) {
        *target = a * b;
    }
}

simd! {
    /// The sum of the products of `a` and `b`, and of `weights` if there are any.
    pub fn weighted_dot(a: &[f64], b: &[f64], weights: Option<&[f64]>) -> f64 {
        let Some(weights) = weights else {
            return dot(a, b);
        };
        let (mut total, mut scaled) = (0.0, [0.0; 256]);
        for ((a, b), weights) in a.chunks(256).zip(b.chunks(256)).zip(weights.chunks(256)) {
            multiply(&mut scaled, a, weights);
            total += dot(b, &scaled);
        }
        total
    }
}
