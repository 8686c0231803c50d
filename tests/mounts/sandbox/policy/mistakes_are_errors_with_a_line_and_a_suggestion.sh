. "$SCRIPTS/prelude.sh"

rejects() {
    printf %b "$1" >../p.toml; exits 2 rootbound check --policy ../p.toml .
    contains "$output" "$2"; contains "$output" "$3"
}
rejects 'version = 1\n\nhdie = ["a"]' "p.toml, line 3: unknown key 'hdie'" "did you mean 'hide'?"
rejects 'version = 1\r\nread_only = true' "line 2" "did you mean 'read-only'?"
rejects 'version = 1\npolicy = "other"' "line 2: unknown key" "the keys are"
rejects 'version = 1\n[rules]\nhide = []' "line 2" "no sections"
rejects 'version = 1\nhide = [\n"a",\n"./b",\n]' "line 4" "write /name"
rejects 'version = 1\nprotect = ["[a"]' "line 2" "bad pattern"
rejects 'version = 1\npreset = "agnet"' "line 2" "did you mean 'agent'?"
rejects 'version = 1\ncache = "fast"' "line 2" "auto, none, exclusive"
rejects 'version = 1\nno-network = "yes"' "line 2" "true or false"
rejects 'version = 1\ncache = ["auto"]' "line 2" "one string"
rejects 'version = 1\nhide = 3' "line 2" "in quotes"
rejects 'version = 1\nprotect = ["a", 3]' "line 2" "in quotes"
rejects 'version = 1\nadd = [""]' "line 2" "give a value"
rejects 'version = 1\nhide = []\nhide = []' "line 3" "duplicate"
rejects 'version = 2\nnovelty = 1' "line 1: unknown format version 2" "version = 1"
rejects 'version\xc2\xa0= 1' "line 1" 'version\u{a0}= 1'
rejects '' "version is missing" "version = 1"
rejects '\xff\xfev\0e\0' "line 1" "UTF-8"
exits 2 rootbound check --policy /dev/zero .; exits 2 rootbound check --policy missing .
