//! Reads a policy file. Each key is turned into its flag and given to the command line's own parser, so the two
//! cannot drift apart.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use clap::{Arg, ArgAction, Command, CommandFactory};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{AllOptions, RuleIn, SocketName};
use crate::rules::check_pattern_count;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, real_location};
use crate::sys::sha256;

const VERSION: &str = "1";
const MAX_SIZE: u64 = 1 << 20;
/// The keys that a live mount can follow.
const RULE_KEYS: [&str; 3] = ["hide", "protect", "preset"];

/// A hash of each key's value. The values themselves may be secret, and are not kept.
pub type Fingerprints = BTreeMap<String, u64>;

#[derive(Default)]
pub struct PolicyFile {
    /// The flags that the file stands for, in its order. Each has been checked.
    pub(super) flags: Vec<OsString>,
    /// The switches that it sets to `false`.
    pub(super) turned_off: Vec<OsString>,
    /// The keys other than the rules.
    pub(super) fixed: Fingerprints,
}

struct PolicyReader<'a> {
    path: &'a Path,
    text: &'a str,
    parser: Command,
    /// A copy to try flags on, which the parser needs to be mutable for.
    trial: RefCell<Command>,
}

type SpannedValue<'a> = Spanned<DeValue<'a>>;

impl PolicyFile {
    /// `path` is absolute.
    pub fn read(path: &Path) -> Outcome<Self> {
        let what = format!("cannot read the policy file {}", Escaped::path(path));
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes))
            .or_bad_input(&what)?;
        if bytes.len() as u64 > MAX_SIZE {
            return Err(Failure::bad_input(format!("{what}: it is larger than 1 MiB")));
        }
        let offset = match str::from_utf8(&bytes) {
            // A NUL is valid UTF-8, but it is the mark of a file that was saved as UTF-16.
            Ok(text) => match text.find('\0') {
                Some(offset) => offset,
                None => return Self::parse(path, text),
            },
            Err(error) => error.valid_up_to(),
        };
        let failure = Failure::bad_input(format!("{what}: line {} is not UTF-8 text", line_of(&bytes, offset)));
        Err(failure.remedy("save the file as UTF-8"))
    }

    /// `path` is for messages, and is where relative paths start.
    pub(super) fn parse(path: &Path, text: &str) -> Outcome<Self> {
        let mut parser = AllOptions::command();
        parser.build();
        PolicyReader {
            path,
            text: text.trim_start_matches('\u{feff}'),
            trial: RefCell::new(parser.clone()),
            parser,
        }
        .policy()
    }
}

impl PolicyReader<'_> {
    fn policy(&self) -> Outcome<PolicyFile> {
        let table = DeTable::parse(self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            // Escaping shows the characters that only look like a space.
            let index = line_of(self.text.as_bytes(), span.start) - 1;
            let line = self.text.split('\n').nth(index).unwrap_or_default();
            let line = String::from_iter(line.trim_end_matches('\r').chars().take(100));
            let failure = self.error(span, error.message());
            let failure = failure.remedy(format_args!("in: {}", Escaped(line.as_bytes())));
            failure.remedy("the file is TOML: each key appears once, as in hide = ['*.pem', '/secrets/']")
        })?;
        // Errors are reported in the file's order. The version comes before all, since a newer format may have other
        // keys.
        let mut entries = Vec::from_iter(table.get_ref().iter().filter(|(key, _)| key.get_ref() != "version"));
        entries.sort_by_key(|(key, _)| key.span().start);
        let version = table.get_ref().get("version");
        if let Some(version) = version.filter(|version| number(version.get_ref()).as_deref() != Some(VERSION)) {
            let message = format!("unknown format version {}", self.quote(version));
            let failure = self.error(version.span(), message);
            return Err(failure.remedy(format_args!("this rootbound reads version = {VERSION}")));
        }

        let mut file = PolicyFile::default();
        for (key, value) in entries {
            let name: &str = key.get_ref();
            let flags = self.flags(self.option(name, key.span(), value)?, name, value)?;
            if !flags.is_empty() && !RULE_KEYS.contains(&name) {
                file.fixed.insert(name.into(), fingerprint(&flags));
            }
            if matches!(value.get_ref(), DeValue::Boolean(false)) {
                file.turned_off.push(format!("--{name}").into());
            }
            file.flags.extend(flags);
        }
        if version.is_none() {
            let failure = self.error(0..0, "the format version is missing");
            return Err(failure.remedy(format_args!("start the file with version = {VERSION}")));
        }
        Ok(file)
    }

    /// The option that `key` names. A policy file cannot name another one.
    fn option(&self, key: &str, span: Range<usize>, value: &SpannedValue) -> Outcome<&Arg> {
        let options = Vec::from_iter(self.parser.get_arguments().filter(|it| it.get_long() != Some("policy")));
        if let Some(option) = options.iter().find(|option| option.get_long() == Some(key)) {
            return Ok(option);
        }
        let keys = Vec::from_iter(options.into_iter().filter_map(Arg::get_long).chain(["version"]));
        let remedy = match closest(key, &keys) {
            _ if value.get_ref().is_table() => "a policy has no sections: put every key at the top".into(),
            Some(key) => format!("did you mean '{key}'?"),
            None => format!("the keys are {}", keys.join(", ")),
        };
        let failure = self.error(span, format!("unknown key '{}'", Escaped(key.as_bytes())));
        Err(failure.remedy(remedy))
    }

    /// The flags that `key = value` stands for.
    fn flags(&self, option: &Arg, key: &str, value: &SpannedValue) -> Outcome<Vec<OsString>> {
        match (option.get_action(), value.get_ref()) {
            (ArgAction::SetTrue, DeValue::Boolean(set)) => Ok(Vec::from_iter(set.then(|| format!("--{key}").into()))),
            (ArgAction::SetTrue, _) => Err(self.bad_value(key, value).remedy("write true or false, without quotes")),
            // Without a flag, the file whose last host was taken out would give the widest network.
            (_, DeValue::Array(items)) if key == "allow-host" && items.is_empty() => {
                Ok(vec!["--default-network=listed".into()])
            }
            (ArgAction::Append, DeValue::Array(items)) => {
                if RULE_KEYS.contains(&key) {
                    check_pattern_count(items.len()).map_err(|problem| self.error(value.span(), problem))?;
                }
                items.iter().map(|item| self.flag(option, key, item)).collect()
            }
            _ => Ok(vec![self.flag(option, key, value)?]),
        }
    }

    /// One flag. It is tried on the parser by itself, so that an error can name the value's line.
    fn flag(&self, option: &Arg, key: &str, value: &SpannedValue) -> Outcome<OsString> {
        let text = match value.get_ref() {
            DeValue::String(text) => Some(text.to_string()),
            // Elsewhere a number is a mistake: `hide = 0x10` would hide the name "16".
            other if matches!(key, "max-watches" | "as-user" | "host-port" | "publish" | "undo-limit") => number(other),
            _ => None,
        };
        let text = text.filter(|text| !text.contains('\0'));
        let text = text.ok_or_else(|| self.bad_value(key, value).remedy("expected one string, in quotes"))?;
        let mut flag = OsString::from(format!("--{key}="));
        let (path, rest) = text.split_at(match option.get_value_parser().type_id() {
            // An alias names a place in some other namespace.
            kind if kind == TypeId::of::<PathBuf>() && key != "alias" => text.len(),
            kind if kind == TypeId::of::<SocketName>() && !text.starts_with('$') => text.len(),
            kind if kind == TypeId::of::<RuleIn>() => text.find(':').unwrap_or(0),
            _ => 0,
        });
        if !path.is_empty() {
            let resolved = self.resolve(path);
            flag.push(resolved.map_err(|failure| self.bad_value(key, value).remedy(failure.message))?);
        }
        flag.push(rest);
        let Err(error) = self.trial.borrow_mut().try_get_matches_from_mut([&flag]) else {
            return Ok(flag);
        };
        let choices = option.get_possible_values();
        let choices = Vec::from_iter(choices.iter().map(|choice| choice.get_name()));
        let remedy = match (error.source(), closest(&text, &choices)) {
            (Some(cause), _) => cause.to_string(),
            (None, Some(choice)) => format!("did you mean '{choice}'?"),
            (None, None) if text.is_empty() => "give a value, or leave the key out".into(),
            (None, None) => format!("the choices are {}", choices.join(", ")),
        };
        Err(self.bad_value(key, value).remedy(remedy))
    }

    /// Paths are relative to the file, or with `~` to the home directory.
    fn resolve(&self, text: &str) -> Outcome<PathBuf> {
        let path = match Path::new(text).strip_prefix("~") {
            Ok(rest) => std::env::home_dir()
                .ok_or_else(|| Failure::bad_input("set HOME"))?
                .join(rest),
            Err(_) => self.path.with_file_name("").join(text),
        };
        if path.components().any(|part| part == Component::ParentDir) {
            return real_location(&path);
        }
        Ok(path.components().collect())
    }

    fn bad_value(&self, key: &str, value: &SpannedValue) -> Failure {
        self.error(value.span(), format!("{} is no value for {key}", self.quote(value)))
    }

    fn quote(&self, value: &SpannedValue) -> String {
        let written = self.text.get(value.span()).and_then(|text| text.lines().next());
        let written = written.unwrap_or_default();
        let shown = &written[..written.floor_char_boundary(100)];
        let cut = if shown.len() < written.len() { "…" } else { "" };
        format!("{}{cut}", Escaped(shown.as_bytes()))
    }

    fn error(&self, span: Range<usize>, message: impl std::fmt::Display) -> Failure {
        let line = line_of(self.text.as_bytes(), span.start);
        Failure::bad_input(format!("{}, line {line}: {message}", Escaped::path(self.path)))
    }
}

/// It is stored in the mount's record, so it must not change from one build to the next.
fn fingerprint(flags: &[OsString]) -> u64 {
    let digest = sha256(flags.join(OsStr::new("\0")).as_bytes());
    u64::from_str_radix(&digest[..16], 16).unwrap_or_default()
}

fn number(value: &DeValue) -> Option<String> {
    let integer = value.as_integer()?;
    let number = i64::from_str_radix(integer.as_str(), integer.radix()).ok()?;
    Some(number.to_string())
}

fn line_of(text: &[u8], offset: usize) -> usize {
    text.iter().take(offset).filter(|&&byte| byte == b'\n').count() + 1
}

/// The known name that `word` is most likely a misspelling of.
fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = word.trim_matches(['-', ' ']).to_lowercase();
    let score = |candidate: &str| strsim::jaro_winkler(&word, candidate);
    let best = known.iter().max_by(|a, b| score(a).total_cmp(&score(b)))?;
    (score(best) > 0.8).then_some(best)
}
