//! Checks a lift's controller by exploring every state that its table of transitions can reach.

use std::collections::{BTreeMap, VecDeque};

use evalbox_sdk::oracle::{read_text, unloadable};

/// The controller's state, and what its actions have done to the lift.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Lift {
    state: String,
    door_open: bool,
    motor_on: bool,
}

/// Each reachable lift, with the shortest run of events that leads to it.
fn reachable() -> BTreeMap<Lift, Vec<String>> {
    let table = read_text("controller.fsm");
    let rows = table
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default());
    let rows: Vec<Vec<&str>> = rows.map(|row| row.split_whitespace().collect()).collect();
    let start = Lift {
        state: "idle".into(),
        door_open: false,
        motor_on: false,
    };
    let (mut seen, mut pending) = (BTreeMap::new(), VecDeque::from([(start, Vec::new())]));
    while let Some((lift, events)) = pending.pop_front() {
        if seen.contains_key(&lift) {
            continue;
        }
        for row in rows.iter().filter(|row| !row.is_empty()) {
            let [from, event, "->", to, actions @ ..] = row.as_slice() else {
                unloadable(&format!("not a transition: {}", row.join(" ")));
            };
            if *from == lift.state {
                let events = [events.as_slice(), &[event.to_string()]].concat();
                pending.push_back((after(&lift, to, actions), events));
            }
        }
        seen.insert(lift, events);
    }
    seen
}

fn after(lift: &Lift, state: &str, actions: &[&str]) -> Lift {
    let mut next = Lift {
        state: state.into(),
        ..lift.clone()
    };
    for action in actions {
        match *action {
            "open_door" => next.door_open = true,
            "close_door" => next.door_open = false,
            "start_motor" => next.motor_on = true,
            "stop_motor" => next.motor_on = false,
            _ => unloadable(&format!("unknown action `{action}`")),
        }
    }
    next
}

fn the_lift_never_moves_with_its_door_open() {
    let unsafe_run = reachable()
        .into_iter()
        .find(|(lift, _)| lift.door_open && lift.motor_on);
    assert_eq!(
        unsafe_run.map(|(_, events)| events),
        None,
        "these events move it with the door open"
    );
}

fn a_fire_alarm_recalls_the_lift() {
    assert!(
        reachable()
            .keys()
            .any(|lift| lift.state == "recall" && lift.motor_on)
    );
}

evalbox_sdk::checks!(
    the_lift_never_moves_with_its_door_open,
    a_fire_alarm_recalls_the_lift
);
