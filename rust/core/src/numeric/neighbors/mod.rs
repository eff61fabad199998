//! Exact nearest neighbours, in any dimension and with any number of ties.

mod distance;
mod nearest;
mod scan;
mod search;
mod shortlist;
mod tree;

pub use distance::Distance;
pub use nearest::{Candidate, Graph, Groups, search_groups};
pub use scan::{LEAF_SIZE, Scan, Slots, block_of, map_leaves};
pub use search::Search;
pub use shortlist::Shortlist;
pub use tree::{Node, Tree};
