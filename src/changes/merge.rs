//! Joins what two sides have each changed in one text, for `apply --merge` and `undo`.

use std::ops::Range;

use similar::{Algorithm, DiffOp, MergeResolution, TextMerge};

type Lines<'a> = [&'a [u8]];

pub struct Merged {
    /// Where the two sides overlap, it has `theirs`.
    pub text: Vec<u8>,
    pub has_overlap: bool,
}

/// One side has put `lines` in place of these lines of the base.
struct Edit<'a> {
    base: Range<usize>,
    lines: &'a Lines<'a>,
}

/// `None` unless all three are text.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Merged> {
    if [base, ours, theirs].iter().any(|text| text.contains(&0)) {
        return None;
    }
    let merge = TextMerge::from_lines(base, ours, theirs);
    let mut merged = Merged {
        text: Vec::new(),
        has_overlap: false,
    };
    for region in merge.regions() {
        let base = Vec::from_iter(region.base_range().filter_map(|line| merge.base_line(line)));
        let ours = Vec::from_iter(region.ours_range().filter_map(|line| merge.ours_line(line)));
        let theirs = Vec::from_iter(region.theirs_range().filter_map(|line| merge.theirs_line(line)));
        let text = match region.resolution() {
            MergeResolution::Theirs => Some(theirs.concat()),
            MergeResolution::Conflict => join_neighbours(&base, &ours, &theirs),
            _ => Some(ours.concat()),
        };
        merged.has_overlap |= text.is_none();
        merged.text.extend(text.unwrap_or_else(|| theirs.concat()));
    }
    Some(merged)
}

/// The library takes edits that only touch for a conflict, as when each side has appended a line after the other's.
fn join_neighbours(base: &Lines<'_>, ours: &Lines<'_>, theirs: &Lines<'_>) -> Option<Vec<u8>> {
    let mut edits = edits_of(base, ours);
    edits.extend(edits_of(base, theirs));
    edits.sort_by_key(|edit| (edit.base.start, edit.base.end));
    if edits.windows(2).any(|pair| overlap(&pair[0], &pair[1])) {
        return None;
    }
    let mut lines = Vec::new();
    let mut done = 0;
    for edit in edits {
        lines.extend(base[done..edit.base.start].iter().chain(edit.lines).copied());
        done = edit.base.end;
    }
    lines.extend(&base[done..]);
    // A last line without its newline would run into what the other side has put after it.
    let are_apart = lines
        .iter()
        .rev()
        .skip(1)
        .all(|line| matches!(line, [.., b'\n' | b'\r']));
    are_apart.then(|| lines.concat())
}

fn edits_of<'a>(base: &Lines<'a>, side: &'a Lines<'a>) -> Vec<Edit<'a>> {
    let steps = similar::capture_diff_slices(Algorithm::Myers, base, side).into_iter();
    let edit = |step: DiffOp| Edit {
        base: step.old_range(),
        lines: &side[step.new_range()],
    };
    Vec::from_iter(steps.filter(|step| !matches!(step, DiffOp::Equal { .. })).map(edit))
}

/// `first` does not start after `second`.
fn overlap(first: &Edit<'_>, second: &Edit<'_>) -> bool {
    if first.base.end != second.base.start {
        return first.base.end > second.base.start;
    }
    // Two insertions at one point have no order. And a line that both sides bring may be meant once or twice.
    let is_in_both = |line: &&[u8]| !line.trim_ascii().is_empty() && second.lines.contains(line);
    (first.base.is_empty() && second.base.is_empty()) || first.lines.iter().any(is_in_both)
}

#[cfg(test)]
mod tests {
    /// Each letter is a line. An overlap ends in `!`.
    fn merged(sides: [&str; 3]) -> String {
        let [base, ours, theirs] = sides.map(|side| Vec::from_iter(side.bytes().flat_map(|line| [line, b'\n'])));
        let merged = super::merge(&base, &ours, &theirs).unwrap();
        String::from_utf8(merged.text).unwrap().replace('\n', "") + if merged.has_overlap { "!" } else { "" }
    }

    #[test]
    fn edits_of_different_lines_are_joined_also_if_they_touch() {
        assert_eq!(merged(["abc", "Abc", "abC"]), "AbC");
        assert_eq!(merged(["abc", "Abc", "aBc"]), "ABc");
        assert_eq!(merged(["ab", "a", "abc"]), "ac");
        assert_eq!(merged(["ac", "abc", "aC"]), "abC");
    }

    #[test]
    fn an_overlap_gets_their_lines_and_the_rest_is_still_joined() {
        assert_eq!(merged(["abcd", "XbcD", "Ybcd"]), "YbcD!");
        assert_eq!(merged(["a", "ax", "ay"]), "ay!");
        assert_eq!(merged(["abcd", "ad", "abxcd"]), "abxcd!");
    }

    #[test]
    fn no_line_is_doubled_or_run_into_another() {
        assert_eq!(merged(["ac", "abc", "abC"]), "abC!");
        assert!(super::merge(b"a\n", b"b", b"a\nc\n").unwrap().has_overlap);
        assert!(super::merge(b"a\n", b"a\n", b"\0").is_none());
    }
}
