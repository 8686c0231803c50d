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
