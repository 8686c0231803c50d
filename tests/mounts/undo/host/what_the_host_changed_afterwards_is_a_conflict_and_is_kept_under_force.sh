. "$SCRIPTS/prelude.sh"

# case RUN HOST CONFLICT
case_() {
    cd "$SCRATCH"; rm -rf src ~/.local; mkdir -p src/dir; cd src; put dir/f old; put g old; before=$(tree)
    inside "$1" 2>/dev/null; eval "$2"
    declines "conflict: $3"
    undoes "$before" --force 2>/dev/null
}
case_ 'put g new' 'put g host' 'g: the host has changed it'
case_ 'put g new' 'cp -p g ../time; put g NEW; touch -r ../time g' 'g: the host has changed it'
case_ 'put g new' 'put t host; mv t g' 'g: the host has changed it'
case_ 'put dir/f new' 'rm -r dir' 'dir/f: the host has deleted it'
case_ 'put dir/f new' 'rm -r dir; ln -s "$OUT" dir' 'dir: the host has changed it'
case_ 'rm g' 'put g host' 'g: the host has made it'
case_ 'put n new' 'echo host >>n' 'n: the host has changed it'
case_ 'rm g; mkdir g' 'put g/h host' 'g/h: the host has made it'
case_ 'mv g h' 'put g host' 'g: the host has made it'
case_ 'put g new' 'rm g; ln -s dir g' 'g: the host has changed it'
case_ 'chmod 600 g' 'chmod 640 g' 'g: the host has changed it'
absent "$OUT/f"
