//! Walks the k-d tree for a packet of nearby points at once, one point a vector lane.
//!
//! Nearby points visit nearly the same nodes, so they share the walk and its unpredictable
//! branches. With many columns nothing is pruned, and the same code is a blocked brute force.
//! The vectors are explicit because the compiler's own are five times slower here.

use pulp::bytemuck::{cast_slice, cast_slice_mut};
use pulp::{Arch, Simd, WithSimd};

use super::ties::{Candidate, WIDEST_TIE};
use crate::neighbors::Tree;
use crate::parallel;

/// The most points in a packet, on any processor.
pub(super) const MAX_LANES: usize = 16;
/// The points compared with a packet at a time: enough independent sums to hide their latency.
const TILE: usize = 4;
/// Squared distances up to this multiple of the last neighbour's may turn out to tie with it.
const REACH: f64 = (1.0 + WIDEST_TIE) * (1.0 + WIDEST_TIE);

/// A tree position to search from, and the root above it.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub root: usize,
    pub position: usize,
}

/// Calls `found` with each origin's row, its k nearest other points and any that may tie with them.
pub(super) fn search(
    tree: &Tree,
    origins: &[Origin],
    k: usize,
    found: impl FnMut(u32, &mut [Candidate]),
) {
    Arch::new().dispatch(Search {
        tree,
        origins,
        k,
        found,
    });
}

struct Search<'a, F> {
    tree: &'a Tree,
    origins: &'a [Origin],
    k: usize,
    found: F,
}

impl<F: FnMut(u32, &mut [Candidate])> WithSimd for Search<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let mut packet = Packet::new(simd, self.tree, self.k);
        let mut candidates: [Vec<Candidate>; MAX_LANES] = Default::default();
        for same_root in self.origins.chunk_by(|a, b| a.root == b.root) {
            for origins in same_root.chunks(2 * S::F64_LANES) {
                parallel::checkpoint();
                packet.start(origins);
                packet.walk();
                packet.collect(origins, &mut candidates);
                for (origin, candidates) in origins.iter().zip(&mut candidates) {
                    (self.found)(self.tree.rows()[origin.position], candidates);
                    candidates.clear();
                }
            }
        }
    }
}

/// One number for each point of a packet.
type Lanes<S> = [<S as Simd>::f64s; 2];

/// The state of one walk, kept between walks for its buffers. Distances are squared.
struct Packet<'a, S: Simd> {
    simd: S,
    tree: &'a Tree,
    /// The searching points, axis by axis.
    coordinates: Vec<Lanes<S>>,
    /// The k + 1 least distances so far in rising order; one is each point's own zero.
    least: Vec<Lanes<S>>,
    /// Nothing further away than this matters.
    reach: Lanes<S>,
    /// Nodes still to visit.
    stack: Vec<usize>,
    /// The distances to, and position of, each point that was within some lane's reach when met.
    met: Vec<(Lanes<S>, usize)>,
}

impl<'a, S: Simd> Packet<'a, S> {
    #[inline(always)]
    fn new(simd: S, tree: &'a Tree, k: usize) -> Self {
        let zeros = [simd.splat_f64s(0.0); 2];
        Self {
            simd,
            tree,
            coordinates: vec![zeros; tree.dimensions()],
            least: vec![zeros; k + 1],
            reach: zeros,
            stack: Vec::new(),
            met: Vec::new(),
        }
    }

    /// Loads the points, and stacks the first one's leaf above the siblings of the path to it.
    #[inline(always)]
    fn start(&mut self, origins: &[Origin]) {
        for (lanes, column) in self.coordinates.iter_mut().zip(self.tree.columns()) {
            for (lane, value) in cast_slice_mut::<_, f64>(lanes).iter_mut().enumerate() {
                // Spare lanes repeat the last point.
                *value = column[origins[lane.min(origins.len() - 1)].position];
            }
        }
        self.reach = [self.simd.splat_f64s(f64::INFINITY); 2];
        self.least.fill(self.reach);
        self.met.clear();

        let mut node = origins[0].root;
        while let Some(children) = self.tree.children(node) {
            let side =
                usize::from(origins[0].position >= self.tree.nodes()[children[0]].positions().end);
            self.stack.push(children[1 - side]);
            node = children[side];
        }
        self.stack.push(node);
    }

    #[inline(always)]
    fn walk(&mut self) {
        while let Some(node) = self.stack.pop() {
            let Some(lane) = self.first_within_reach(self.distances_to_box(node)) else {
                continue;
            };
            if let Some(children) = self.tree.children(node) {
                let nearer = usize::from(
                    self.lane_to_box(lane, children[1]) < self.lane_to_box(lane, children[0]),
                );
                self.stack.extend([children[1 - nearer], children[nearer]]);
                continue;
            }
            let leaf = self.tree.nodes()[node].positions();
            let tiles = leaf.len() / TILE;
            for tile in 0..tiles {
                self.meet::<TILE>(leaf.start + tile * TILE);
            }
            for position in leaf.start + tiles * TILE..leaf.end {
                self.meet::<1>(position);
            }
        }
    }

    /// Measures `N` consecutive points, and narrows the reach if any is within it.
    #[inline(always)]
    fn meet<const N: usize>(&mut self, start: usize) {
        let simd = self.simd;
        let mut distances = [[simd.splat_f64s(0.0); 2]; N];
        for (lanes, column) in self.coordinates.iter().zip(self.tree.columns()) {
            for (sums, &value) in distances.iter_mut().zip(&column[start..start + N]) {
                for (sum, &own) in sums.iter_mut().zip(lanes) {
                    let gap = simd.sub_f64s(own, simd.splat_f64s(value));
                    *sum = simd.mul_add_e_f64s(gap, gap, *sum);
                }
            }
        }
        let mut closest = distances[0];
        for &lanes in &distances[1..] {
            closest = ordered(simd, closest, lanes).0;
        }
        if self.first_within_reach(closest).is_none() {
            return;
        }
        self.met
            .extend((0..N).map(|point| (distances[point], start + point)));
        let mut last = closest;
        for slot in &mut self.least {
            last = *slot;
            for displaced in &mut distances {
                (last, *displaced) = ordered(simd, last, *displaced);
            }
            *slot = last;
        }
        let slack = simd.splat_f64s(REACH);
        self.reach = [simd.mul_f64s(last[0], slack), simd.mul_f64s(last[1], slack)];
    }

    #[inline(always)]
    fn distances_to_box(&self, node: usize) -> Lanes<S> {
        let (simd, (low, high)) = (self.simd, self.tree.bounds(node));
        let mut sums = [simd.splat_f64s(0.0); 2];
        for ((lanes, &low), &high) in self.coordinates.iter().zip(low).zip(high) {
            for (sum, &own) in sums.iter_mut().zip(lanes) {
                let inside = simd.min_f64s(
                    simd.max_f64s(own, simd.splat_f64s(low)),
                    simd.splat_f64s(high),
                );
                let gap = simd.sub_f64s(own, inside);
                *sum = simd.mul_add_e_f64s(gap, gap, *sum);
            }
        }
        sums
    }

    /// A rough distance that only decides which child to visit first.
    #[inline(always)]
    fn lane_to_box(&self, lane: usize, node: usize) -> f64 {
        let ((low, high), mut sum) = (self.tree.bounds(node), 0.0);
        for ((lanes, &low), &high) in self.coordinates.iter().zip(low).zip(high) {
            let own = cast_slice::<_, f64>(lanes)[lane];
            sum += (own - low).abs() + (own - high).abs() - (high - low);
        }
        sum
    }

    #[inline(always)]
    fn first_within_reach(&self, distances: Lanes<S>) -> Option<usize> {
        let simd = self.simd;
        let first = simd.first_true_m64s(simd.less_than_or_equal_f64s(distances[0], self.reach[0]));
        let second =
            simd.first_true_m64s(simd.less_than_or_equal_f64s(distances[1], self.reach[1]));
        let lane = if first < S::F64_LANES {
            first
        } else {
            S::F64_LANES + second
        };
        (lane < 2 * S::F64_LANES).then_some(lane)
    }

    /// Hands each point the others that stayed within its reach.
    #[inline(always)]
    fn collect(&self, origins: &[Origin], candidates: &mut [Vec<Candidate>]) {
        let reach: &[f64] = cast_slice(&self.reach);
        for (distances, position) in &self.met {
            let distances: &[f64] = cast_slice(distances);
            let mut lanes = 0;
            for lane in 0..2 * S::F64_LANES {
                lanes |= u32::from(distances[lane] <= reach[lane]) << lane;
            }
            lanes &= (1 << origins.len()) - 1;
            while lanes != 0 {
                let lane = lanes.trailing_zeros() as usize;
                if origins[lane].position != *position {
                    candidates[lane].push(Candidate {
                        distance: distances[lane].sqrt(),
                        row: self.tree.rows()[*position],
                    });
                }
                lanes &= lanes - 1;
            }
        }
    }
}

/// The lesser and the greater, lane by lane.
#[inline(always)]
fn ordered<S: Simd>(simd: S, a: Lanes<S>, b: Lanes<S>) -> (Lanes<S>, Lanes<S>) {
    (
        [simd.min_f64s(a[0], b[0]), simd.min_f64s(a[1], b[1])],
        [simd.max_f64s(a[0], b[0]), simd.max_f64s(a[1], b[1])],
    )
}
