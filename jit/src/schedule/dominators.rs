//! The dominator tree (Cooper, Harvey and Kennedy), for any graph whose blocks are numbered in reverse postorder.
//!
//! The tree can be as deep as the function is long, so no query walks it a step at a time.

use super::{BlockId, Cfg};
use crate::ids::{Groups, IdVec};

#[derive(Clone, Copy, Default)]
struct TreeNode {
    parent: BlockId,
    /// A farther ancestor, spaced so that any ancestor is a logarithmic number of hops away (Myers, 1983).
    skip: BlockId,
    depth: u32,
    preorder: u32,
    /// The number of blocks that it dominates, itself included.
    size: u32,
}

#[derive(Default)]
pub struct Dominators {
    tree: IdVec<BlockId, TreeNode>,
}

impl Dominators {
    pub fn new(blocks: usize, predecessors: &Groups<BlockId, BlockId>) -> Dominators {
        let mut tree: IdVec<BlockId, TreeNode> = IdVec::filled(TreeNode { size: 1, ..TreeNode::default() }, blocks);
        let parents = immediate_dominators(blocks, predecessors);
        for block in tree.ids().rev().filter(|&block| block != Cfg::ENTRY) {
            tree[parents[block]].size += tree[block].size;
        }
        // The preorder number that each block's next child gets.
        let mut next_child: IdVec<BlockId, u32> = IdVec::filled(1, blocks);
        for block in tree.ids().skip(1) {
            let (parent, size) = (parents[block], tree[block].size);
            let (near, middle) = (tree[parent], tree[tree[parent].skip]);
            let skip =
                if near.depth - middle.depth == middle.depth - tree[middle.skip].depth { middle.skip } else { parent };
            tree[block] = TreeNode { parent, skip, depth: near.depth + 1, preorder: next_child[parent], size };
            next_child[block] = next_child[parent] + 1;
            next_child[parent] += size;
        }
        Dominators { tree }
    }

    /// The immediate dominator. The entry is its own.
    pub fn parent(&self, block: BlockId) -> BlockId {
        self.tree[block].parent
    }

    /// Every block comes after its dominators in this order, and before all that it does not dominate but they do.
    pub fn preorder(&self, block: BlockId) -> u32 {
        self.tree[block].preorder
    }

    /// A block dominates itself.
    pub fn dominates(&self, dominator: BlockId, block: BlockId) -> bool {
        self.tree[block].preorder.wrapping_sub(self.tree[dominator].preorder) < self.tree[dominator].size
    }

    /// The nearest dominator of `block` that `accept` takes. It must take the entry, and all above any that it takes.
    pub fn nearest(&self, mut block: BlockId, accept: impl Fn(BlockId) -> bool) -> BlockId {
        while !accept(block) {
            let TreeNode { parent, skip, .. } = self.tree[block];
            block = if accept(skip) { parent } else { skip };
        }
        block
    }

    /// The nearest block that dominates both.
    pub fn common(&self, first: BlockId, second: BlockId) -> BlockId {
        self.nearest(first, |candidate| self.dominates(candidate, second))
    }
}

fn immediate_dominators(blocks: usize, predecessors: &Groups<BlockId, BlockId>) -> IdVec<BlockId, BlockId> {
    let mut parents: IdVec<BlockId, BlockId> = IdVec::filled(Cfg::ENTRY, blocks);
    let mut sources = Vec::new();
    for round in 0.. {
        let mut changed = false;
        for block in parents.ids().skip(1) {
            sources.extend(predecessors[block].iter().filter(|&&predecessor| round > 0 || predecessor < block));
            // Latest first, the common dominator climbs each stretch of the tree once however many edges merge.
            sources.sort_unstable_by(|a: &BlockId, b| b.cmp(a));
            let common = sources.drain(..).reduce(|mut a, mut b| {
                while a != b {
                    if a > b { a = parents[a] } else { b = parents[b] }
                }
                a
            });
            let common = common.expect("every block is reached by a forward edge");
            changed |= std::mem::replace(&mut parents[block], common) != common;
        }
        if !changed && round > 0 {
            break;
        }
    }
    parents
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The blocks that can be reached without passing `avoided`.
    fn reached_avoiding(edges: &[(BlockId, BlockId)], avoided: BlockId) -> Vec<BlockId> {
        let mut reached: Vec<BlockId> = [Cfg::ENTRY].into_iter().filter(|&entry| entry != avoided).collect();
        while let Some(&(to, _)) =
            edges.iter().find(|(to, from)| reached.contains(from) && !reached.contains(to) && *to != avoided)
        {
            reached.push(to);
        }
        reached
    }

    #[test]
    fn random_graphs_irreducible_ones_included_match_the_definition() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..300 {
            let count = random.u32(2..24);
            let mut edges: Vec<_> =
                (1..count).map(|to| (BlockId(to), BlockId(to - 1 - random.u32(..to.min(3))))).collect();
            edges.extend((0..random.u32(..8)).map(|_| (BlockId(random.u32(1..count)), BlockId(random.u32(..count)))));
            let dominators = Dominators::new(count as usize, &Groups::new(count as usize, &edges));
            for dominator in (0..count).map(BlockId) {
                let reached = reached_avoiding(&edges, dominator);
                for block in (0..count).map(BlockId) {
                    assert_eq!(dominators.dominates(dominator, block), !reached.contains(&block), "{edges:?}");
                    let common = (0..count)
                        .map(BlockId)
                        .rfind(|&c| dominators.dominates(c, block) && dominators.dominates(c, dominator));
                    assert_eq!(Some(dominators.common(block, dominator)), common);
                }
            }
        }
    }
}
