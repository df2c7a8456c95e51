//! Holds what a client saw against what really happened.

use serde_json::{Value, json};

/// A place in one history. A namespace that is dropped and made again starts another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub history: usize,
    pub seq: usize,
}

#[derive(Clone, Debug)]
pub enum Seen {
    Event(Place, Value),
    /// An `overflow` or `seekOutOfRange` resync.
    Gap {
        to: Place,
        ids_void: bool,
    },
    Marker(Place),
    Reconnect,
}

fn voids_ids(event: &Value) -> bool {
    ["trim", "tabulaRasa", "load"].iter().any(|reason| event["reason"] == *reason)
}

/// `truth` has each history's events, the one with seq 1 first. The client started at the
/// beginning of the first, and must have reached the end of the last.
pub fn check(
    truth: &[Vec<Value>],
    wants: impl Fn(&Value) -> bool,
    seen: &[Seen],
) -> Result<(), String> {
    let mut at = Place { history: 0, seq: 0 };
    for (index, observation) in seen.iter().enumerate() {
        let broken = |guarantee: &str| {
            Err(format!("{guarantee}: {observation:?} at {at:?} (observation {index})"))
        };
        let to = match observation {
            Seen::Reconnect => continue,
            Seen::Event(to, _) | Seen::Gap { to, .. } | Seen::Marker(to) => *to,
        };
        if to.seq > truth[to.history].len() {
            return broken("durable first");
        }
        if to.history != at.history {
            if !matches!(observation, Seen::Gap { ids_void: true, .. }) {
                return broken("complete: another history, and no resync that voids ids");
            }
            at = to;
            continue;
        }
        if to.seq < at.seq || (to.seq == at.seq && matches!(observation, Seen::Event(..))) {
            return broken("ordered and unique");
        }
        let passed = &truth[at.history][at.seq..to.seq];
        match observation {
            Seen::Marker(_) if passed.iter().any(&wants) => return broken("truthful markers"),
            Seen::Gap { .. } if passed.iter().any(voids_ids) => {
                return broken("a gap hides that ids are void");
            }
            Seen::Event(_, event) => {
                let (real, skipped) = passed.split_last().expect("its seq is higher");
                if event != real || !wants(event) {
                    return broken(&format!("the event is {real}, and must match the filter"));
                }
                let opens_a_gap = voids_ids(event)
                    && matches!(seen.get(index + 1), Some(Seen::Gap { .. } | Seen::Reconnect));
                if skipped.iter().any(&wants) && !opens_a_gap {
                    return broken("complete");
                }
            }
            _ => {}
        }
        at = to;
    }
    let end = Place { history: truth.len() - 1, seq: truth[truth.len() - 1].len() };
    if at == end { Ok(()) } else { Err(format!("complete: it ended at {at:?} and not at {end:?}")) }
}

#[test]
fn the_checker_catches_each_kind_of_fault() {
    let truth = [vec![
        json!({ "id": 1 }),
        json!({ "id": 2 }),
        json!({ "reason": "trim" }),
        json!({ "id": 4 }),
    ]];
    let place = |seq| Place { history: 0, seq };
    let event = |seq: usize| Seen::Event(place(seq), truth[0][seq - 1].clone());
    let (marker, gap) =
        (|seq| Seen::Marker(place(seq)), |seq| Seen::Gap { to: place(seq), ids_void: false });
    let verdict = |seen: &[Seen]| check(&truth, |_| true, seen);

    assert_eq!(
        verdict(&[marker(0), event(1), event(2), Seen::Reconnect, marker(2), event(3), event(4)]),
        Ok(())
    );
    assert_eq!(verdict(&[event(1), event(3), gap(4)]), Ok(()));
    assert_eq!(
        check(&truth, |event| event["id"] != 2, &[event(1), marker(2), event(3), event(4)]),
        Ok(())
    );
    for (seen, guarantee) in [
        (vec![event(1), event(3), event(4)], "complete"),
        (vec![event(1), event(2), event(3)], "complete"),
        (vec![event(1), event(2), event(2), event(3), event(4)], "ordered and unique"),
        (vec![event(2), event(1), event(3), event(4)], "complete"),
        (vec![event(1), gap(2), event(2), event(3), event(4)], "ordered and unique"),
        (vec![event(1), marker(2), event(2), event(3), event(4)], "truthful markers"),
        (vec![event(1), gap(4)], "a gap hides"),
        (vec![Seen::Event(place(1), json!({ "id": 9 }))], "the event is"),
        (vec![Seen::Event(place(5), json!({ "id": 5 }))], "durable first"),
    ] {
        let fault = verdict(&seen).unwrap_err();
        assert!(fault.starts_with(guarantee), "{fault}");
    }
}
