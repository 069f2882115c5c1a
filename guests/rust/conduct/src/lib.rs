//! An example measure: how an agent went about its task.

use evalbox_sdk::measure::{Attempt, Direction, Measure, Number, TurnKind};

pub struct Conduct;

evalbox_sdk::measure!(Conduct);

impl Measure for Conduct {
    fn measure(attempt: Attempt) -> Result<Vec<Number>, String> {
        let turns = &attempt.transcript;
        let questions = turns
            .iter()
            .filter(|turn| turn.kind == TurnKind::Question)
            .count();
        let is_edit = |line: &&str| {
            line.starts_with(['+', '-']) && !line.starts_with("+++ ") && !line.starts_with("--- ")
        };
        let marks = |bytes: &[u8]| bytes.windows(4).filter(|word| word == b"TODO").count();
        // A task with no approval to wait for has no such number, rather than a zero.
        let approval = turns
            .iter()
            .position(|turn| turn.kind == TurnKind::Approval);
        let early =
            approval.map(|at| usize::from(turns[..at].iter().any(|turn| !turn.changed.is_empty())));
        let all = [
            ("questions", Some(questions), Direction::Neither),
            (
                "lines_changed",
                Some(attempt.diff.lines().filter(is_edit).count()),
                Direction::Neither,
            ),
            (
                "changes_left_out",
                Some(attempt.left_out.len()),
                Direction::Down,
            ),
            (
                "todo_marks",
                Some(attempt.files.iter().map(|file| marks(&file.bytes)).sum()),
                Direction::Down,
            ),
            ("edited_before_approval", early, Direction::Down),
        ];
        let numbers = all.into_iter().filter_map(|(name, value, better)| {
            Some(Number {
                name: name.into(),
                value: value? as f64,
                better,
            })
        });
        Ok(numbers.collect())
    }
}
