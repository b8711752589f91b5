//! Sets of terminals that flow along a graph, as FIRST, FOLLOW and look-ahead sets do.

/// Equally long bit sets in one allocation.
pub struct Sets {
    words: usize,
    bits: Vec<u64>,
}

impl Sets {
    pub fn new(count: usize, terminals: usize) -> Self {
        let words = terminals.div_ceil(64);
        Self { words, bits: vec![0; count * words] }
    }

    pub fn row(&self, set: usize) -> &[u64] {
        &self.bits[set * self.words..][..self.words]
    }

    /// The bits that are set in `row`, ascending.
    pub fn members(row: &[u64]) -> impl Iterator<Item = usize> + '_ {
        row.iter().enumerate().flat_map(|(index, &word)| {
            std::iter::successors(Some(word), |&rest| Some(rest & rest.wrapping_sub(1)))
                .take_while(|&rest| rest != 0)
                .map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }

    #[inline]
    pub fn contains(&self, set: usize, terminal: usize) -> bool {
        self.bits[set * self.words + terminal / 64] >> (terminal % 64) & 1 == 1
    }

    #[inline]
    pub fn insert(&mut self, set: usize, terminal: usize) {
        self.bits[set * self.words + terminal / 64] |= 1 << (terminal % 64);
    }

    pub fn extend(&mut self, set: usize, row: &[u64]) {
        self.bits[set * self.words..].iter_mut().zip(row).for_each(|(word, more)| *word |= more);
    }

    /// Grows each set by all the sets that it reaches along `edges`.
    pub fn close(&mut self, edges: &[Vec<u32>]) {
        components(edges, |members| {
            let head = members[0];
            for &member in members {
                self.absorb(head, member);
                edges[member].iter().for_each(|&next| self.absorb(head, next as usize));
            }
            members.iter().for_each(|&member| self.absorb(member, head));
        });
    }

    fn absorb(&mut self, set: usize, other: usize) {
        for word in 0..self.words {
            self.bits[set * self.words + word] |= self.bits[other * self.words + word];
        }
    }
}

/// Visits each strongly connected component after all that it reaches: Tarjan's algorithm, without recursion.
pub fn components(edges: &[Vec<u32>], mut visit: impl FnMut(&[usize])) {
    const DONE: usize = usize::MAX;
    let mut low = vec![0; edges.len()];
    let (mut open, mut calls) = (Vec::new(), Vec::new());
    for root in 0..edges.len() {
        if low[root] == 0 {
            open.push(root);
            low[root] = open.len();
            calls.push((root, 0, open.len()));
        }
        while let Some(&mut (node, ref mut nth, depth)) = calls.last_mut() {
            match edges[node].get(*nth).map(|&next| next as usize) {
                Some(next) if low[next] == 0 => {
                    open.push(next);
                    low[next] = open.len();
                    calls.push((next, 0, open.len()));
                }
                Some(next) => {
                    *nth += 1;
                    low[node] = low[node].min(low[next]);
                }
                None => {
                    calls.pop();
                    if low[node] == depth {
                        visit(&open[depth - 1..]);
                        open.drain(depth - 1..).for_each(|member| low[member] = DONE);
                    }
                }
            }
        }
    }
}
