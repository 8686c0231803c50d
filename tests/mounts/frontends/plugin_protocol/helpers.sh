. "$SCRIPTS/prelude.sh"

create() { call VolumeDriver.Create "{\"Name\": \"$1\", \"Opts\": {\"root\": \"$2\"${3:+, $3}}}"; }
use() { call "VolumeDriver.$1" "{\"Name\": \"$2\", \"ID\": \"${3:-first}\"}"; }
accepted() { contains "$("$@")" '"Err":""'; }
# rejected CAUSE COMMAND...
rejected() { output=$("${@:2}"); [[ $output == '{"Err":"'*"$1"* ]] || fail "not rejected with '$1': $output"; }
