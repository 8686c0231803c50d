//! Reads one gitignore pattern as git does, and splits it into a pattern for each name of a path.

/// The matcher gives up at 64, and would then report that the name does not match.
const MAX_STARS_IN_A_NAME: usize = 60;

const CLASS_NAMES: [&str; 12] = [
    "alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit",
];

#[derive(Clone, PartialEq)]
pub enum Segment {
    /// Matches one name.
    Name(Vec<u8>),
    /// Matches any number of names, or none.
    AnyNames,
}

pub struct ParsedPattern {
    pub is_negated: bool,
    pub only_dirs: bool,
    /// The pattern matches what any of these does. There is seldom more than one.
    pub alternatives: Vec<Vec<Segment>>,
}

/// The text between two slashes.
#[derive(Default)]
struct Part {
    text: Vec<u8>,
    /// The slash after it was written `\/`.
    ends_escaped: bool,
}

/// The error says why git would let the pattern match nothing.
pub fn parse(pattern: &str) -> Result<ParsedPattern, &'static str> {
    let pattern = without_trailing_spaces(pattern);
    let body = pattern.strip_prefix('!').unwrap_or(pattern);
    let path = body.strip_suffix('/').unwrap_or(body);
    let parts = split(path.strip_prefix('/').unwrap_or(path).as_bytes())?;
    if parts.iter().any(|part| stars_in(&part.text) > MAX_STARS_IN_A_NAME) {
        return Err("it has more than 60 wildcards in one name");
    }
    let alternatives = if path.contains('/') {
        from_the_top(&parts)
    } else {
        vec![vec![Segment::AnyNames, Segment::Name(parts[0].text.clone())]]
    };
    Ok(ParsedPattern {
        is_negated: body.len() < pattern.len(),
        only_dirs: path.len() < body.len(),
        alternatives,
    })
}

/// Git drops spaces at the end, except for one that is escaped.
pub fn without_trailing_spaces(pattern: &str) -> &str {
    let trimmed = pattern.trim_end_matches(' ');
    let backslashes = trimmed.bytes().rev().take_while(|&byte| byte == b'\\').count();
    if backslashes % 2 == 1 && trimmed.len() < pattern.len() {
        return &pattern[..=trimmed.len()];
    }
    trimmed
}

fn stars_in(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte == b'*').count()
}

/// Splits at each slash that is outside `[]`. There is always at least one part.
fn split(mut rest: &[u8]) -> Result<Vec<Part>, &'static str> {
    let mut parts = Vec::new();
    let mut part = Part::default();
    loop {
        rest = match rest {
            [] => break,
            [b'\\'] => return Err("it ends in a backslash; write \\\\ to match one"),
            [b'/', after @ ..] | [b'\\', b'/', after @ ..] => {
                part.ends_escaped = rest[0] == b'\\';
                parts.push(std::mem::take(&mut part));
                after
            }
            [b'\\', escaped, after @ ..] => {
                part.text.extend([b'\\', *escaped]);
                after
            }
            [b'[', after @ ..] => copy_class(after, &mut part.text)?,
            [byte, after @ ..] => {
                part.text.push(*byte);
                after
            }
        };
    }
    parts.push(part);
    Ok(parts)
}

/// Copies the class whose `[` came before `rest`, and returns what follows its `]`.
fn copy_class<'a>(mut rest: &'a [u8], copy: &mut Vec<u8>) -> Result<&'a [u8], &'static str> {
    copy.push(b'[');
    if let [b'!' | b'^', after @ ..] = rest {
        copy.push(b'!');
        rest = after;
    }
    let first_member = copy.len();
    loop {
        // A `]` that comes first is a member.
        if let [b']', after @ ..] = rest
            && copy.len() > first_member
        {
            copy.push(b']');
            return Ok(after);
        }
        if let Some(length) = named_class_length(rest)? {
            copy.extend_from_slice(&rest[..length]);
            rest = &rest[length..];
            continue;
        }
        rest = copy_member(rest, copy)?;
        if let [b'-', end @ ..] = rest
            && !end.starts_with(b"]")
        {
            copy.push(b'-');
            rest = copy_member(end, copy)?;
        }
    }
}

/// Copies one character of a class. It is always escaped, because the matcher and git differ on a stray `[:`.
fn copy_member<'a>(rest: &'a [u8], copy: &mut Vec<u8>) -> Result<&'a [u8], &'static str> {
    match rest {
        [b'\\', member, after @ ..] | [member, after @ ..] => {
            copy.extend([b'\\', *member]);
            Ok(after)
        }
        [] => Err("it has a [ without a ]; write \\[ to match one"),
    }
}

/// The length of the `[:alpha:]` or the like with which `text` starts, if it does.
fn named_class_length(text: &[u8]) -> Result<Option<usize>, &'static str> {
    let (Some(inside), Some(end)) = (text.strip_prefix(b"[:"), memchr::memchr(b']', text)) else {
        return Ok(None);
    };
    match inside[..end - 2].strip_suffix(b":") {
        Some(name) if CLASS_NAMES.iter().any(|known| known.as_bytes() == name) => Ok(Some(end + 1)),
        Some(_) => Err("it names a [:class:] that git does not know"),
        None => Ok(None),
    }
}

/// The alternatives of a pattern that has a slash, and so is matched against whole paths.
fn from_the_top(parts: &[Part]) -> Vec<Vec<Segment>> {
    // Before version 2.52, git lets `**` span directories after plain text too, if it is the pattern's first wildcard:
    // `a**/b` matches `ab` and `a/x/b` as well as `ax/b`. That reading is the wider one, so it is the one used here.
    let is_special = |byte: &u8| b"*?[\\".contains(byte);
    let is_plain = |part: &Part| !part.ends_escaped && !part.text.iter().any(is_special);
    let plain_parts = parts.iter().take_while(|part| is_plain(part)).count();
    let (above, [part, below @ ..]) = parts.split_at(plain_parts) else {
        return vec![segments(parts)];
    };
    let (plain, stars) = part.text.split_at(part.text.iter().position(is_special).unwrap_or(0));
    if plain.is_empty() || !is_double_star(stars) {
        return vec![segments(parts)];
    }

    let above = segments(above);
    let below = segments(below);
    let name_with = |rest: &[u8]| [Segment::Name([plain, rest].concat())];
    let mut alternatives = vec![[&above[..], &name_with(b"*"), &[Segment::AnyNames], &below].concat()];
    // Where `**/` stands for nothing, the plain text runs on into the next name.
    let any_names = below.iter().take_while(|it| **it == Segment::AnyNames).count();
    if let [Segment::Name(next), further @ ..] = &below[any_names..]
        && !part.ends_escaped
    {
        alternatives.push([&above[..], &name_with(next), further].concat());
    }
    alternatives
}

fn segments(parts: &[Part]) -> Vec<Segment> {
    let mut segments = Vec::new();
    for (at, part) in parts.iter().enumerate() {
        if !is_double_star(&part.text) {
            segments.push(Segment::Name(part.text.clone()));
            continue;
        }
        // Only `**/` may stand for nothing. At the end, or before `\/`, it stands for at least one name.
        if part.ends_escaped || at + 1 == parts.len() {
            segments.push(Segment::Name(b"*".to_vec()));
        }
        segments.push(Segment::AnyNames);
    }
    segments
}

fn is_double_star(text: &[u8]) -> bool {
    text.len() >= 2 && stars_in(text) == text.len()
}
