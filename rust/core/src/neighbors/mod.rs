//! Exact nearest neighbours, in any dimension and with any number of ties.

mod distance;
mod nearest;
mod scan;
mod search;
mod tree;

pub use distance::Distance;
pub use nearest::Graph;
pub use scan::{BLOCK, BLOCKS, Batch, LEAF_SIZE, Scan, map_leaves};
pub use search::{Neighborhood, Search};
pub use tree::{Node, Tree};
