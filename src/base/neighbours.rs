//! Nearest neighbours in a few dimensions, by a k-d tree.

pub const DIMENSIONS: usize = 4;
/// A subtree of at most so many points is scanned.
const LEAF: usize = 12;

/// Unused dimensions are zero.
pub type Point = [f32; DIMENSIONS];

#[derive(Clone, Copy)]
pub struct Neighbour {
    pub squared_distance: f32,
    pub label: u32,
}

struct Node {
    point: Point,
    label: u32,
    axis: u8,
}

/// The middle node of each subtree splits it, so the tree needs no pointers.
pub struct KdTree(Vec<Node>);

impl KdTree {
    pub fn new(labelled: impl Iterator<Item = (usize, Point)>) -> Self {
        let mut nodes = Vec::from_iter(labelled.map(|(label, point)| Node {
            point,
            label: label as u32,
            axis: 0,
        }));
        split(&mut nodes);
        Self(nodes)
    }

    /// The nearest comes first. The tree must hold at least `K` points.
    pub fn nearest<const K: usize>(&self, to: &Point) -> [Neighbour; K] {
        let mut found = [Neighbour {
            squared_distance: f32::INFINITY,
            label: 0,
        }; K];
        search(&self.0, to, &mut found);
        found
    }
}

fn split(nodes: &mut [Node]) {
    if nodes.len() <= LEAF {
        return;
    }
    let (mut low, mut high) = (nodes[0].point, nodes[0].point);
    for Node { point, .. } in nodes.iter() {
        low = std::array::from_fn(|axis| low[axis].min(point[axis]));
        high = std::array::from_fn(|axis| high[axis].max(point[axis]));
    }
    let width = |axis: usize| high[axis] - low[axis];
    let widest = (0..DIMENSIONS).max_by(|&a, &b| width(a).total_cmp(&width(b)));
    let axis = widest.unwrap_or(0);
    let (below, middle, above) = nodes.select_nth_unstable_by(nodes.len() / 2, |a, b| {
        a.point[axis].total_cmp(&b.point[axis])
    });
    middle.axis = axis as u8;
    split(below);
    split(above);
}

fn search<const K: usize>(nodes: &[Node], to: &Point, found: &mut [Neighbour; K]) {
    if nodes.len() <= LEAF {
        return nodes.iter().for_each(|node| offer(node, to, found));
    }
    let half = nodes.len() / 2;
    let (below, middle, above) = (&nodes[..half], &nodes[half], &nodes[half + 1..]);
    let axis = usize::from(middle.axis);
    let gap = to[axis] - middle.point[axis];
    let [near, far] = if gap < 0.0 {
        [below, above]
    } else {
        [above, below]
    };
    search(near, to, found);
    if gap * gap < found[K - 1].squared_distance {
        offer(middle, to, found);
        search(far, to, found);
    }
}

fn squared_distance(one: &Point, other: &Point) -> f32 {
    one.iter().zip(other).map(|(a, b)| (a - b) * (a - b)).sum()
}

fn offer<const K: usize>(node: &Node, to: &Point, found: &mut [Neighbour; K]) {
    let squared_distance = squared_distance(&node.point, to);
    if squared_distance >= found[K - 1].squared_distance {
        return;
    }
    let mut rank = K - 1;
    while rank > 0 && found[rank - 1].squared_distance > squared_distance {
        found[rank] = found[rank - 1];
        rank -= 1;
    }
    found[rank] = Neighbour {
        squared_distance,
        label: node.label,
    };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::random::{normal, stream};

    #[test]
    fn the_tree_finds_what_a_full_scan_does() {
        for seed in 0..16 {
            let mut random = stream(seed, &[]);
            // Coarse grids have many ties.
            let (width, grid) = (1 + seed as usize % 4, [1.0, 1e3][seed as usize / 8]);
            let mut draw =
                |axis: usize| f32::from(axis < width) * (grid * normal(&mut random)).round() as f32;
            let points = Vec::from_iter((0..600).map(|_| std::array::from_fn(&mut draw)));
            let tree = KdTree::new(points[..500].iter().copied().enumerate());
            for to in &points[500..] {
                let mut all = Vec::from_iter(
                    points[..500]
                        .iter()
                        .map(|point| squared_distance(point, to)),
                );
                all.sort_by(f32::total_cmp);
                let found = tree
                    .nearest::<5>(to)
                    .map(|neighbour| squared_distance(&points[neighbour.label as usize], to));
                assert_eq!(found, all[..5]);
            }
        }
    }
}
