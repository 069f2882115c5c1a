//! Makes cases from a repository's history.
//!
//! Each commit that edits source and tests is proven as a task. Its failing tests are then run on
//! older commits, to find the change that introduced the defect, which is proven as a review case.
//! A change of like size and age with no known defect is proven as a clean case beside it.

mod carry_tests;
mod cases;
mod cause;
mod code;
mod defect;
pub mod describe;
mod duplicates;
mod failure;
mod fairness;
mod fault;
mod hindsight;
mod history;
pub mod journal;
mod later_fixes;
mod location;
pub mod one_case;
mod origin;
mod pick;
mod probe;
mod review;
mod search;
pub mod skip;

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use anyhow::{Result, ensure};

pub use self::cases::case_id;
use self::cases::{CaseMaker, Ready};
use self::defect::Context;
use self::duplicates::Duplicates;
use self::history::{Commit, History};
use self::journal::{Journal, Mined, Outcome, Product, Record};
use self::skip::{Reason, Skip, Stop, settle};
use super::choose::OracleOptions;
pub use super::git::DEEPEN;
use super::git::Repository;
use super::manifest::declare_stratum;
use crate::base::error::InputError;
use crate::base::parallel::in_order;
use crate::base::scratch::remove_whole_dir;
use crate::corpus::GroundTruth;
use crate::corpus::history::Date;
use crate::corpus::public::Kind;
use crate::isolate::sandbox::interrupted;
use crate::ledger::shard::Shard;
use crate::runner::Runtimes;

/// The default for the most lines that a change may add and remove.
pub const MAX_LINES: usize = 1000;

/// What to mine.
pub struct Request {
    pub repository: PathBuf,
    /// The corpus, which is made if there is none.
    pub out: PathBuf,
    pub since: Option<Date>,
    pub until: Option<Date>,
    /// The commits to try. With none, they are picked from the history of `HEAD`.
    pub fixes: Vec<String>,
    /// The most cases to make.
    pub limit: Option<usize>,
    pub kind: Option<Kind>,
    /// Whether to leave out the clean cases.
    pub no_clean: bool,
    pub max_lines: usize,
    /// The most days between a change and its fix.
    pub max_age: Option<u32>,
    /// How long the tests of one fix may take.
    pub max_seconds: u64,
    /// Whether each commit needs the packages that it asks for, and may not borrow another's.
    pub exact_environments: bool,
    /// Whether the cases are to run natively, even if WebAssembly gives the same results.
    pub is_native: bool,
}

/// A step of the work, for the caller to show.
pub enum Event<'a> {
    /// The tests of a fix are being run on an older commit.
    Probing { fix: &'a str, commit: &'a str },
    /// A result is in the journal. `is_new` unless an earlier command put it there.
    Recorded { record: &'a Record, is_new: bool },
    /// Nothing is left to do for one fix.
    Finished,
}

/// A repository that is ready to be mined.
pub struct Mine {
    request: Request,
    history: History,
    /// The ids of the commits to try, the newest first.
    fixes: Vec<String>,
    pub journal: Journal,
}

/// A result for one product of a fix, before it is written.
enum Pending {
    Recorded(Record),
    New {
        product: Product,
        made: Result<Box<Ready>, Skip>,
        chosen: Option<String>,
    },
    /// A clean case is to be found, whose change is like this one.
    Clean {
        like: String,
    },
}

/// Why no further fix is tried.
enum Halt {
    Limit,
    Failure(anyhow::Error),
}

impl Mine {
    /// Reads the history, and makes the corpus if there is none.
    pub fn open(request: Request) -> Result<Self> {
        let repository = Repository(&request.repository);
        let mut tips = vec![repository.commit("HEAD")?.id];
        for fix in &request.fixes {
            tips.push(repository.commit(fix)?.id);
        }
        let history = History::read(&request.repository, &tips)?;
        let mut fixes = tips.split_off(1);
        if fixes.is_empty() {
            let picked = pick::fixes(&history, request.since, request.until)?;
            fixes.extend(picked.iter().map(|commit| commit.id.clone()));
        }
        let mut seen = BTreeSet::new();
        fixes.retain(|id| seen.insert(id.clone()));
        let has_parent = |id: &String| history.commit(id).is_some_and(|c| c.parent().is_some());
        if history.is_shallow && !fixes.iter().any(has_parent) {
            let message = "the clone is shallow, and holds no fix with the commit before it";
            let error = InputError::in_file(&request.repository, message);
            return Err(error.hint(DEEPEN).into());
        }
        let mine = Self {
            journal: Journal::of(&request.out),
            request,
            history,
            fixes,
        };
        mine.make_corpus()?;
        Ok(mine)
    }

    fn make_corpus(&self) -> Result<()> {
        let out = &self.request.out;
        let is_empty = || out.read_dir().is_ok_and(|mut files| files.next().is_none());
        if out.exists() && !out.join("cases").is_dir() && !is_empty() {
            return Err(
                InputError::in_file(out, "exists, and is neither a corpus nor empty").into(),
            );
        }
        for kind in Kind::ALL.into_iter().filter(|kind| self.wants(*kind)) {
            declare_stratum(out, &cases::stratum(kind), GroundTruth::RepositoryHistory)?;
        }
        Ok(())
    }

    pub fn is_shallow(&self) -> bool {
        self.history.is_shallow
    }

    fn wants(&self, kind: Kind) -> bool {
        self.request.kind.is_none_or(|wanted| wanted == kind)
    }

    fn names_fixes(&self) -> bool {
        !self.request.fixes.is_empty()
    }

    fn wants_clean(&self) -> bool {
        !self.request.no_clean && !self.names_fixes()
    }

    /// The commits that a shard tries, or all of them.
    pub fn fixes(&self, shard: Option<Shard>) -> Vec<&Commit> {
        let all = self.fixes.iter().filter_map(|id| self.history.commit(id));
        let whole = Shard { index: 1, of: 1 };
        shard.unwrap_or(whole).part(all).collect()
    }

    /// A shard's share of the limit on cases.
    fn limit(&self, shard: Option<Shard>) -> usize {
        match (self.request.limit, shard) {
            (Some(limit), Some(Shard { index, of })) => {
                limit / of as usize + usize::from(index as usize <= limit % of as usize)
            }
            (limit, _) => limit.unwrap_or(usize::MAX),
        }
    }

    fn products(&self) -> impl Iterator<Item = Product> {
        let is_wanted = |product: &Product| {
            self.wants(product.kind()) && (*product != Product::Clean || self.wants_clean())
        };
        Product::ALL.into_iter().filter(is_wanted)
    }

    /// Tries each fix that the journal has no result for.
    pub fn run(
        &self,
        runtimes: &Runtimes,
        shard: Option<Shard>,
        on_event: &(dyn Fn(Event) + Sync),
    ) -> Result<()> {
        let maker = CaseMaker {
            context: Context {
                runtimes,
                corpus: &self.request.out.canonicalize()?,
                history: &self.history,
                options: &OracleOptions {
                    borrow_from: (!self.request.exact_environments).then(|| self.journal.folder()),
                    max_seconds: Some(self.request.max_seconds),
                    is_native: self.request.is_native,
                    ..OracleOptions::default()
                },
            },
            journal: &self.journal,
            max_lines: self.request.max_lines,
            max_age: self.request.max_age,
            was_named: self.names_fixes(),
            writes_tasks: self.wants(Kind::Task),
            on_event,
        };
        let mut room = self.limit(shard);
        if room == 0 {
            return Ok(());
        }
        let work = |fix: &&Commit| Ok((fix.id.clone(), self.try_fix(&maker, fix)?));
        let take = |tried: Result<(String, Vec<Pending>)>| {
            let kept = tried.and_then(|(fix, all)| self.keep_all(&maker, &fix, all, &mut room));
            kept.map_err(Halt::Failure)?;
            on_event(Event::Finished);
            if room == 0 { Err(Halt::Limit) } else { Ok(()) }
        };
        match in_order(&self.fixes(shard), runtimes.settings.jobs, work, take) {
            Ok(()) | Err(Halt::Limit) => Ok(()),
            Err(Halt::Failure(error)) => Err(error),
        }
    }

    /// The journal's result, unless it is a skip that might now end otherwise.
    fn settled(&self, fix: &str, product: Product) -> Result<Option<Record>> {
        let stands = |record: &Record| match record.skip().map(|skip| skip.reason) {
            None | Some(Reason::Removed) => true,
            Some(Reason::TooLarge) if record.max_lines < self.request.max_lines => false,
            Some(Reason::TooOld) if record.max_age != self.request.max_age => false,
            Some(reason) => !reason.may_pass() && (record.was_named || !self.names_fixes()),
        };
        Ok(self.journal.get(fix, product)?.filter(stands))
    }

    /// Drafts the task and the review case of one fix, and writes neither.
    fn try_fix(&self, maker: &CaseMaker, fix: &Commit) -> Result<Vec<Pending>> {
        let mut all = Vec::new();
        let mut proof = None;
        for product in self.products().filter(|product| *product != Product::Clean) {
            if let Some(record) = self.settled(&fix.id, product)? {
                all.push(Pending::Recorded(record));
                continue;
            }
            tracing::info!(fix = fix.id, ?product, "mining");
            let mut chosen = None;
            let mut make = || {
                match product {
                    Product::Task => maker.screen_for_task(fix)?,
                    _ => maker.screen_for_review(fix)?,
                }
                let task = match &mut proof {
                    Some(task) => task,
                    none => none.insert(settle(maker.prove_fix(fix))?),
                };
                match (&*task, product) {
                    (Err(skip), _) => Err(Stop::Skip(skip.clone())),
                    (Ok(task), Product::Task) => Ok(maker.task(fix, task)),
                    (Ok(task), _) => maker.review(fix, task, &mut chosen),
                }
            };
            let made = settle(make())?.map(Box::new);
            all.push(Pending::New {
                product,
                made,
                chosen,
            });
        }
        Ok(all)
    }

    /// Writes a fix's cases while there is `room`, with a clean case after its review case.
    fn keep_all(
        &self,
        maker: &CaseMaker,
        fix: &str,
        all: Vec<Pending>,
        room: &mut usize,
    ) -> Result<()> {
        let mut pending = VecDeque::from(all);
        while let Some(next) = pending.pop_front().filter(|_| *room > 0) {
            let is_new = !matches!(next, Pending::Recorded(_));
            let record = &self.keep(maker, fix, next)?;
            (maker.on_event)(Event::Recorded { record, is_new });
            let Some(case) = record.case() else { continue };
            *room -= 1;
            let change = case
                .change
                .clone()
                .filter(|_| record.product == Product::Review);
            if let Some(like) = change.filter(|_| self.wants_clean()) {
                let earlier = self.settled(fix, Product::Clean)?;
                pending.push_back(earlier.map_or(Pending::Clean { like }, Pending::Recorded));
            }
        }
        Ok(())
    }

    /// Writes the case if there is one, and then the journal's record.
    fn keep(&self, maker: &CaseMaker, fix: &str, pending: Pending) -> Result<Record> {
        let duplicates = Duplicates {
            history: &self.history,
            journal: &self.journal,
        };
        // It is held until the record is in the journal.
        let mut _lock = None;
        let (product, written, chosen) = match pending {
            Pending::Recorded(record) => return Ok(record),
            Pending::New {
                product,
                made,
                chosen,
            } => {
                let written = made.map_err(Stop::Skip).and_then(|ready| {
                    if product == Product::Review && !self.names_fixes() {
                        _lock = Some(duplicates.lock(&ready.mined)?);
                        duplicates.refuse(fix, &ready.mined)?;
                    }
                    maker.write(*ready)
                });
                (product, settle(written)?, chosen)
            }
            Pending::Clean { like } => {
                let written = settle(self.write_clean(maker, &like))?;
                let chosen = written.as_ref().ok().and_then(|case| case.change.clone());
                (Product::Clean, written, chosen)
            }
        };
        // A test that a signal cut short says nothing about its commit.
        ensure!(
            !interrupted(),
            "interrupted; the same command goes on from here"
        );
        let record = Record {
            fix: fix.to_owned(),
            product,
            outcome: written.map_or_else(Outcome::Skipped, Outcome::Case),
            chosen,
            max_lines: self.request.max_lines,
            max_age: self.request.max_age,
            was_named: self.names_fixes(),
        };
        self.journal.put(&record)?;
        Ok(record)
    }

    fn write_clean(&self, maker: &CaseMaker, like: &str) -> Result<Mined, Stop> {
        let mut taken = self.blamed()?;
        let clean = self.journal.all(Product::Clean)?;
        taken.extend(clean.into_iter().filter_map(|record| record.chosen));
        let mut why = "each change like it is taken, or was fixed later".to_owned();
        for change in maker.clean_changes(like, &taken)? {
            match settle(maker.clean(change).and_then(|ready| maker.write(ready)))? {
                Ok(case) => return Ok(case),
                Err(skip) => why = format!("{:.12}: {}", change.id, skip.detail),
            }
        }
        Err(Reason::NoCleanChange.because(why))
    }

    /// The changes that the tests of some fix have shown to be defective.
    fn blamed(&self) -> Result<BTreeSet<String>> {
        let reviews = self.journal.all(Product::Review)?.into_iter();
        Ok(reviews.filter_map(|record| record.chosen).collect())
    }

    /// Removes each clean case whose change a search has blamed since. Returns their records.
    pub fn retract_clean_cases(&self) -> Result<Vec<Record>> {
        let blamed = self.blamed()?;
        let mut wrong = self.journal.all(Product::Clean)?;
        wrong.retain(|record| {
            let change = record.case().and_then(|case| case.change.as_ref());
            change.is_some_and(|change| blamed.contains(change))
        });
        for case in wrong.iter().filter_map(Record::case) {
            let dir = self.journal.case_dir(&case.id);
            if dir.exists() {
                remove_whole_dir(&dir)?;
            }
        }
        Ok(wrong)
    }

    /// The journal's results for the fixes of a shard, or for all of them.
    pub fn results(&self, shard: Option<Shard>) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for fix in self.fixes(shard) {
            for product in self.products() {
                records.extend(self.journal.get(&fix.id, product)?);
            }
        }
        Ok(records)
    }
}
