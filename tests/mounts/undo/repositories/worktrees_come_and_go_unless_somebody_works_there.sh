. "$SCRIPTS/prelude.sh"
declare said # The helpers set it.

put .gitignore 'w*'; git add -A; git commit -qm ignore; before=$(state)
inside --preset none 'git worktree add -q w; cd w; put a two; git commit -qam agent'; git gc -q
takes_back; has_state "$before"; absent w; contains "$said" 'deletes w; removes the worktree w'

inside --preset none 'git worktree add -q w; put b two; put w/a two; put w/d new'; put w/c host; git -C w commit -qm host c
takes_back; contains "$said" 'the worktree w stays'; holds b one; prints '' git -C w status --porcelain
prints 'host ignore first' subjects w

# One inside the root that was there before.
before=$(state); inside --preset none 'cd w; put a two; git commit -qam agent; git switch -qc new'
takes_back; has_state "$before"

git -C w commit -q --amend -m amended; put w/d staged; git -C w add d; before=$(state)
inside --preset none 'git worktree remove --force w; git branch -qD w'; takes_back; has_state "$before"

# Git removes its directory of worktrees with the last of them.
git worktree add -q w2; inside --hold 'git worktree remove w2'; git worktree remove --force w
takes_back; prints '' git -C w2 status --porcelain

# `git worktree remove` takes a reftable's files in any order.
inside 'cd .git/worktrees/w2; rm -f reftable/*.ref; rm -f reftable/tables.list'; rootbound undo; is_sound

# The host's worktree in a directory that the run has made is no conflict.
inside 'mkdir -p ws; put ws/f run'; git worktree add -q ws/hosts; takes_back; absent ws/f; prints '' git -C ws/hosts status --porcelain

# The host has removed a worktree in which the run has worked.
git worktree add -q .claude/worktrees/wx; inside --hold 'cd .claude/worktrees/wx; put a run; git add a'
git worktree remove --force .claude/worktrees/wx; rm -r .claude
rootbound undo --force; absent .git/worktrees/wx; is_sound
