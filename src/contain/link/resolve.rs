//! Follows a link's text beneath the root, the way the kernel would.

use super::{Scope, World};
use crate::sys::path::{MAX_LINKS, Name, RelPath, components};

pub enum End {
    Inside(RelPath),
    /// An absolute path outside the root that links may name.
    Granted(RelPath),
    Outside,
    Loop,
}

pub struct Walk<'a, W> {
    scope: &'a Scope,
    world: &'a W,
    at: RelPath,
    /// The components still to walk, the next one last.
    ahead: Vec<Vec<u8>>,
}

impl<'a, W: World> Walk<'a, W> {
    pub fn new(scope: &'a Scope, world: &'a W) -> Self {
        Self {
            scope,
            world,
            at: RelPath::default(),
            ahead: Vec::new(),
        }
    }

    /// Follows every link on the way.
    pub fn follow_all(self, dir: &RelPath, text: &[u8]) -> End {
        self.run(dir, text, |_| true)
    }

    /// Follows links only where a later `..` makes them matter, so that the rest of the text keeps its names.
    pub fn up_to_last_dotdot(self, dir: &RelPath, text: &[u8]) -> End {
        self.run(dir, text, |ahead| ahead.iter().any(|part| part == b".."))
    }

    fn run(mut self, dir: &RelPath, text: &[u8], follows: impl Fn(&[Vec<u8>]) -> bool) -> End {
        self.at = dir.clone();
        let mut link = Some(text.to_vec());
        let mut followed = 0;
        loop {
            if let Some(text) = link.take() {
                followed += 1;
                if followed > MAX_LINKS {
                    return End::Loop;
                }
                self.ahead.extend(components(&text).rev().map(<[u8]>::to_vec));
                if text.starts_with(b"/") && !self.enter_from_top() {
                    return self.outside(RelPath::default(), true);
                }
            }
            let Some(part) = self.ahead.pop() else {
                return End::Inside(self.at);
            };
            match Name::new(&part) {
                Ok(name) => {
                    self.at.push(name);
                    if follows(&self.ahead)
                        && let Some(text) = self.world.link_at(&self.at)
                    {
                        self.at.pop();
                        link = Some(text);
                    }
                }
                Err(_) if part == b".." && self.at.pop() => {}
                Err(_) => return self.climb_out(),
            }
        }
    }

    /// Continues at the root if the absolute path ahead starts with one of its names.
    fn enter_from_top(&mut self) -> bool {
        let path: Vec<&[u8]> = self.ahead.iter().rev().map(Vec::as_slice).collect();
        let Some(prefix) = self.scope.root_prefix(&path) else {
            return false;
        };
        self.ahead.truncate(self.ahead.len() - prefix);
        self.at = RelPath::default();
        true
    }

    /// The walk has just taken `..` at the root. Only another granted root can make that acceptable.
    fn climb_out(mut self) -> End {
        let mut above = self.scope.root.clone();
        above.pop();
        while self.ahead.pop_if(|part| part == b"..").is_some() {
            above.pop();
        }
        self.outside(above, false)
    }

    fn outside(&self, mut path: RelPath, absolute: bool) -> End {
        for part in self.ahead.iter().rev() {
            let Ok(name) = Name::new(part) else { return End::Outside };
            path.push(name);
        }
        let granted = self.scope.in_peer(&path) || (absolute && self.world.allows(&path));
        if granted { End::Granted(path) } else { End::Outside }
    }
}
