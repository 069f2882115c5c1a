//! Keeps an attempt's bills and replies on disk until the attempt has a result.
//!
//! A reply is written here before its client sees the end of it. If evalbox is then killed, the
//! next try is given that reply when it sends the same request, and does not pay for it again.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::meter::{Charge, Metered};
use crate::base::digest::Digest;
use crate::base::text::redact;

/// Keys by which a client labels its session. They differ between tries, and no model reads them.
const SESSION_KEYS: [&str; 5] = [
    "metadata",
    "client_metadata",
    "prompt_cache_key",
    "safety_identifier",
    "user",
];

/// A whole reply with no error, as its client was given it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeptReply {
    /// See [`request_digest`].
    request: Digest,
    pub content_type: Option<String>,
    pub body: String,
}

/// One line of the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Entry {
    /// A request is about to leave.
    Sent { try_number: u32 },
    Settled {
        try_number: u32,
        charge: Charge,
        reply: Option<Box<KeptReply>>,
    },
}

/// One try's use of its attempt's file.
pub struct Journal {
    path: PathBuf,
    try_number: u32,
    /// Nothing that holds one of these is written.
    secrets: Vec<String>,
    /// The replies of earlier tries that this one has not been given yet, oldest first.
    earlier: Mutex<BTreeMap<Digest, VecDeque<(Charge, KeptReply)>>>,
    writer: Mutex<Writer>,
}

enum Writer {
    /// The file is made at the first request.
    NotOpened,
    Open(File),
    Closed,
}

impl Journal {
    /// Reads what earlier tries left at `path`, which need not exist.
    pub fn open(path: PathBuf, try_number: u32, secrets: Vec<String>) -> Self {
        let mut earlier: BTreeMap<_, VecDeque<_>> = BTreeMap::new();
        for entry in entries(&path) {
            if let Entry::Settled { charge, reply, .. } = entry
                && let Some(reply) = reply
            {
                let replies = earlier.entry(reply.request).or_default();
                replies.push_back((charge, *reply));
            }
        }
        Self {
            path,
            try_number,
            secrets,
            earlier: Mutex::new(earlier),
            writer: Mutex::new(Writer::NotOpened),
        }
    }

    /// What one try is known to have used, or `None` if the file has no request of it.
    pub fn spending(path: &Path, of_try: u32) -> Option<Metered> {
        let mut metered = Metered::default();
        let mut sent = 0_u64;
        let mut settled = 0;
        for entry in entries(path) {
            match entry {
                Entry::Sent { try_number } if try_number == of_try => sent += 1,
                Entry::Settled {
                    try_number, charge, ..
                } if try_number == of_try => {
                    settled += 1;
                    metered.add(&charge);
                    metered.charged += charge.amount;
                }
                _ => {}
            }
        }
        metered.add_unsettled(sent.saturating_sub(settled));
        (sent > 0).then_some(metered)
    }

    /// Takes the reply that an earlier try bought for this request, if there is one.
    pub(super) fn take_reply(&self, path: &str, body: &[u8]) -> Option<(Charge, KeptReply)> {
        let mut earlier = self.earlier.lock().unwrap();
        if earlier.is_empty() {
            return None;
        }
        earlier.get_mut(&request_digest(path, body))?.pop_front()
    }

    /// The form in which a reply is kept, or `None` if it may not be.
    ///
    /// A stream can split a secret between its events, so the reply to a request that holds one is
    /// not kept either.
    pub(super) fn keep(
        &self,
        (path, request): (&str, &[u8]),
        content_type: Option<&str>,
        body: &[u8],
    ) -> Option<KeptReply> {
        let has_secret = |bytes: &[u8]| redact(bytes, &self.secrets) != bytes;
        if has_secret(request) || has_secret(body) {
            return None;
        }
        Some(KeptReply {
            request: request_digest(path, request),
            content_type: content_type.map(str::to_owned),
            body: str::from_utf8(body).ok()?.to_owned(),
        })
    }

    pub(super) fn note_sent(&self) {
        self.write(&Entry::Sent {
            try_number: self.try_number,
        });
    }

    pub(super) fn note_settled(&self, charge: &Charge, reply: Option<KeptReply>) {
        let mut charge = charge.clone();
        for name in [&mut charge.asked_model, &mut charge.model] {
            name.take_if(|name| redact(name.as_bytes(), &self.secrets) != name.as_bytes());
        }
        self.write(&Entry::Settled {
            try_number: self.try_number,
            charge,
            reply: reply.map(Box::new),
        });
    }

    /// A try goes on without its journal if that cannot be written. The file is then deleted,
    /// because it would understate what the try has used.
    fn write(&self, entry: &Entry) {
        if let Err(error) = self.try_write(entry) {
            tracing::info!(%error, "replies are not kept for this try");
            *self.writer.lock().unwrap() = Writer::Closed;
            let _ = fs::remove_file(&self.path);
        }
    }

    fn try_write(&self, entry: &Entry) -> io::Result<()> {
        // The first line end separates the entry from one that a kill has torn.
        let line = format!("\n{}\n", serde_json::to_string(entry)?);
        let mut writer = self.writer.lock().unwrap();
        if matches!(*writer, Writer::NotOpened) {
            fs::create_dir_all(self.path.parent().unwrap_or(&self.path))?;
            let file = File::options().create(true).append(true).open(&self.path)?;
            *writer = Writer::Open(file);
        }
        let Writer::Open(file) = &mut *writer else {
            return Ok(());
        };
        file.write_all(line.as_bytes())?;
        match entry {
            Entry::Sent { .. } => Ok(()),
            Entry::Settled { .. } => file.sync_data(),
        }
    }
}

/// The file's whole entries.
fn entries(path: &Path) -> impl Iterator<Item = Entry> + use<> {
    let file = File::open(path).into_iter();
    file.flat_map(|file| BufReader::new(file).split(b'\n'))
        .map_while(Result::ok)
        .filter_map(|line| serde_json::from_slice(&line).ok())
}

/// A digest that is the same for two requests that put the same question to a model.
fn request_digest(path: &str, body: &[u8]) -> Digest {
    let Ok(Value::Object(mut request)) = serde_json::from_slice(body) else {
        return Digest::of_parts([path.as_bytes(), body]);
    };
    request.retain(|key, _| !SESSION_KEYS.contains(&key.as_str()));
    Digest::of_json(&(path, request))
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATH: &str = "/v1/messages";

    fn buy(journal: &Journal, request: &str, reply: &str) {
        let charge = Charge {
            amount: "0.25".parse().unwrap(),
            ..Charge::default()
        };
        journal.note_sent();
        let kept = journal.keep((PATH, request.as_bytes()), None, reply.as_bytes());
        journal.note_settled(&charge, kept);
    }

    fn take(journal: &Journal, request: &str) -> Option<String> {
        Some(journal.take_reply(PATH, request.as_bytes())?.1.body)
    }

    #[test]
    fn a_later_try_gets_each_reply_once_and_only_for_the_same_question() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("replies/a");
        let first = Journal::open(path.clone(), 1, Vec::new());
        buy(&first, r#"{"input": "a", "user": "1"}"#, "one");
        let mut file = File::options().append(true).open(&path).unwrap();
        file.write_all(br#"{"settled": {"torn"#).unwrap();
        buy(&first, r#"{"input": "a"}"#, "two");
        first.note_sent();
        assert_eq!(take(&first, r#"{"input": "a"}"#), None);

        let second = Journal::open(path.clone(), 2, Vec::new());
        assert_eq!(take(&second, r#"{"input": "b"}"#), None);
        let again = [(); 3].map(|()| take(&second, r#"{"user": "2", "input": "a"}"#));
        assert_eq!(again, [Some("one".into()), Some("two".into()), None]);

        let spent = Journal::spending(&path, 1).unwrap();
        assert_eq!(spent.charged, "0.5".parse().unwrap());
        assert_eq!((spent.uncounted_requests, spent.is_uncertain), (1, true));
        assert!(Journal::spending(&path, 2).is_none());
    }

    #[test]
    fn a_journal_that_cannot_be_written_shows_no_part_of_the_bill() {
        let dir = tempfile::tempdir().unwrap();
        let folder = dir.path().join("replies");
        fs::write(&folder, "a file in its way").unwrap();
        let journal = Journal::open(folder.join("a"), 1, Vec::new());
        buy(&journal, "a", "one");
        fs::remove_file(&folder).unwrap();
        buy(&journal, "b", "two");
        assert!(Journal::spending(&folder.join("a"), 1).is_none());
    }

    #[test]
    fn a_reply_that_may_hold_a_secret_is_not_kept() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a");
        let journal = Journal::open(path.clone(), 1, vec!["hunter2222".into()]);
        buy(&journal, "it is hunter2222", "hunt er2222");
        buy(&journal, "what is it?", "hunter2222");
        assert!(!fs::read_to_string(&path).unwrap().contains("hunt"));
    }
}
