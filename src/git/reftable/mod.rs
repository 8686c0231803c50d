//! Refs in git's binary format. Only the real git reads and writes that, and only in a copy.
//!
//! A [`Stack`] is the tables of one git directory. `shadow` puts them in a git directory of our own, and asks git there.

mod shadow;

use std::num::NonZeroUsize;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use gix_hash::ObjectId;
use gix_object::Kind as ObjectKind;
use lru::LruCache;
use parking_lot::Mutex;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

pub use shadow::{Question, Step};

use super::ObjectReader;
use super::refs::{LogEntry, RefError, RefTable, git_path};
use shadow::{Answer, Task};

/// The first that can read and write every kind of ref in a reftable.
pub const OLDEST_GIT: [u32; 2] = [2, 46];
/// It names the tables, the oldest first.
pub const LIST: &str = "reftable/tables.list";
const AUTOSTASH: &str = "MERGE_AUTOSTASH";
/// Of all tables together. That is room for about a million refs.
pub const MAX_STACK: u64 = 32 << 20;
/// Git joins tables as it goes, and keeps about ten.
const MAX_TABLES: usize = 1000;
/// Git removes tables once it has joined them, which may happen while they are being read.
const ATTEMPTS: usize = 5;
const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::new(32).unwrap();

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    is_sha256: bool,
    pub tables: Vec<(String, Bytes)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Bytes(pub Vec<u8>);

impl Stack {
    /// `read` gives a file by its path in the git directory.
    pub fn read(hash: gix_hash::Kind, read: impl Fn(&str) -> Result<Option<Vec<u8>>, Errno>) -> Result<Self, RefError> {
        'attempts: for _ in 0..ATTEMPTS {
            let mut tables = Vec::new();
            let mut size = 0;
            for name in table_names(&read(LIST)?.unwrap_or_default())? {
                let Some(content) = read(&format!("reftable/{name}"))?.filter(|it| !it.is_empty()) else {
                    continue 'attempts;
                };
                size += content.len() as u64;
                if size > MAX_STACK {
                    return Err(RefError::TooLarge);
                }
                tables.push((name, Bytes(content)));
            }
            // A repository that is being copied may have no config yet. Git writes the second version only for SHA-256.
            let is_sha256 = match tables.first() {
                Some((_, table)) => table.0.starts_with(b"REFT\x02"),
                None => hash == gix_hash::Kind::Sha256,
            };
            return Ok(Self { is_sha256, tables });
        }
        Err(RefError::Incomplete)
    }

    fn hash(&self) -> gix_hash::Kind {
        match self.is_sha256 {
            true => gix_hash::Kind::Sha256,
            false => gix_hash::Kind::Sha1,
        }
    }

    /// The content of [`LIST`].
    pub fn list(&self) -> Vec<u8> {
        Vec::from_iter(self.tables.iter().flat_map(|(name, _)| name.bytes().chain([b'\n'])))
    }

    /// `HEAD` and all beneath `refs`. Of a symbolic ref this gives the end of its chain, and it leaves out one other than
    /// `HEAD` that leads nowhere.
    pub fn refs(&self) -> Result<RefTable, RefError> {
        let mut refs = self.refs_and_autostash()?;
        refs.0.remove(&git_path(AUTOSTASH));
        Ok(refs)
    }

    /// The stash that the next commit applies. Git never makes a symbolic ref of that.
    pub fn autostash(&self) -> Result<Option<ObjectId>, RefError> {
        let refs = self.refs_and_autostash()?;
        let id = |value| ObjectId::from_hex(value).map_err(|_| RefError::Damaged);
        refs.get(&git_path(AUTOSTASH)).map(id).transpose()
    }

    fn refs_and_autostash(&self) -> Result<RefTable, RefError> {
        static KNOWN: LazyLock<Mutex<LruCache<String, RefTable>>> =
            LazyLock::new(|| Mutex::new(LruCache::new(MAX_REMEMBERED)));
        if self.tables.is_empty() {
            return Ok(RefTable::default());
        }
        let digests = self.tables.iter().map(|(_, content)| crate::sys::sha256(&content.0));
        let key = String::from_iter(digests.chain([self.hash().to_string()]));
        if let Some(refs) = KNOWN.lock().get(&key) {
            return Ok(refs.clone());
        }
        let Answer::Refs(refs) = self.ask(Task::Refs, Vec::new())? else {
            return Err(RefError::CannotRun);
        };
        KNOWN.lock().put(key, refs.clone());
        Ok(refs)
    }

    /// The log of `refs/stash`, which must exist, the oldest first.
    pub fn stashes(&self, objects: &mut ObjectReader<'_>) -> Result<Vec<LogEntry>, RefError> {
        let log = |task, objects| match self.ask(task, objects)? {
            Answer::Log(entries) => Ok(entries),
            _ => Err(RefError::CannotRun),
        };
        let ids = log(Task::StashIds, Vec::new())?.into_iter().map(|entry| entry.id);
        let mut entries = log(Task::Stashes, with_headers(objects, ids)?)?;
        entries.reverse();
        Ok(entries)
    }

    /// The stack after `steps`.
    pub fn updated(&self, steps: Vec<Step>, objects: &mut ObjectReader<'_>) -> Result<Self, RefError> {
        let ids = steps.iter().flat_map(|step| &step.moves).filter_map(|it| it.new_id());
        let objects = with_headers(objects, ids)?;
        match self.ask(Task::Update(steps), objects)? {
            Answer::Stack(stack) => Ok(stack),
            _ => Err(RefError::CannotRun),
        }
    }

    fn ask(&self, task: Task, objects: Vec<Bytes>) -> Result<Answer, RefError> {
        let stack = self.clone();
        super::confined::have_done(&Question { stack, objects, task }, None)
    }
}

/// The names in the content of [`LIST`]. Git would open any path that it finds there.
pub fn table_names(list: &[u8]) -> Result<Vec<String>, RefError> {
    let is_plain = |name: &str| {
        let stem = name.strip_suffix(".ref").or_else(|| name.strip_suffix(".log"));
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        stem.is_some_and(|stem| stem.len() < 200 && stem.bytes().all(is_allowed))
    };
    let text = str::from_utf8(list).map_err(|_| RefError::Damaged)?;
    let names = Vec::from_iter(text.split_terminator('\n').take(MAX_TABLES + 1).map(String::from));
    let is_sound = names.len() <= MAX_TABLES && names.iter().all(|name| is_plain(name));
    is_sound.then_some(names).ok_or(RefError::Damaged)
}

/// The objects `ids`, and what the tags among them name.
fn with_headers(objects: &mut ObjectReader<'_>, ids: impl Iterator<Item = ObjectId>) -> Result<Vec<Bytes>, RefError> {
    let mut unread = Vec::from_iter(ids);
    let mut found = Vec::new();
    while let Some(id) = unread.pop() {
        let (kind, content) = objects.read_any(id).ok_or(RefError::NoObject)?;
        if kind == ObjectKind::Tag {
            unread.extend(gix_object::TagRefIter::from_bytes(&content, id.kind()).target_id());
        }
        let header = gix_object::encode::loose_header(kind, content.len() as u64);
        found.push(Bytes([&header[..], &content].concat()));
    }
    Ok(found)
}

impl From<Bytes> for String {
    fn from(bytes: Bytes) -> Self {
        BASE64_STANDARD.encode(bytes.0)
    }
}

impl TryFrom<String> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}
