//! Tests of the chain of seals, and of replaying a ledger.

use std::convert::Infallible;
use std::path::Path;

use proptest::prelude::*;
use serde::{Deserialize, Serialize};

use super::lock::{Ceiling, Lock};
use super::shard::Shard;
use super::*;
use crate::base::testing::seeded;

#[derive(Serialize, Deserialize)]
struct Note {
    text: String,
}

fn write_notes(path: &Path, texts: &[String]) {
    let mut file = Appender::open(path.to_owned(), Digest::of("lock")).unwrap();
    for text in texts.iter().cloned() {
        file.append(&Note { text }).unwrap();
    }
}

fn read_notes(path: &Path) -> Result<Vec<String>, InputError> {
    let mut texts = Vec::new();
    chain::read(
        path,
        Digest::of("lock"),
        Verification::Seals,
        |note: Note| {
            texts.push(note.text);
            Ok::<_, Infallible>(())
        },
    )?;
    Ok(texts)
}

/// It plans two attempts at each of the cases `cap` and `lift-door`.
fn lock() -> Lock {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1/run/lock.json");
    Lock::read(&path).unwrap().0
}

fn usd(dollars: u32) -> Usd {
    f64::from(dollars).try_into().unwrap()
}

fn started(repeat: u32, try_number: u32, reserved: u32) -> Record {
    Record::Started(Started {
        attempt: AttemptId {
            case: "cap".into(),
            repeat,
        },
        try_number,
        reserved_usd: usd(reserved),
        at: jiff::Timestamp::UNIX_EPOCH,
    })
}

fn ended(repeat: u32, try_number: u32, status: &str, charged: u32) -> Record {
    let record = serde_json::json!({
        "type": "ended", "case": "cap", "repeat": repeat, "try": try_number, "status": status,
        "detail": "", "charged_usd": charged, "models": [], "refused_hosts": [],
    });
    serde_json::from_value(record).unwrap()
}

#[test]
fn a_record_that_no_run_could_have_written_is_refused() {
    let unplanned = AttemptId {
        case: "cap".into(),
        repeat: 3,
    };
    let table = [
        (vec![started(1, 2, 0)], HistoryError::OutOfOrder),
        (
            vec![started(1, 1, 0), started(1, 2, 0)],
            HistoryError::OutOfOrder,
        ),
        (vec![ended(1, 1, "completed", 0)], HistoryError::NotStarted),
        (vec![started(3, 1, 0)], HistoryError::NotPlanned(unplanned)),
        (
            vec![
                started(1, 1, 0),
                ended(1, 1, "completed", 0),
                started(1, 2, 0),
            ],
            HistoryError::AlreadyAnswered,
        ),
    ];
    let lock = lock();
    for (records, error) in table {
        let mut history = History::new(&lock);
        assert_eq!(
            records.iter().try_for_each(|record| history.apply(record)),
            Err(error)
        );
    }
}

/// Texts that include what a record's own syntax is made of.
fn texts() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec(r#"([a-c\n"{}é ]|,"seal":"){0,6}"#, 1..6)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_file_cut_anywhere_keeps_its_whole_records_and_can_be_added_to(texts in texts(), cut: prop::sample::Index) {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_notes(file.path(), &texts);
        let bytes = fs::read(file.path()).unwrap();
        let length = cut.index(bytes.len());
        fs::write(file.path(), &bytes[..length]).unwrap();
        // A record that lacks only its newline is whole.
        let whole = bytes[..=length].iter().filter(|byte| **byte == b'\n').count();
        prop_assert_eq!(read_notes(file.path()).unwrap(), &texts[..whole]);
        write_notes(file.path(), &texts[whole..]);
        prop_assert_eq!(fs::read(file.path()).unwrap(), bytes);
    }

    #[test]
    fn a_changed_byte_never_gives_other_records(texts in texts(), place: prop::sample::Index, byte: u8) {
        let file = tempfile::NamedTempFile::new().unwrap();
        write_notes(file.path(), &texts);
        let mut bytes = fs::read(file.path()).unwrap();
        // The last newline stays: without it, the last record would rightly count as torn.
        let place = place.index(bytes.len() - 1);
        bytes[place] = byte;
        fs::write(file.path(), bytes).unwrap();
        if let Ok(read) = read_notes(file.path()) {
            prop_assert_eq!(read, texts);
        }
    }

    /// Each try is its reservation and its charge.
    #[test]
    fn the_committed_amount_is_the_charges_plus_the_open_reservation(tries in prop::collection::vec((0..9u32, 0..9u32), 0..12)) {
        let lock = lock();
        let stratum = &lock.cases["cap"].stratum;
        let mut history = History::new(&lock);
        let mut total = 0;
        for (number, (reserved, charged)) in (1..).zip(tries) {
            history.apply(&started(1, number, reserved)).unwrap();
            prop_assert_eq!(history.committed(None), usd(total + reserved));
            history.apply(&ended(1, number, "crashed", charged)).unwrap();
            total += charged;
            prop_assert_eq!(history.committed(Some(stratum)), usd(total));
        }
    }

    #[test]
    fn shards_share_out_every_case_and_the_whole_ceiling(extra_cases in 0..20, of in 1..8u32, dollars in 0..1000u32) {
        let mut lock = lock();
        for number in 0..extra_cases {
            lock.cases.insert(format!("case-{number}").into(), lock.cases["cap"].clone());
        }
        let ceiling = Ceiling { run_usd: Some(usd(dollars)), ..Ceiling::default() };
        let shards = || (1..=of).map(|index| Some(Shard { index, of }));
        let mut cases: Vec<_> = shards().flat_map(|shard| lock.cases_of(shard)).collect();
        cases.sort();
        prop_assert!(cases.into_iter().eq(lock.cases.keys()));
        let shares = shards().map(|shard| lock.share_of(&ceiling, shard).run_usd.unwrap());
        prop_assert_eq!(shares.sum::<Usd>(), usd(dollars));
    }
}
