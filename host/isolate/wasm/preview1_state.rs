//! What WASI preview 1 remembers between the calls of one instance.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::vfs::{Node, Vfs};

/// The descriptors before this one are stdin, stdout and stderr.
pub const FIRST_PREOPEN: u32 = 3;

/// What a descriptor refers to.
#[derive(Clone)]
pub struct OpenFile {
    pub node: Arc<Node>,
    pub offset: u64,
    pub writes: bool,
    pub appends: bool,
}

/// The descriptors and the random source of one instance.
pub struct Preview1State {
    pub files: BTreeMap<u32, OpenFile>,
    pub random: ChaCha8Rng,
}

impl Preview1State {
    /// Opens the standard streams, and then the preopened directories. The streams refer to
    /// `/dev/null`, but writes to stdout and stderr go to the journal.
    pub fn new(vfs: &Vfs, preopens: &[(&str, Arc<Node>)], seed: u64) -> Self {
        let null = vfs.top("dev").children().expect("it is a directory")["null"].clone();
        let streams = std::iter::repeat_n(null, FIRST_PREOPEN as usize);
        let nodes = streams.chain(preopens.iter().map(|(_, node)| node.clone()));
        let open = |node: Arc<Node>| OpenFile {
            writes: !node.is_dir(),
            node,
            offset: 0,
            appends: false,
        };
        Self {
            files: (0..).zip(nodes.map(open)).collect(),
            random: ChaCha8Rng::seed_from_u64(seed),
        }
    }
}
