//! Finds the commit at which a defect first shows, on one line of history.
//!
//! Commits are known here only by their position. The fix's parent is 0, and each later position is
//! the first parent of the one before it.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::Result;

/// How many of blame's suggestions are tried before the plain search.
const MAX_SUSPECTS: usize = 3;
/// How many broken commits one search steps over.
const MAX_BROKEN: usize = 8;
/// Where the checks fail in another way, another bug may hide the defect for a while. So commits
/// this much older are tried before the defect is taken to be new.
const LOOK_BEYOND: [usize; 2] = [2, 12];

/// What the fix's checks show at one commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// They fail because of the defect.
    Defective,
    Passes,
    /// The commit works, but they fail in another way, as they do before a feature exists.
    Absent,
    /// The commit does not build, or its own tests do not run.
    Broken,
}

/// A line of history, and where on it to look first. Hints change only the number of probes.
#[derive(Debug, Default)]
pub struct Line {
    pub length: usize,
    /// The commits that blame names, in the order in which to try them.
    pub suspects: Vec<usize>,
    /// The commits that edit the files which the fix edits, in ascending order.
    pub likely: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Found {
    /// The commit at this position is defective, and its parent is in the state `before`.
    Change { position: usize, before: State },
    /// The oldest commit is defective.
    NeverPassed,
    /// Broken commits hide where the defect came in. `oldest` is the oldest that showed it.
    Hidden { oldest: usize },
}

/// Searches a line whose commit 0 is defective. No commit is probed twice.
pub fn search(line: &Line, probe: impl FnMut(usize) -> Result<State>) -> Result<Found> {
    let mut search = Search::new(line, probe);
    search.try_suspects()?;
    loop {
        let found = search.narrow()?;
        match found {
            Found::Change {
                position,
                before: State::Absent,
            } if search.shows_again_beyond(position)? => {}
            _ => return Ok(found),
        }
    }
}

/// Tries blame's suggestions alone, and returns the one before which the checks pass.
pub fn regression_among_suspects(
    line: &Line,
    probe: impl FnMut(usize) -> Result<State>,
) -> Result<Option<Found>> {
    let mut search = Search::new(line, probe);
    search.try_suspects()?;
    let position = search.oldest_defective();
    let before = State::Passes;
    let is_regression = search.states.get(&(position + 1)) == Some(&before);
    Ok(is_regression.then_some(Found::Change { position, before }))
}

struct Search<'a, P> {
    line: &'a Line,
    probe: P,
    states: BTreeMap<usize, State>,
    /// How far the next step into older history goes.
    stride: usize,
}

impl<'a, P: FnMut(usize) -> Result<State>> Search<'a, P> {
    fn new(line: &'a Line, probe: P) -> Self {
        Self {
            line,
            probe,
            states: BTreeMap::from([(0, State::Defective)]),
            stride: 1,
        }
    }

    fn state(&mut self, position: usize) -> Result<State> {
        if let Some(state) = self.states.get(&position) {
            return Ok(*state);
        }
        let state = (self.probe)(position)?;
        self.states.insert(position, state);
        Ok(state)
    }

    fn positions(&self, wanted: State) -> impl Iterator<Item = usize> {
        let states = self.states.iter();
        states.filter_map(move |(position, state)| (*state == wanted).then_some(*position))
    }

    /// The oldest defective commit since the checks last passed.
    fn oldest_defective(&self) -> usize {
        let passed = self.positions(State::Passes).next().unwrap_or(usize::MAX);
        let since = self.positions(State::Defective).filter(|at| *at < passed);
        since.last().unwrap_or(0)
    }

    /// The newest commit older than `defective` that is known to lack the defect.
    fn newest_without(&self, defective: usize) -> Option<(usize, State)> {
        let mut older = self.states.range(defective + 1..);
        let (position, state) = older.find(|(_, state)| **state != State::Broken)?;
        Some((*position, *state))
    }

    fn try_suspects(&mut self) -> Result<()> {
        for &suspect in self.line.suspects.iter().take(MAX_SUSPECTS) {
            let low = self.oldest_defective();
            let high = self.newest_without(low);
            let high = high.map_or(self.line.length - 1, |(position, _)| position);
            if (low..high).contains(&suspect)
                && matches!(self.state(suspect + 1)?, State::Passes | State::Absent)
            {
                self.state(suspect)?;
            }
        }
        Ok(())
    }

    /// Doubles its steps until the defect is gone, and then bisects.
    fn narrow(&mut self) -> Result<Found> {
        loop {
            let low = self.oldest_defective();
            let next = match self.newest_without(low) {
                Some((high, before)) if high == low + 1 => {
                    let position = low;
                    return Ok(Found::Change { position, before });
                }
                Some((high, _)) => self.between(low, high),
                None if low + 1 == self.line.length => return Ok(Found::NeverPassed),
                None => self.further(low),
            };
            match next {
                Some(next) if self.positions(State::Broken).count() < MAX_BROKEN => {
                    self.state(next)?;
                }
                _ => return Ok(Found::Hidden { oldest: low }),
            }
        }
    }

    /// The next commit to try while none is known to lack the defect.
    fn further(&mut self, low: usize) -> Option<usize> {
        let last = self.line.length - 1;
        let reached = self.states.keys().next_back().map_or(low, |at| *at);
        if reached == last {
            return self.between(low, last);
        }
        let likely = &self.line.likely;
        let ahead = &likely[likely.partition_point(|at| *at <= reached)..];
        let next = ahead.get(self.stride - 1).or(ahead.last()).copied();
        let next = next.unwrap_or(reached + self.stride);
        self.stride *= 2;
        Some(next.min(last))
    }

    /// The next commit to try between two, or `None` if all that could tell more are broken.
    fn between(&self, low: usize, high: usize) -> Option<usize> {
        // An answer needs two neighbours that work, so only the stretches at the ends matter.
        // Each is bounded by a broken commit, if there is one.
        let mut broken = self.states.range(low + 1..high).map(|(at, _)| *at);
        let first_broken = broken.next();
        let last_broken = broken.next_back().or(first_broken);
        let newer = (low, first_broken.unwrap_or(high));
        let older = (last_broken.unwrap_or(low), high);
        let (start, end) = if newer.1 - newer.0 >= older.1 - older.0 {
            newer
        } else {
            older
        };
        if end - start < 2 {
            return None;
        }
        let likely = &self.line.likely;
        let inside = &likely[likely.partition_point(|at| *at <= start)..];
        let inside = &inside[..inside.partition_point(|at| *at < end)];
        Some(match inside.get(inside.len() / 2) {
            Some(middle) => *middle,
            None if start == low && likely.binary_search(&low).is_ok() => low + 1,
            None => start.midpoint(end),
        })
    }

    fn shows_again_beyond(&mut self, change: usize) -> Result<bool> {
        for distance in LOOK_BEYOND {
            let position = (change + 1 + distance).min(self.line.length - 1);
            match self.state(position)? {
                State::Passes => break,
                State::Defective => return Ok(self.oldest_defective() > change),
                State::Absent | State::Broken => {}
            }
        }
        Ok(false)
    }
}
