//! Exact nearest neighbours, in any dimension and with any number of ties.

mod distance;
mod scan;
mod search;
mod tree;

pub use distance::Distance;
pub use scan::{BLOCK, BLOCKS, Batch, LEAF_SIZE, Scan, map_leaves};
pub use search::{Neighborhood, Search};
pub use tree::{Node, Tree};
