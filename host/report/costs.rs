//! What all the tries of a run used, failed and repeated ones too.

use std::collections::BTreeSet;

use crate::base::money::{Tokens, Usd, add_known};
use crate::ledger::Record;

const MAX_HOSTS: usize = 100;

#[derive(Default)]
pub struct Costs {
    pub(super) known: Option<Usd>,
    pub(super) tries_of_known_cost: u64,
    pub(super) tokens: Tokens,
    pub(super) refused_hosts: BTreeSet<String>,
}

impl Costs {
    pub fn add(&mut self, record: &Record) {
        let Record::Ended(ended) = record else { return };
        self.known = add_known(self.known, ended.spend.cost_usd, |a, b| a + b);
        self.tries_of_known_cost += u64::from(ended.spend.cost_usd.is_some());
        self.tokens = self.tokens.plus(ended.spend.tokens);
        let room = MAX_HOSTS.saturating_sub(self.refused_hosts.len());
        self.refused_hosts
            .extend(ended.refused_hosts.iter().take(room).cloned());
    }
}
