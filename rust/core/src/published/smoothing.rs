//! How alike each anchor's response is to those of its neighbours, on one side of the statistic.

use super::space::Space;
use crate::numeric::kernel::Kernel;
use crate::numeric::lanes::{LANES, Lanes};
use crate::numeric::local_polynomial::{Basis, Fit, STEP, supported_order};
use crate::numeric::neighbors::{Distance, LEAF_SIZE, Search, Shortlist, Tree, map_leaves};
use crate::numeric::parallel;

/// What an anchor's neighbours say about it. All zero for an anchor that has none.
#[derive(Clone, Copy, Default)]
pub struct Local {
    /// The local polynomial estimate of their similarity to it, and their plain mean similarity.
    pub intercept: f64,
    pub mean: f64,
    pub radius: Distance,
}

/// One side of the statistic.
pub struct Smoothed<'a> {
    pub space: &'a Space<'a>,
    /// In row order.
    pub local: Vec<Local>,
}

pub struct Smoother<'a> {
    pub kernel: &'a Kernel,
    pub k: usize,
    pub order: usize,
}

impl Smoother<'_> {
    pub fn smooth<'a>(&self, space: &'a Space) -> Smoothed<'a> {
        let local = match &space.tree {
            Some(tree) => self.fit_all(tree),
            None => {
                let means = self.kernel.stratum_means(&space.strata).into_iter();
                means
                    .map(|mean| Local {
                        intercept: mean,
                        mean,
                        radius: Distance::ZERO,
                    })
                    .collect()
            }
        };
        Smoothed { space, local }
    }

    fn fit_all(&self, tree: &Tree) -> Vec<Local> {
        let kernel = self.kernel.take(tree.rows());
        let order_for = |neighbors| supported_order(tree.dimensions(), self.order, neighbors);
        let largest = tree
            .roots()
            .iter()
            .map(|&root| tree.nodes()[root].positions().len())
            .max();
        let k = self.k.min(largest.unwrap_or(1) - 1);
        let bases =
            Vec::from_iter((0..=order_for(k)).map(|order| Basis::new(tree.dimensions(), order)));

        let found = map_leaves(tree, |leaves| {
            let mut search = Search::new(tree, k);
            let mut fits = Vec::from_iter(bases.iter().map(|_| None));
            let mut found = Vec::with_capacity(leaves.len() * LEAF_SIZE);
            for &leaf in leaves {
                let first = tree.nodes()[leaf].positions().start;
                for (index, near) in search.around(leaf).chunks(LANES).enumerate() {
                    // The anchors of a leaf share a stratum, so they have equally many neighbours.
                    let order = order_for(near[0].positions().len());
                    let fit = fits[order].get_or_insert_with(|| Fit::new(&bases[order]));
                    fit_anchors(tree, &kernel, first + index * LANES, near, fit, &mut found);
                }
            }
            found
        });
        let mut local = vec![Local::default(); found.len()];
        for (&row, found) in tree.rows().iter().zip(found) {
            local[row as usize] = found;
        }
        local
    }
}

simd! {
    /// Fits the anchors at the tree positions from `first` on, one for each neighbourhood, of which
    /// there are at most eight. `kernel` is in tree order.
    fn fit_anchors(
        tree: &Tree,
        kernel: &Kernel,
        first: usize,
        neighborhoods: &[Shortlist],
        fit: &mut Fit<'_>,
        found: &mut Vec<Local>,
    ) {
        let neighbors = neighborhoods[0].positions().len();
        if neighbors == 0 {
            return found.push(Local::default());
        }
        // Spare lanes repeat the last anchor.
        let lane_of = |lane: usize| lane.min(neighborhoods.len() - 1);
        let anchors: [u32; LANES] = std::array::from_fn(|lane| (first + lane_of(lane)) as u32);
        let near: [&Shortlist; LANES] = std::array::from_fn(|lane| &neighborhoods[lane_of(lane)]);
        let centres = Vec::from_iter(tree.columns().iter().map(|axis| Lanes::gather(axis, &anchors)));
        // A neighbourhood's own radius is rounded, so it is measured again.
        let (mut farthest, mut squared_radius) = (anchors, Lanes::ZERO);
        let mut radii = [Distance::ZERO; LANES];
        for (lane, near) in near.iter().enumerate() {
            radii[lane] = near.radius();
            farthest[lane] = near.position_at(radii[lane]);
        }
        for (axis, &centre) in tree.columns().iter().zip(&centres) {
            squared_radius += (Lanes::gather(axis, &farthest) - centre).map(|offset| offset * offset);
        }
        let scale = squared_radius.map(|squared| if squared > 1e-300 { squared.sqrt().recip() } else { 0.0 });
        let kernel = kernel.centred_on(&anchors);

        let mut others = [anchors; STEP];
        let mut offsets = vec![[Lanes::ZERO; STEP]; fit.axes()];
        let mut responses = [Lanes::ZERO; STEP];
        fit.clear();
        let mut means = None;
        let (intercepts, means) = loop {
            for start in (0..neighbors).step_by(STEP) {
                if start.is_multiple_of(32 * STEP) {
                    parallel::checkpoint();
                }
                for (lane, near) in near.iter().enumerate() {
                    for (others, &position) in others.iter_mut().zip(&near.positions()[start..]) {
                        others[lane] = position;
                    }
                }
                for ((offsets, axis), &centre) in offsets.iter_mut().zip(tree.columns()).zip(&centres) {
                    for (offset, others) in offsets.iter_mut().zip(&others) {
                        *offset = (Lanes::gather(axis, others) - centre) * scale;
                    }
                }
                for (response, others) in responses.iter_mut().zip(&others) {
                    *response = kernel.similarity(others);
                }
                fit.add(&offsets, &responses, STEP.min(neighbors - start));
            }
            let found = (fit.intercept(), *means.get_or_insert(fit.mean()));
            if !fit.needs_refining() {
                break found;
            }
        };
        for (lane, &radius) in radii[..neighborhoods.len()].iter().enumerate() {
            found.push(Local { intercept: intercepts.0[lane], mean: means.0[lane], radius });
        }
    }
}
