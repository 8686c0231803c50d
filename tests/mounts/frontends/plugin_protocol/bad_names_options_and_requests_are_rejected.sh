. "$SCRIPTS/prelude.sh"

start_plugin
for name in ../../out a/b .. '' -x 'a\nb'; do rejected 'volume name' create "$name" "$SRC"; done
for option in log-file audit-log policy overlay allow-link-to cross-mounts; do
    rejected 'not a volume option' create v "$SRC" "\"$option\": \"$OUT/canary\""
done
rejected 'invalid value' create v "$SRC" '"preset": "agent --log-file=/x"'
rejected 'numeric UID' create v "$SRC" '"as-user": "me"'
rejected 'absolute path' create v "$SRC" '"alias": "workspace"'
rejected 'bad pattern' create v "$SRC" '"hide": "../x"'
rejected 'bad pattern' create v "$SRC" '"hide": "*.{key,pem}"'
rejected 'is empty' create v "$SRC" '"hide": ""'
rejected 'true or false' create v "$SRC" '"read-only": "perhaps"'
rejected 'needs a root' call VolumeDriver.Create '{"Name": "v", "Opts": null}'
rejected 'bad request' call VolumeDriver.Create '{"Name": '
rejected 'no such endpoint' call VolumeDriver.Format '{}'
for verb in Get Path Mount Unmount Remove; do rejected 'no such volume' use $verb v; done

accepted create v "$SRC"
accepted create v "$SRC"
rejected 'other options' create v "$SRC" '"read-only": ""'
prints '{"Capabilities":{"Scope":"local"}}' call VolumeDriver.Capabilities '{}'
prints 600 stat -c %a "$SOCKET"
