. "$SCRIPTS/prelude.sh"

for file in appended saved remade clashing; do cp long $file; done; printf '\0' | cat - long >binary
printf 'a\r\nb\r\nc\r\n\xff\r\ne' >odd
over over 'echo 41 >>appended; sed -i 2s/2/two/ saved clashing binary; chmod +x saved
    rm remade; sed 2s/2/two/ long >remade; sed -i 1s/a/A/ odd'
sed -i 30s/30/host/ appended saved remade binary; sed -i 2s/2/host/ clashing; sed -i 5s/e/E/ odd
declines "join both sides' edits with --merge"
declines 'because of 2 conflicts' --merge; contains "$output" 'conflict: binary'; contains "$output" 'conflict: clashing'
declines refused --merge --protect saved saved
apply over --merge appended saved
same "$(changes | xargs)" 'changed file binary (conflict: the host has changed it) changed file clashing (conflict: the host has changed it) changed file odd (conflict: the host has changed it) changed file remade (conflict: the host has changed it)'
over over true; apply over --merge --force; empty over
holds appended "$(seq 41 | sed 30s/30/host/)"; test -x saved
for file in saved remade; do holds $file "$(sed '2s/2/two/; 30s/30/host/' long)"; done
holds odd $'A\r\nb\r\nc\r\n\xff\r\nE'; holds clashing "$(sed 2s/2/two/ long)"
