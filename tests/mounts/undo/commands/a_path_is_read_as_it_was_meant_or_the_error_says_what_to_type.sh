. "$SCRIPTS/prelude.sh"

mkdir doc src; for f in doc/{util.go,README,NOTES} README NOTES src/main.go; do put "$f" old; done
inside 'for f in doc/util.go doc/README README NOTES src/main.go; do put $f new; done'
after=$(tree)
for command in undo changes; do
    exits 2 rootbound $command 1; contains "$output" 'write --run 1'
    exits 2 rootbound $command main.go; contains "$output" "write $SRC/src/main.go"
    exits 2 rootbound $command README doc/NOTES; contains "$output" "nothing at 'doc/NOTES' was changed by run 1"
done

cd doc || exit
for f in README NOTES; do exits 2 rootbound undo $f; contains "$output" "write $SRC/doc/$f or $SRC/$f"; done
exits 2 rootbound undo ../../elsewhere
is "$after"
prints $'changed file doc/README\nchanged file doc/util.go' changes .
prints 'changed file src/main.go' changes src/main.go
prints 'changed file README' changes --root "$SRC" README
rootbound undo util.go ../NOTES ./README
for f in util.go README ../NOTES; do holds $f old; done
holds ../README new
