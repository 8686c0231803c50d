//! Everything that the mount refuses on purpose, each with its errno, its reason and its remedy.

use rustix::io::Errno;

use super::Rule;
use crate::sys::path::{Escaped, RelPath};

/// One refused request: what it was about, and why it was refused.
#[derive(Debug)]
pub struct Refusal {
    pub path: RelPath,
    /// A link's text, or the destination of a rename or hard link.
    pub target: Option<Vec<u8>>,
    pub reason: Reason,
}

#[derive(Debug)]
pub enum Reason {
    /// A caller tried to make a link that leads outside the root.
    NewEscapingLink,
    /// A link that is already on the backing store leads outside the root.
    ExistingEscapingLink,
    /// Moving `link`, or a directory above it, would make it point somewhere new outside the root.
    LinkWouldEscape {
        link: RelPath,
        text: Vec<u8>,
    },
    /// A link served earlier needs the directory's present depth.
    Floor,
    /// What lies beneath a directory could not be read, and so could not be checked.
    Unscannable(Errno),
    NoFollow,
    NestedMount,
    Device,
    Setuid,
    /// The file is a device, setuid or setgid, or carries capabilities.
    Privileged,
    /// None of the file's names may be given to a copy, and a change to the file itself would show outside the root.
    LinkedOutside,
    /// A file with a name outside the root is open for writing or locked, so no copy may take its place.
    LinkedFileInUse,
    LinkedFileNotCopied(Errno),
    /// This link would come to lead to a program outside the root, and the user's own writes would follow it.
    LinkToWritableProgram(RelPath),
    /// Another process than the mount's callers has this database, which only one side can have at a time.
    DatabaseInUse,
    /// A process on the host listens on this socket.
    LiveSocket,
    /// The pid file of the process with this number on the host.
    LivePidFile(u32),
    Whiteout,
    Xattr,
    Hidden(Rule),
    /// The same for a lookup, to which the name is simply missing.
    HiddenName(Rule),
    /// A directory looks empty, but cannot be removed because the hidden `path` is in it.
    HoldsHidden {
        path: RelPath,
        rule: Rule,
    },
    Protected(Rule),
    /// A rename would carry `path` into or out of a rule.
    CrossesRule {
        path: RelPath,
        rule: Rule,
    },
    /// What is wrong with a new git config.
    GitConfig(String),
    /// What is wrong with a change to git's index, its refs or a lock of those.
    GitFile(String),
    /// A change to a guarded path that `--hold` has no way to keep for review, and why.
    NotHoldable(&'static str),
    /// `--undo` cannot keep what the change would destroy, for this cause.
    NotKept(Errno),
    /// A directory cannot be renamed or replaced while a scratch directory is bound beneath it.
    AboveScratch,
    TooManyFiles,
    TooManyLocks,
    /// Another process does not let go of the serial lock.
    LockTimeout,
    /// Another daemon does not end its turn to rename or to make names.
    TurnTimeout,
}

impl Reason {
    pub fn at(self, path: RelPath) -> Refusal {
        Refusal {
            path,
            target: None,
            reason: self,
        }
    }

    pub fn errno(&self) -> Errno {
        match self {
            Self::ExistingEscapingLink | Self::NestedMount | Self::Hidden(_) => Errno::ACCESS,
            Self::HiddenName(_) => Errno::NOENT,
            Self::HoldsHidden { .. } => Errno::NOTEMPTY,
            // `mv` answers this by copying and deleting, which moves no link that was served.
            Self::Floor => Errno::XDEV,
            Self::NoFollow => Errno::LOOP,
            Self::LinkedFileInUse | Self::LiveSocket | Self::LivePidFile(_) => Errno::BUSY,
            Self::LinkedFileNotCopied(cause @ (Errno::NOSPC | Errno::DQUOT)) => *cause,
            Self::DatabaseInUse => Errno::AGAIN,
            Self::NotKept(cause) => *cause,
            Self::TooManyFiles => Errno::NFILE,
            Self::TooManyLocks => Errno::NOLCK,
            Self::AboveScratch | Self::LockTimeout | Self::TurnTimeout => Errno::BUSY,
            _ => Errno::PERM,
        }
    }

    /// The stable name of the guard or rule that refused.
    pub fn rule(&self) -> String {
        match self {
            Self::NewEscapingLink | Self::ExistingEscapingLink | Self::LinkWouldEscape { .. } => "escaping-link",
            Self::Floor => "link-depth",
            Self::Unscannable(_) => "unscannable",
            Self::NoFollow => "no-follow",
            Self::NestedMount => "nested-mount",
            Self::Device | Self::Whiteout => "device",
            Self::Setuid => "setuid",
            Self::Privileged => "privileged-file",
            Self::LinkedOutside | Self::LinkedFileInUse | Self::LinkedFileNotCopied(_) => "hard-link",
            Self::LinkToWritableProgram(_) => "program-link",
            Self::DatabaseInUse => "database",
            Self::LiveSocket | Self::LivePidFile(_) => "host-server",
            Self::Xattr => "xattr",
            Self::Hidden(rule)
            | Self::HiddenName(rule)
            | Self::Protected(rule)
            | Self::CrossesRule { rule, .. }
            | Self::HoldsHidden { rule, .. } => {
                return rule.to_string();
            }
            Self::GitConfig(_) => "preset agent: git config",
            Self::GitFile(_) => "preset agent: git state",
            Self::NotHoldable(_) => "hold",
            Self::NotKept(_) => "undo",
            Self::AboveScratch => "scratch",
            Self::TooManyFiles | Self::TooManyLocks => "limit",
            Self::LockTimeout | Self::TurnTimeout => "root-lock",
        }
        .into()
    }
}

impl Refusal {
    #[must_use]
    pub fn to(mut self, target: &[u8]) -> Self {
        self.target = Some(target.to_vec());
        self
    }

    /// The text of the link that was refused, if the refusal is about one.
    pub fn link_text(&self) -> Option<&[u8]> {
        match &self.reason {
            Reason::NewEscapingLink | Reason::ExistingEscapingLink => self.target.as_deref(),
            Reason::LinkWouldEscape { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn why(&self) -> String {
        match &self.reason {
            Reason::NewEscapingLink | Reason::ExistingEscapingLink => "the target is outside the root",
            Reason::LinkWouldEscape { link, text } => {
                let text = Escaped(text);
                return format!("the link {link} -> {text} would lead outside the root from there");
            }
            Reason::Floor => "a link that was served beneath it needs its present depth",
            Reason::Unscannable(errno) => return format!("what lies beneath it could not be checked: {errno}"),
            Reason::NoFollow => "links are not followed in this mount",
            Reason::NestedMount => "another filesystem is mounted there",
            Reason::Device => "device nodes cannot be made",
            Reason::Setuid => "regular files cannot be made setuid or setgid",
            Reason::Privileged => "the file is a device, is setuid or setgid, or has capabilities",
            Reason::LinkedOutside => "the file's only names are outside the root, or guarded",
            Reason::LinkedFileInUse => {
                "the file has a name outside the root, and no copy can take its place while it is open for writing or locked"
            }
            Reason::LinkedFileNotCopied(cause) => {
                return format!("the file has a name outside the root, and no copy could take its place: {cause}");
            }
            Reason::LinkToWritableProgram(link) => {
                return format!("{link} would lead to a program of yours, and writing to it on the host would overwrite that");
            }
            Reason::DatabaseInUse => "the host or another mount has this LMDB database open, and only one side can at a time",
            Reason::LiveSocket => "a process on the host listens on this socket, though it cannot be reached from here",
            Reason::LivePidFile(pid) => {
                return format!("it is the pid file of a server that still runs outside, as the host's process {pid}");
            }
            Reason::Whiteout => "a whiteout is a device node",
            Reason::Xattr => "only user.* attributes (not user.overlay.*) and ACLs can be written",
            Reason::Hidden(rule) | Reason::HiddenName(rule) => return format!("the path is hidden by {rule}"),
            Reason::HoldsHidden { path, rule } => {
                return format!("it still holds {path}, which is hidden by {rule}");
            }
            Reason::Protected(rule) => return format!("the path is protected by {rule}"),
            Reason::CrossesRule { path, rule } => return format!("{path} falls under {rule}"),
            Reason::GitConfig(problem) | Reason::GitFile(problem) => problem,
            Reason::NotHoldable(why) => why,
            Reason::NotKept(Errno::DQUOT) => "what it would destroy does not fit within --undo-limit",
            Reason::NotKept(Errno::NOSPC) => "the disk on which --undo keeps things is full",
            Reason::NotKept(cause) => return format!("--undo cannot keep what it would destroy: {cause}"),
            Reason::AboveScratch => "a scratch directory lies beneath it",
            Reason::TooManyFiles => "too many files are open through the mount",
            Reason::TooManyLocks => "too many byte ranges are locked through the mount",
            Reason::TurnTimeout => "another rootbound daemon on this root, or on a nested one, is stuck",
            Reason::LockTimeout => "another process, such as a stopped daemon, keeps its lock on the root directory",
        }
        .into()
    }

    pub fn remedy(&self) -> String {
        match &self.reason {
            Reason::NewEscapingLink | Reason::ExistingEscapingLink => {
                let text = self.target.as_deref().unwrap_or_default();
                if let Some(end @ 1..) = memchr::memrchr(b'/', text)
                    && text.starts_with(b"/")
                {
                    let dir = Escaped(&text[..end]);
                    return format!("to allow it, mount with --allow-link-to {dir} (for regular files only)");
                }
                "copy the target into the root, or mount a root that contains it"
            }
            Reason::LinkWouldEscape { .. } => "remove or change that link first",
            Reason::LinkedOutside | Reason::LinkedFileInUse | Reason::LinkedFileNotCopied(_) => {
                "write a new file and rename it into place, or use --hard-links share to change it under all its names"
            }
            Reason::LinkToWritableProgram(_) => {
                "copy the program or call it from a script, or allow it with --allow-link-to"
            }
            Reason::DatabaseInUse => "close it there first",
            Reason::LiveSocket | Reason::LivePidFile(_) => {
                "use that server, by --socket PATH or --host-port PORT, or stop it where it runs"
            }
            Reason::Floor => "copy it and delete the original, as mv does by itself",
            Reason::Unscannable(_) => "make every directory beneath it readable, and try again",
            Reason::NoFollow => "mount without --no-follow",
            Reason::NestedMount => "to enter it, mount with --cross-mounts",
            Reason::GitConfig(_) => "use --hold to keep such changes for review, or do it on the host",
            Reason::Setuid => "leave out the s bits, or set them on the host",
            Reason::Device
            | Reason::Privileged
            | Reason::Whiteout
            | Reason::Xattr
            | Reason::NotHoldable(_)
            | Reason::GitFile(_) => "if it is intended, do it on the host",
            Reason::Hidden(rule) | Reason::HiddenName(rule) | Reason::Protected(rule) => {
                return rule.remedy(&self.path);
            }
            Reason::CrossesRule { path, rule } | Reason::HoldsHidden { path, rule } => return rule.remedy(path),
            Reason::NotKept(Errno::DQUOT) => {
                "raise --undo-limit, leave the path out with --undo-skip, or use --no-undo"
            }
            Reason::NotKept(Errno::NOSPC) => {
                "make room, as by rootbound stores forget RUN, leave the path out with --undo-skip, or use --no-undo"
            }
            Reason::NotKept(_) => "do it on the host, or leave the path out with --undo-skip",
            Reason::AboveScratch => "do it in a run without that --scratch",
            Reason::TooManyFiles => "close some, or raise the daemon's hard descriptor limit (ulimit -Hn)",
            Reason::TooManyLocks => "unlock some ranges first",
            Reason::TurnTimeout | Reason::LockTimeout => {
                "find it with rootbound status or lslocks, and continue or end it"
            }
        }
        .into()
    }
}
