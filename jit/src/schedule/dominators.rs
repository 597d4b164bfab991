//! The dominator tree, for any graph whose blocks are numbered in reverse postorder.
//!
//! The tree can be as deep as the function is long, so nothing walks it a step at a time.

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
    /// Forward edges alone give the tree, unless some loop has a second entry. The back edge of such a loop does not
    /// pass its header's supposed dominator; what the two do share is then added as a predecessor, and the tree redone.
    pub fn new(blocks: usize, predecessors: &Groups<BlockId, BlockId>) -> Dominators {
        let mut bypasses: IdVec<BlockId, Option<BlockId>> = IdVec::filled(None, blocks);
        loop {
            let mut dominators = Dominators::default();
            for block in bypasses.ids() {
                let forward = predecessors[block].iter().copied().filter(|&from| from < block).chain(bypasses[block]);
                dominators.add_child(forward.reduce(|a, b| dominators.common(a, b)));
            }
            dominators.number();
            let mut is_settled = true;
            for block in bypasses.ids() {
                let parent = dominators.parent(block);
                let shared = predecessors[block].iter().filter(|&&from| !dominators.dominates(parent, from));
                if let Some(shared) = shared.map(|&from| dominators.common(parent, from)).min() {
                    (bypasses[block], is_settled) = (Some(shared), false);
                }
            }
            if is_settled {
                return dominators;
            }
        }
    }

    /// Adds the next block, which is the entry if it has no parent.
    fn add_child(&mut self, parent: Option<BlockId>) {
        let node = parent.map_or_else(TreeNode::default, |parent| {
            let (near, middle) = (self.tree[parent], self.tree[self.tree[parent].skip]);
            let hops_are_equal = near.depth - middle.depth == middle.depth - self.tree[middle.skip].depth;
            let skip = if hops_are_equal { middle.skip } else { parent };
            TreeNode { parent, skip, depth: near.depth + 1, ..TreeNode::default() }
        });
        self.tree.push(TreeNode { size: 1, ..node });
    }

    fn number(&mut self) {
        let tree = &mut self.tree;
        for block in tree.ids().rev().filter(|&block| block != Cfg::ENTRY) {
            let TreeNode { parent, size, .. } = tree[block];
            tree[parent].size += size;
        }
        // The preorder number that each block's next child gets.
        let mut next_child: IdVec<BlockId, u32> = IdVec::filled(1, tree.len());
        for block in tree.ids().skip(1) {
            let TreeNode { parent, size, .. } = tree[block];
            tree[block].preorder = next_child[parent];
            next_child[block] = next_child[parent] + 1;
            next_child[parent] += size;
        }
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

    /// The child of `ancestor` that dominates `block`, if any does.
    pub fn child_towards(&self, ancestor: BlockId, block: BlockId) -> Option<BlockId> {
        let depth = self.tree[ancestor].depth + 1;
        (block != ancestor && self.dominates(ancestor, block))
            .then(|| self.nearest(block, |above| self.tree[above].depth <= depth))
    }

    /// The nearest block that dominates both.
    pub fn common(&self, first: BlockId, second: BlockId) -> BlockId {
        let depth = self.tree[first].depth.min(self.tree[second].depth);
        let [mut a, mut b] = [first, second].map(|block| self.nearest(block, |above| self.tree[above].depth <= depth));
        while a != b {
            let (from_a, from_b) = (self.tree[a], self.tree[b]);
            (a, b) =
                if from_a.skip == from_b.skip { (from_a.parent, from_b.parent) } else { (from_a.skip, from_b.skip) };
        }
        a
    }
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
