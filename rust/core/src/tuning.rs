//! The tuning values of the learner and of the default test, each with its reason.
//!
//! Figures are from `benches.size_power` at 500 rows. "Rough" stands for its processes with edges
//! (`disc`, `maximum`, `checkerboard`), and a bias is in standard errors of the monotone part. Limits
//! on work and memory stand beside the code that they bound.

// The criterion. Costs are in nats of marginal likelihood.

/// Of any block, beyond the logarithm of the number from which it was picked. A lone term then enters
/// at a chi-square of 3.6, by chance one time in 17. At 0.1, fits of `disc` took 75 degrees of freedom
/// in place of 42, for the same bias.
pub const ENTRY_COST: f64 = 0.7;
/// The same for whatever takes a pass over the rows to try, so that chance starts a round about one
/// time in 20.
pub const SEARCH_COST: f64 = 2.0;
/// Cells' means are taken in part from that cost on, and in full from this much more, times 0.3 plus the
/// share of the rows that they use up. Twice that left `slope_per_level` a size of 0.3 at 100 rows.
pub const CELL_COST: f64 = 10.0;
/// Repeated values with this many rows each get their means at once, which widens errors by under 2%.
pub const CHEAP_CELL: f64 = 30.0;
/// A signal below this many roots of the rows is not fitted: that is the most bias it could cause.
pub const NEGLIGIBLE_BIAS: f64 = 0.1;

// The fit.

/// The fit's prior variances over the criterion's. With factor c, a term leaves a squared bias of at
/// most 1 / 4c noise variances. 40 in place of 8 took only 0.2 off the bias of `maximum`.
pub const UNDERSMOOTHING: f64 = 8.0;
/// The signal that the block after one in use is allowed, over that one's. 6 in place of 1 added a
/// sixth to the degrees of freedom of `radial_wave`, and left the bias of `disc` as it was.
pub const GUARD: f64 = 1.5;
/// Cosines lose resolution beyond this many standard deviations. At 6, rough biases were 0.1 higher.
pub const SQUASH: f64 = 3.0;
/// A column's even scale is straight up to this many, which one normal value in 500 million passes.
pub const FENCE: f64 = 6.0;
/// A step is tried if the rows beside it show this share of its jump: halfway from a curve to a step.
pub const CUSP: f64 = 0.5;
/// A link's highest frequency times its index's error. The error then blurs that cosine to about half.
pub const RESOLUTION: f64 = 1.5;
/// A curve with more degrees of freedom than a smooth one takes may be a staircase, or an edge askew.
pub const ROUGH_CURVE: f64 = 8.0;
/// Columns on whose joint effect a fit spends this many degrees of freedom are offered all their smooth
/// products. The first two blocks of one pair have four terms.
pub const JOINT_FREEDOM: f64 = 6.0;

// The squared bias that a fit leaves, summed over the rows, in noise variances, and below it the prior
// for the bias that two fits share. These were fitted together, to the most power that holds the sizes
// of 93 processes near 0.05 at 100, 500 and 2,500 rows.

/// For one block just too faint to pay: about the chi-square at which a term enters.
pub const NEXT_BLOCK: f64 = 4.0;
/// For each unit of a link's gain, over its index's squared error.
pub const BLUR: f64 = 19.0;
/// The most for a link, for each penalised degree of freedom of its index. With no such limit,
/// `sharp_classes` had no power.
pub const MAX_BLUR: f64 = 0.85;

/// A degree of freedom in a slow curve counts as this much of a rough one. Counted in full, such curves
/// got an allowance of 0.7 in `additive_20`, which has no bias.
pub const SMOOTH_ROUGHNESS: f64 = 0.3;
/// The prior's standard deviation, over the rough degrees of freedom over the root of the rows; and the
/// most that it can be. A ceiling of 1 cost `radial_wave` a tenth of its power.
pub const UNSEEN: f64 = 0.85;
pub const MAX_UNSEEN: f64 = 0.65;
/// The share of every allowance that applies, over the cosine between the two fits' details.
pub const LIKENESS: f64 = 1.8;
/// The near rows that measure the bias. Their noise is then about a third of the statistic's.
pub const NEIGHBOURS: f64 = 3.0;
/// The share of the bias that they see along one column; in d columns, this over the root of d.
pub const SEEN: f64 = 0.9;
/// The share of the squared bias that the other parts allow for, in each of their many scores.
pub const EXPOSURE: f64 = 0.3;
/// With more bias than this, only overwhelming evidence is an answer.
pub const MAX_BIAS: f64 = 4.0;

// The test.

/// A score's variance is at least this share of what shuffling near rows gives. At 1 the floor would
/// bind for half of all ordinary scores.
pub const VARIANCE_FLOOR: f64 = 0.75;
/// The weight of the allowance for skew under sampling weights. The first-order value, 1, left a size of
/// 0.072 where weights follow the product of the noises, and 0 one of 0.16.
pub const SKEW: f64 = 1.25;
/// The shares of the level: monotone, nonlinear, varying with z, local. The first then needs 2.13
/// deviations at 0.05, where a test for it alone would need 1.96.
pub const SHARES: [f64; 4] = [0.66, 0.14, 0.12, 0.08];
