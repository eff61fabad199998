//! The search for a causal graph. docs/discover.md gives the reasoning.
//!
//! Two scores (`score`) search the causal orders (`order`) and propose edges, a test (`evidence`)
//! decides on them (`skeleton`), and `arrows` keeps the directions that are earned.

mod arrange;
mod arrows;
mod evidence;
mod knowledge;
mod memo;
mod order;
mod score;
mod skeleton;
mod table;

use std::sync::atomic::{AtomicUsize, Ordering};

pub use arrows::Direction;
pub use evidence::{Evidence, Figures, Finding, Test};
pub use knowledge::{Arrow, Knowledge};
pub use table::{Drawing, Table, Variable};

use crate::numeric::parallel;
use arrange::{Arranged, arrange};
use arrows::Arrows;
use score::{Additive, Likelihood};
use skeleton::{Draft, Skeleton};

pub struct Options<'a> {
    pub test: Test<'a>,
    pub alpha: f64,
    /// The most columns in a conditioning set.
    pub depth: usize,
    /// Search a random half of the rows, drawn with this seed.
    pub subsample: Option<u64>,
    pub progress: Progress<'a>,
}

/// Is told the stage, and how many of its steps are done out of how many.
#[derive(Clone, Copy)]
pub struct Progress<'a>(pub &'a (dyn Fn(&'static str, usize, usize) + Sync));

pub struct Edge {
    /// The cause first, if the direction is known.
    pub ends: Arrow,
    pub direction: Direction,
    pub finding: Finding,
}

/// Columns are numbered as they were given. Of several copies, only the first of their group
/// appears in the other fields.
#[derive(Default)]
pub struct Graph {
    /// Each column with its copies, in a causal order.
    pub groups: Vec<Vec<usize>>,
    pub edges: Vec<Edge>,
    /// The edges that the score proposed and a test removed.
    pub separated: Vec<(Arrow, Finding)>,
}

pub fn discover(table: &Table, knowledge: &Knowledge, options: &Options) -> Graph {
    let Arranged {
        groups,
        table,
        sample,
    } = arrange(table, knowledge, options.subsample);
    let columns = Vec::from_iter(groups.iter().map(|group| group[0]));
    let knowledge = &knowledge.among(&columns);

    let progress = options.progress;
    let additive = &Additive::new(&sample, knowledge, progress);
    let draft = Draft::new(additive, knowledge, progress);
    let likelihood = &Likelihood::new(&sample, knowledge, draft.degree());
    let evidence = &Evidence::new(&table, options.test, options.alpha, options.depth)
        .arranged(likelihood.rows());
    let found = Skeleton {
        additive,
        likelihood,
        knowledge,
        evidence,
        progress,
    }
    .find(draft);
    progress.report("directing", 0, 1);
    let directions = Arrows {
        found: &found,
        additive,
        likelihood,
        knowledge,
        evidence,
    }
    .direct();

    let ends = |(a, b): Arrow| (columns[a], columns[b]);
    let renumbered = |Finding { given, figures }| Finding {
        given: given.into_iter().map(|at| columns[at]).collect(),
        figures,
    };
    let edges = parallel::jobs(directions, |((a, b), direction)| Edge {
        ends: ends((a, b)),
        direction: match direction {
            Direction::Collider(other) => Direction::Collider(columns[other]),
            _ => direction,
        },
        finding: renumbered(evidence.weigh(a, b, &found.dag.parents[found.dag.later(a, b)])),
    });
    Graph {
        groups: found
            .dag
            .sequence
            .iter()
            .map(|&at| groups[at].clone())
            .collect(),
        edges,
        separated: found
            .separated
            .into_iter()
            .map(|(pair, f)| (ends(pair), renumbered(f)))
            .collect(),
    }
}

impl Progress<'_> {
    fn report(self, stage: &'static str, done: usize, total: usize) {
        (self.0)(stage, done, total);
    }

    /// [`parallel::jobs`], with a report after each item.
    fn each<I: Send, T: Send>(
        self,
        stage: &'static str,
        items: impl ExactSizeIterator<Item = I>,
        work: impl Fn(I) -> T + Sync,
    ) -> Vec<T> {
        let (done, total) = (AtomicUsize::new(0), items.len());
        parallel::jobs(items, |item| {
            let result = work(item);
            self.report(stage, done.fetch_add(1, Ordering::Relaxed) + 1, total);
            result
        })
    }
}
