//! A git directory of our own with a copy of one stack of tables, and what git is asked to do in it.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;

use gix_hash::ObjectId;
use gix_object::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::{AUTOSTASH, Bytes, LIST, Stack, table_names};
use crate::git::confined::{Input, Job, JobKind, PrivateGitDir, Variables};
use crate::git::refs::{
    HEAD, LogEntry, MAX_STASHES, RefError, RefMove, RefTable, STASH, git_path, is_head, is_ref_name,
};
use crate::sys::path::RelPath;

#[derive(Serialize, Deserialize)]
pub struct Question {
    pub stack: Stack,
    /// Each with its header. Git moves a ref only to an object that it has, and shows only the log of such.
    pub objects: Vec<Bytes>,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Refs,
    StashIds,
    Stashes,
    Update(Vec<Step>),
}

/// One transaction.
#[derive(Serialize, Deserialize)]
pub struct Step {
    pub moves: Vec<RefMove>,
    /// Its id is not used.
    pub log: LogEntry,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Refs(RefTable),
    /// The newest first.
    Log(Vec<LogEntry>),
    Stack(Stack),
}

struct Shadow {
    dir: PrivateGitDir,
    hash: gix_hash::Kind,
}

impl Job for Question {
    const KIND: JobKind = JobKind::Reftable;
    type Answer = Answer;
    type Error = RefError;

    fn run(&self, _: Option<std::os::fd::BorrowedFd<'_>>) -> Result<Answer, RefError> {
        let shadow = Shadow::new(&self.stack)?;
        for object in &self.objects {
            shadow.add_object(&object.0)?;
        }
        match &self.task {
            Task::Refs => shadow.refs().map(Answer::Refs),
            Task::StashIds => shadow.stash_ids().map(Answer::Log),
            Task::Stashes => shadow.stashes().map(Answer::Log),
            Task::Update(steps) => {
                steps.iter().try_for_each(|step| shadow.update(step))?;
                shadow.stack().map(Answer::Stack)
            }
        }
    }
}

impl Shadow {
    fn new(stack: &Stack) -> Result<Self, RefError> {
        let settings = "[core]\nlogAllRefUpdates = true\n[extensions]\nrefStorage = reftable";
        let shadow = Self {
            dir: PrivateGitDir::new(super::OLDEST_GIT, stack.hash(), settings)?,
            hash: stack.hash(),
        };
        let top = shadow.dir.path();
        fs::create_dir(top.join("reftable"))?;
        // The names are checked here too, since they come from another process.
        let list = stack.list();
        for (name, (_, content)) in table_names(&list)?.iter().zip(&stack.tables) {
            fs::write(top.join("reftable").join(name), &content.0)?;
        }
        fs::write(top.join(LIST), list)?;
        Ok(shadow)
    }

    fn add_object(&self, object: &[u8]) -> Result<(), RefError> {
        let mut hasher = gix_hash::hasher(self.hash);
        hasher.update(object);
        let hex = hasher.try_finalize().map_err(|_| RefError::Damaged)?.to_string();
        let dir = self.dir.path().join("objects").join(&hex[..2]);
        fs::create_dir_all(&dir)?;
        let mut file = flate2::write::ZlibEncoder::new(fs::File::create(dir.join(&hex[2..]))?, Default::default());
        file.write_all(object)?;
        file.finish()?;
        Ok(())
    }

    fn output(&self, arguments: &[&str], variables: Variables<'_>, input: &[u8]) -> Result<Vec<u8>, RefError> {
        let said = self.dir.run(arguments, variables, Input::Text(input))?;
        said.succeeded.then_some(said.output).ok_or(RefError::Damaged)
    }

    fn refs(&self) -> Result<RefTable, RefError> {
        let format = "--format=%(refname) %(objectname) %(symref)";
        let listed = self.output(&["for-each-ref", "--include-root-refs", format], &[], b"")?;
        let mut refs = RefTable::default();
        for line in listed.lines() {
            let [name, id, target] = Vec::from_iter(line.split_str(" "))[..] else {
                return Err(RefError::Damaged);
            };
            let name = RelPath::parse(name).map_err(|_| RefError::Damaged)?;
            let value = if target.is_empty() { id.into() } else { symbolic(target) };
            // `ORIG_HEAD` and the like are left out, as they are for files.
            if (is_head(&name) || name == git_path(AUTOSTASH) || is_ref_name(&name))
                && refs.0.insert(name, value).is_some()
            {
                return Err(RefError::Damaged);
            }
        }
        // The list leaves out a symbolic ref that leads nowhere, as `HEAD` does on a branch that is not in this stack.
        for name in [HEAD, AUTOSTASH] {
            if refs.get(&git_path(name)).is_none() {
                let said = self
                    .dir
                    .run(&["symbolic-ref", "--no-recurse", name], &[], Input::Text(b""))?;
                if said.succeeded {
                    refs.0.insert(git_path(name), symbolic(said.output.trim_ascii()));
                }
            }
        }
        self.confirm(&refs)?;
        Ok(refs)
    }

    /// Git lists refs by reading a table from its start, but finds one by the table's index. A forged table could give
    /// other answers that way. So git is made to look up each ref that the host's everyday git would.
    fn confirm(&self, refs: &RefTable) -> Result<(), RefError> {
        let mut orders = b"start\n".to_vec();
        let mut order = |words: &[&[u8]]| orders.extend(words.join(&b' ').into_iter().chain([b'\n']));
        for (name, value) in &refs.0 {
            match value.strip_prefix(b"ref: ") {
                _ if name.starts_with(&git_path("refs/replace")) => order(&[b"delete", name.bytes()]),
                _ if name.starts_with(&git_path("refs/tags")) => {}
                // The list gives the end of a chain of symbolic refs, which this would not find.
                Some(_) => {}
                None => order(&[b"verify", name.bytes(), value]),
            }
        }
        if refs.get(&refs.current()).is_none() && is_ref_name(&refs.current()) {
            order(&[b"verify", refs.current().bytes()]);
        }
        if refs.get(&git_path(AUTOSTASH)).is_none() {
            order(&[b"verify", AUTOSTASH.as_bytes()]);
        }
        // No ref can have this name while another lies beneath it. That finds a replacement which the list has left out.
        orders.extend(b"commit\nstart\nsymref-update refs/replace refs/heads/none\nprepare\nabort\n");
        self.output(&["update-ref", "--no-deref", "--stdin"], &[], &orders)?;
        Ok(())
    }

    /// Entries with nothing but their ids. Git fails at the first entry that the log lacks, and has printed the others.
    fn stash_ids(&self) -> Result<Vec<LogEntry>, RefError> {
        let names = Vec::from_iter((0..=MAX_STASHES).map(|number| format!("{STASH}@{{{number}}}")));
        let arguments = Vec::from_iter(["rev-parse"].into_iter().chain(names.iter().map(String::as_str)));
        let said = self.dir.run(&arguments, &[], Input::Text(b""))?;
        if said.succeeded {
            return Err(RefError::TooLarge);
        }
        let ids = said.output.lines().filter_map(|line| ObjectId::from_hex(line).ok());
        Ok(ids.map(|id| LogEntry::ours(id, "")).collect())
    }

    fn stashes(&self) -> Result<Vec<LogEntry>, RefError> {
        let format = "--format=%H%x00%gn <%ge>%x00%gd%x00%gs";
        let listed = self.output(&["log", "--walk-reflogs", "--date=raw", format, STASH, "--"], &[], b"")?;
        let entry = |line: &[u8]| {
            let [id, who, selector, message] = Vec::from_iter(line.split_str("\0"))[..] else {
                return None;
            };
            let time = selector.rsplit_once_str("@{")?.1.strip_suffix(b"}")?;
            Some(LogEntry {
                id: ObjectId::from_hex(id).ok()?,
                who: [who, b" ", time].concat(),
                message: message.into(),
            })
        };
        listed
            .lines()
            .map(entry)
            .collect::<Option<_>>()
            .ok_or(RefError::Damaged)
    }

    fn update(&self, step: &Step) -> Result<(), RefError> {
        let mut orders = Vec::new();
        for RefMove { name, new, .. } in &step.moves {
            let words: &[&[u8]] = match new.as_deref().map(|new| (new, new.strip_prefix(b"ref: "))) {
                None => &[b"delete", name.bytes()],
                Some((_, Some(target))) => &[b"symref-update", name.bytes(), target],
                Some((id, None)) => &[b"update", name.bytes(), id],
            };
            orders.extend(words.join(&b' '));
            orders.push(b'\n');
        }
        let who = gix_object::bstr::BStr::new(&step.log.who);
        let (name, rest) = who.split_once_str(" <").ok_or(RefError::Damaged)?;
        let (email, time) = rest.split_once_str("> ").ok_or(RefError::Damaged)?;
        let time = [b"@", time].concat();
        let variables = [
            ("GIT_COMMITTER_NAME", OsStr::from_bytes(name)),
            ("GIT_COMMITTER_EMAIL", OsStr::from_bytes(email)),
            ("GIT_COMMITTER_DATE", OsStr::from_bytes(&time)),
        ];
        let message = step.log.message.to_str_lossy();
        let mut arguments = vec!["update-ref", "--no-deref", "--stdin"];
        if !message.is_empty() {
            arguments.extend(["-m", &message]);
        }
        if step.moves.iter().any(|it| it.name == git_path(STASH)) {
            arguments.push("--create-reflog");
        }
        let moved = self.output(&arguments, &variables, &orders);
        moved.map(drop).map_err(|_| RefError::CannotMove)
    }

    fn stack(&self) -> Result<Stack, RefError> {
        let top = self.dir.path();
        let mut tables = Vec::new();
        for name in table_names(&fs::read(top.join(LIST))?)? {
            let content = fs::read(top.join("reftable").join(&name))?;
            tables.push((name, Bytes(content)));
        }
        let is_sha256 = self.hash == gix_hash::Kind::Sha256;
        Ok(Stack { is_sha256, tables })
    }
}

fn symbolic(target: &[u8]) -> Vec<u8> {
    [b"ref: ", target].concat()
}
