//! The refs of a repository that has them in a reftable. They are decided on as any others. But no table lands as the overlay
//! has it: the host's git gets new tables that make the same moves.

use gix_hash::ObjectId;

use super::GitSides;
use super::moves::RefMoves;
use crate::changes::gate::check_move;
use crate::changes::git_edits::GitEdits;
use crate::changes::overlay::draft::Draft;
use crate::git::Repository;
use crate::git::refs::{FileEdit, LogEntry, RefError, RefTable, RefUpdate, STASH, git_path};

pub(super) const TABLES: &str = "reftable";
pub(super) const TABLE_LIST: &str = "reftable/tables.list";

impl GitSides<'_> {
    /// The repository as a mount of the overlay shows its tables.
    pub(super) fn as_overlaid(&self) -> Repository<'static> {
        self.host.clone().beneath(self.upper.git_dir().clone())
    }

    /// The stashes that the host is to have, if those are others, and the ones that it loses.
    pub(super) fn joined_stashes(&self, moves: &RefMoves) -> Result<(Option<Vec<LogEntry>>, Vec<ObjectId>), RefError> {
        let name = git_path(STASH);
        if moves.after.get(&name) == self.theirs.get(&name) {
            return Ok((None, Vec::new()));
        }
        let theirs = self.host.stashes(&mut self.objects())?;
        let ours = self.as_overlaid().stashes(&mut self.objects())?;
        let lacks = |list: &[LogEntry], entry: &LogEntry| list.iter().all(|other| other.id != entry.id);
        let newest_then = self.base.as_ref().map(|base| base.id(&name));
        if newest_then == Some(self.theirs.id(&name)) {
            let dropped = Vec::from_iter(theirs.iter().filter(|it| lacks(&ours, it)).map(|it| it.id));
            return Ok((Some(ours), dropped));
        }
        // What the overlay has copied from the host is not its own. The host may have dropped that since.
        let copied = ours.iter().rposition(|it| Some(Some(it.id)) == newest_then);
        let own = ours[copied.map_or(0, |last| last + 1)..].iter();
        let own = Vec::from_iter(own.filter(|it| lacks(&theirs, it)).cloned());
        Ok((Some([theirs, own].concat()), Vec::new()))
    }

    pub(super) fn land_tables(
        &self,
        draft: &mut Draft,
        after: &RefTable,
        stashes: Option<Vec<LogEntry>>,
    ) -> Result<(), RefError> {
        let tables = self.path.with(TABLES);
        for path in draft.beneath(&tables) {
            draft.leave_out(&path);
        }
        let update = RefUpdate {
            moves: self.theirs.moves_to(after),
            message: "rootbound: apply".into(),
            stashes,
        };
        // The plan's own check cannot see into a table.
        for moved in &update.moves {
            let refusal = check_move(moved).err();
            draft
                .refusals
                .extend(refusal.map(|why| (self.at(&moved.name), why.into())));
        }
        if draft.refusals.is_empty() && (!update.moves.is_empty() || update.stashes.is_some()) {
            let mut edits = GitEdits::new(self.overlay.root.dir(), &self.path);
            edits.move_refs(&update, &mut self.objects())?;
            draft.changes.extend(edits.changes);
        }
        Ok(())
    }

    /// What to write in the upper layer, so that the overlay's refs are `wanted`. At first that is the host's tables: its
    /// git removes each when it joins them, so the overlay cannot go on reading those.
    pub(super) fn tables_for_overlay(&self, wanted: &RefTable) -> Result<Vec<FileEdit>, RefError> {
        if self.upper.git_dir().inspect(&git_path(TABLE_LIST)).is_err() {
            return self.host.table_files();
        }
        let moves = self.ours.moves_to(wanted);
        let follows_stashes = moves.iter().any(|it| it.name == git_path(STASH));
        let update = RefUpdate {
            stashes: follows_stashes
                .then(|| self.host.stashes(&mut self.objects()))
                .transpose()?,
            message: "rootbound: as on the host".into(),
            moves,
        };
        self.as_overlaid().edits_for(&update, &mut self.objects())
    }
}
