. "$SCRIPTS/prelude.sh"

project; plant .env; echo '* filter=f' >.gitattributes
for key in core.fsmonitor filter.f.clean; do git config $key "touch $OUT/ran"; done
mkfifo fifo api/deep/.gitignore; git config core.excludesFile fifo; git config include.path ../fifo
finds 'secret-in-index: .env'; absent "$OUT/ran"

for damage in mkfifo 'ln -s ../real' 'truncate -s 1T' 'cp file' 'truncate -s 5'; do
    project; mv .git/index real; $damage .git/index
    finds 'unreadable: .'; contains "$output" .git/index
done

# Git obeys an ignore file that exists only in the index.
project; echo '!a.key' >api/deep/.gitignore; git add api; git update-index --force-remove api/deep/a.key
git update-index --skip-worktree api/deep/.gitignore; rm api/deep/.gitignore
finds 'unreadable: .'; prints api/deep/a.key leaked

project; plant .envXX; sed -i 's/\.envXX/.env\x00X/' .git/index; finds 'unreadable: .'; contains "$output" NUL

# Each name of this index repeats the one before, so that 7 MB stand for 100 GB.
project
python3 -c 'if True:
    import struct, sys
    entry = bytes(60) + b"\x0f\xff\0"
    body = entry + b"a" * 10**6 + b"\0" + (entry + b"a\0") * 10**5
    sys.stdout.buffer.write(b"DIRC" + struct.pack(">II", 4, 10**5 + 1) + body + bytes(20))' >.git/index
finds 'unreadable: .'; contains "$output" 'too large'

project; touch $'\e[2J\xff.key'; finds 'secret-not-ignored: \u{1b}[2J\xff.key'
