//! Narrows a defect down to lines of its change, by running its tests with parts of the fix, and
//! without parts of the change.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;

use super::location::{Edit, Place, joined, mended_places, source_edits, undone};
use crate::corpus::path::file_name;
use crate::corpus::tree::Tree;

/// At most this many edits of a change, and of a fix, are undone one at a time.
const MAX_UNDONE: usize = 8;
/// At most this many files of a change are then undone whole.
const MAX_UNDONE_FILES: usize = 3;
/// Edits with no more lines than this between them are undone together.
const HUNK_GAP: usize = 3;
/// In a regression with no more edits than this, the defect is taken to lie in all of them.
pub const MAX_JOINT_EDITS: usize = 3;

/// A change with a defect, and a way to run the tests that show it.
pub struct Experiment<'a> {
    pub base: &'a Tree,
    pub candidate: &'a Tree,
    /// The names of the files that the fix edits.
    pub mended_files: BTreeSet<&'a str>,
    /// Whether the test that the search followed passes on an edited copy of the candidate.
    pub passes: &'a dyn Fn(&Tree) -> Result<bool>,
    /// Whether all the tests that show the defect do. One mistake may be made in several places.
    pub all_pass: &'a dyn Fn(&Tree) -> Result<bool>,
}

/// Where in a change its defect lies.
#[derive(Default)]
pub struct Fault {
    /// The best comes first.
    pub places: Vec<Place>,
    /// The candidate with only those edits of the fix that the tests need.
    pub least_fixed: Option<Tree>,
    /// Whether the fix edits any of the places, or lines near them.
    pub is_mended: bool,
    /// The edits of the change whose undoing makes the tests pass.
    pub faulty_edits: Vec<Edit>,
    /// The candidate without those.
    pub undone: Option<Tree>,
}

impl Experiment<'_> {
    /// `fixed` is the candidate with as much of the fix as applies. If that does not make the tests
    /// pass, it still shows where to look.
    pub fn locate(
        &self,
        fixed: Option<&Tree>,
        is_cured: bool,
        is_regression: bool,
    ) -> Result<Fault> {
        let mut fault = Fault::default();
        if let Some(fixed) = fixed {
            fault.least_fixed = is_cured.then(|| self.least_fixed(fixed)).transpose()?;
            let least = fault.least_fixed.as_ref().unwrap_or(fixed);
            fault.places = mended_places(self.base, self.candidate, least);
            fault.is_mended = !fault.places.is_empty();
        }
        if !is_regression {
            return Ok(fault);
        }
        let edits = source_edits(self.base, self.candidate);
        if let Some((hunk, tree)) = self.faulty_hunk(&edits, &fault.places)? {
            fault.faulty_edits = Vec::from_iter(edits.iter().filter(|it| hunk.holds(it)).cloned());
            fault.undone = Some(tree);
        } else if edits.len() <= MAX_JOINT_EDITS && !fault.is_mended {
            fault.faulty_edits.clone_from(&edits);
        }
        if !fault.is_mended || fault.faulty_edits.len() <= MAX_JOINT_EDITS {
            self.add_faulty_edits(&mut fault, &edits);
        }
        Ok(fault)
    }

    /// Adds the faulty edits to the places, unless the fix mends one of them and so is more exact.
    fn add_faulty_edits(&self, fault: &mut Fault, edits: &[Edit]) {
        let is_mended = |edit: &Edit| fault.places.iter().any(|it| it.meets(&Place::of(edit)));
        if fault.faulty_edits.iter().any(is_mended) {
            return;
        }
        // A defect in added code is also gone once that code is no longer called.
        let mut mended = edits.iter().filter(|edit| is_mended(edit));
        let is_in_added_code = mended.any(|edit| edit.removed(self.base).is_empty());
        let places = fault.faulty_edits.iter().map(Place::of);
        let mut places = Vec::from_iter(places.map(|place| place.trimmed(self.candidate)));
        places.sort_by_key(|place| Reverse(place.lines.len()));
        let at = if is_in_added_code {
            fault.places.len()
        } else {
            0
        };
        fault.places.splice(at..at, places);
    }

    /// Takes out of a fix each edit that the tests pass without, such as a tidying on the side.
    fn least_fixed(&self, fixed: &Tree) -> Result<Tree> {
        let edits = joined(&source_edits(self.candidate, fixed), 1);
        let mut least = fixed.clone();
        let mut left = edits.len();
        // From the end, so that the lines of the other edits keep their numbers.
        for edit in edits.iter().rev().take(MAX_UNDONE) {
            if left > 1
                && let Some(tree) = undone(self.candidate, &least, edit)
                && (self.all_pass)(&tree)?
            {
                least = tree;
                left -= 1;
            }
        }
        Ok(least)
    }

    /// The part of the change whose undoing makes the tests pass, and the tree without it.
    fn faulty_hunk(&self, edits: &[Edit], mended: &[Place]) -> Result<Option<(Edit, Tree)>> {
        let is_in_mended_file = |edit: &Edit| self.mended_files.contains(file_name(&edit.path));
        let mut likeliest = joined(edits, HUNK_GAP);
        likeliest.sort_by_key(|edit| {
            let is_mended = mended.iter().any(|place| place.meets(&Place::of(edit)));
            Reverse((is_mended, is_in_mended_file(edit)))
        });
        likeliest.truncate(MAX_UNDONE);
        // Edits of one file may depend on one another.
        let mut files = joined(edits, usize::MAX);
        files.retain(|whole| !likeliest.iter().any(|it| it.holds(whole)));
        files.sort_by_key(|whole| !is_in_mended_file(whole));
        likeliest.extend(files.into_iter().take(MAX_UNDONE_FILES));
        for edit in likeliest {
            if let Some(tree) = undone(self.base, self.candidate, &edit)
                && (self.passes)(&tree)?
            {
                return Ok(Some((edit, tree)));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file of two functions that lie far apart, each with the given body.
    fn state([first, second]: [&str; 2]) -> Tree {
        let gap = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n";
        let text = format!("def f():\n    {first}\n{gap}def g():\n    {second}\n");
        Tree::of(&[("a.py", &*text)])
    }

    /// The first line of each place, where the tests fail on `bad()` unless there is a `guard`.
    fn locate(states: [[&str; 2]; 3]) -> Vec<u32> {
        let [base, candidate, fixed] = states.map(state);
        let passes = |tree: &Tree| {
            let text = tree.get("a.py").unwrap().text().unwrap();
            Ok(!text.contains("bad()") || text.contains("guard"))
        };
        let experiment = Experiment {
            base: &base,
            candidate: &candidate,
            mended_files: BTreeSet::from(["a.py"]),
            passes: &passes,
            all_pass: &passes,
        };
        let places = experiment.locate(Some(&fixed), true, true).unwrap().places;
        Vec::from_iter(places.iter().map(|place| place.span(&candidate)[0]))
    }

    #[test]
    fn an_edit_of_the_fix_that_the_tests_do_not_need_is_no_place() {
        let states = [["x()", "y()"], ["xx()", "bad()"], ["tidy()", "good()"]];
        assert_eq!(locate(states), [9]);
    }

    #[test]
    fn the_faulty_edit_comes_before_the_place_where_the_fix_works_around_it() {
        let states = [["x()", "y()"], ["xx()", "bad()"], ["guard(xx)", "bad()"]];
        assert_eq!(locate(states), [9, 2]);
    }
}
