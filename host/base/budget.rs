//! Keeps spending under a ceiling: reserve the most that a piece of work may cost, do the work,
//! and then settle for what it did cost.
//!
//! A run's attempts, a judge's calls and the proxy's requests are all admitted this way.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::money::Usd;

/// A ceiling on all spending, and optionally one for each group `G` of the work.
pub struct Budget<G = ()> {
    state: Mutex<State<G>>,
    /// Signalled when a reservation is settled, and when the budget is closed.
    changed: Condvar,
}

struct State<G> {
    total: Account,
    groups: BTreeMap<G, Account>,
    open_reservations: usize,
    is_closed: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Account {
    /// With no ceiling, everything fits.
    pub ceiling: Option<Usd>,
    /// What was charged, plus what is reserved for work under way.
    pub committed: Usd,
}

/// Why a reservation was not made.
#[derive(Debug, Clone, PartialEq)]
pub enum Refusal<G = ()> {
    Closed,
    NoRoom {
        /// The group whose ceiling it would pass, or `None` for the ceiling on the total.
        group: Option<G>,
        ceiling: Usd,
        left: Usd,
    },
}

/// Money that is set aside for one piece of work. If it is dropped unsettled, all of it is charged.
#[must_use]
pub struct Reservation<'a, G: Ord = ()> {
    budget: &'a Budget<G>,
    group: G,
    amount: Usd,
    charged: Usd,
}

impl Account {
    /// The ceiling and what is left under it, if `amount` does not fit.
    fn shortfall(&self, amount: Usd) -> Option<(Usd, Usd)> {
        let ceiling = self.ceiling?;
        let left = ceiling.saturating_sub(self.committed);
        (self.committed + amount > ceiling).then_some((ceiling, left))
    }
}

impl<G: Ord> State<G> {
    fn accounts(&mut self, group: &G) -> impl Iterator<Item = &mut Account> {
        std::iter::once(&mut self.total).chain(self.groups.get_mut(group))
    }

    fn refusal(&self, group: &G, amount: Usd) -> Option<Refusal<G>>
    where
        G: Clone,
    {
        if self.is_closed {
            return Some(Refusal::Closed);
        }
        let accounts = [
            (None, Some(&self.total)),
            (Some(group), self.groups.get(group)),
        ];
        accounts.into_iter().find_map(|(group, account)| {
            let (ceiling, left) = account?.shortfall(amount)?;
            Some(Refusal::NoRoom {
                group: group.cloned(),
                ceiling,
                left,
            })
        })
    }
}

impl Budget {
    pub fn new(total: Account) -> Self {
        Self::with_groups(total, BTreeMap::new())
    }

    /// [`Budget::reserve_for`], for a budget that has no groups.
    pub fn reserve(&self, amount: Usd) -> Result<Reservation<'_>, Refusal> {
        self.reserve_for((), amount)
    }
}

impl<G: Ord> Budget<G> {
    /// A group that is not listed has no ceiling of its own.
    pub fn with_groups(total: Account, groups: BTreeMap<G, Account>) -> Self {
        let state = State {
            total,
            groups,
            open_reservations: 0,
            is_closed: false,
        };
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State<G>> {
        self.state.lock().unwrap()
    }

    /// What was charged in total, plus what is reserved.
    pub fn committed(&self) -> Usd {
        self.state().total.committed
    }

    /// Sets `amount` aside if it fits under both the total's ceiling and the group's.
    ///
    /// If it does not fit, this waits for the work under way, which may cost less than was
    /// reserved for it. So a thread must settle its own reservation before it asks for another.
    pub fn reserve_for(&self, group: G, amount: Usd) -> Result<Reservation<'_, G>, Refusal<G>>
    where
        G: Clone,
    {
        let mut state = self.state();
        while let Some(refusal) = state.refusal(&group, amount) {
            if state.is_closed || state.open_reservations == 0 {
                return Err(refusal);
            }
            state = self.changed.wait(state).unwrap();
        }
        for account in state.accounts(&group) {
            account.committed += amount;
        }
        state.open_reservations += 1;
        Ok(Reservation {
            budget: self,
            group,
            amount,
            charged: amount,
        })
    }

    /// Refuses every further reservation, including those that are waiting.
    pub fn close(&self) {
        self.state().is_closed = true;
        self.changed.notify_all();
    }

    /// Waits at most `timeout` for all reservations to be settled, and returns whether they were.
    pub fn wait_until_settled(&self, timeout: Duration) -> bool {
        let is_busy = |state: &mut State<G>| state.open_reservations > 0;
        let (state, _) = self
            .changed
            .wait_timeout_while(self.state(), timeout, is_busy)
            .unwrap();
        state.open_reservations == 0
    }
}

impl<G: Ord> Reservation<'_, G> {
    pub fn amount(&self) -> Usd {
        self.amount
    }

    /// Replaces the reservation with what the work really cost, which may be more.
    pub fn settle(mut self, charged: Usd) {
        self.charged = charged;
    }
}

impl<G: Ord> Drop for Reservation<'_, G> {
    fn drop(&mut self) {
        let mut state = self.budget.state();
        for account in state.accounts(&self.group) {
            account.committed = account.committed.saturating_sub(self.amount) + self.charged;
        }
        state.open_reservations -= 1;
        self.budget.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::base::testing::seeded;

    fn cents(count: u32) -> Usd {
        (f64::from(count) / 100.0).try_into().unwrap()
    }

    fn under(ceiling: u32) -> Account {
        Account {
            ceiling: Some(cents(ceiling)),
            committed: Usd::ZERO,
        }
    }

    #[test]
    fn a_refusal_names_the_ceiling_that_is_in_the_way() {
        let budget = Budget::with_groups(under(100), [("small", under(30))].into());
        budget
            .reserve_for("small", cents(30))
            .unwrap()
            .settle(cents(10));
        let no_room = |group, ceiling, left| {
            Some(Refusal::NoRoom {
                group,
                ceiling: cents(ceiling),
                left: cents(left),
            })
        };
        assert_eq!(
            budget.reserve_for("small", cents(21)).err(),
            no_room(Some("small"), 30, 20)
        );
        assert_eq!(
            budget.reserve_for("other", cents(91)).err(),
            no_room(None, 100, 90)
        );
        assert!(budget.reserve_for("other", cents(90)).is_ok());
    }

    #[test]
    fn a_reservation_that_is_never_settled_is_charged_in_full() {
        let budget = Budget::new(under(100));
        let reservation = budget.reserve(cents(40)).unwrap();
        assert!(!budget.wait_until_settled(Duration::ZERO));
        drop(reservation);
        assert!(budget.wait_until_settled(Duration::ZERO));
        assert_eq!(budget.committed(), cents(40));
    }

    #[test]
    fn waiting_work_gets_what_earlier_work_gives_back_unless_the_budget_closes() {
        let budget = Budget::new(under(100));
        std::thread::scope(|scope| {
            let first = budget.reserve(cents(80)).unwrap();
            let second = scope.spawn(|| budget.reserve(cents(80)));
            first.settle(cents(20));
            let _held = second.join().unwrap().unwrap();
            let third = scope.spawn(|| budget.reserve(cents(1)).err());
            budget.close();
            assert_eq!(third.join().unwrap(), Some(Refusal::Closed));
        });
    }

    proptest! {
        #![proptest_config(seeded(200))]

        /// Each piece of work is its group, its reservation and the percentage of that which it costs.
        #[test]
        fn concurrent_work_never_passes_a_ceiling_and_is_refused_only_for_lack_of_room(
            total in 0..400u32,
            limited in 0..200u32,
            work in prop::collection::vec((0..2u8, 1..60u32, 0..=100u32), 0..40),
        ) {
            let budget = Budget::with_groups(under(total), [(0, under(limited))].into());
            let log = Mutex::new(Vec::new());
            std::thread::scope(|scope| {
                for share in work.chunks(10) {
                    scope.spawn(|| {
                        for &(group, reserved, percent) in share.iter() {
                            let cost = reserved * percent / 100;
                            let reservation = budget.reserve_for(group, cents(reserved));
                            assert!(budget.committed() <= cents(total));
                            let charged = reservation.ok().map(|held| held.settle(cents(cost))).map(|()| cost);
                            log.lock().unwrap().push((group, reserved, charged));
                        }
                    });
                }
            });
            let log = log.into_inner().unwrap();
            let spent: u32 = log.iter().filter_map(|(.., charged)| *charged).sum();
            let spent_in_group: u32 = log.iter().filter(|(group, ..)| *group == 0).filter_map(|(.., charged)| *charged).sum();
            prop_assert_eq!(budget.committed(), cents(spent));
            prop_assert!(spent <= total && spent_in_group <= limited);
            for (group, reserved, _) in log.iter().filter(|(.., charged)| charged.is_none()) {
                prop_assert!(spent + reserved > total || (*group == 0 && spent_in_group + reserved > limited));
            }
        }
    }
}
