. "$SCRIPTS/prelude.sh"

# shellcheck disable=SC2154 # `PROGRAMS` sets `bin`.
in_sandbox() {
    mkdir bin
    for name in build.log Customer bin/python; do refused EPERM ln -s "$bin/tool" $name; done
    for name in build.log python bin/app; do refused EPERM ln -s "$bin/python3" $name; done
    ln -s bin/python build.log; refused EPERM ln -s "$bin/python3" bin/python
    touch bin/python; refused EPERM ln -sf "$bin/python3" bin/python
    rm build.log bin/python; ln -s "$bin/python3" bin/python
    refused EPERM ln -s bin/python build.log
    refused EPERM mv bin/python build.log
    refused EPERM ln -P bin/python build.log
    refused EPERM mv of-the-host build.log
}

ln -s "$bin/tool" of-the-host
for hold in '' --hold; do
    rm -rf bin
    inside $hold --env bin="$bin" "$(declare -f in_sandbox); in_sandbox" 2>../said
    contains "$(<../said)" 'would overwrite that'
done
put build.log text; cmp /bin/true "$bin/tool"

# The user cannot overwrite the system's programs, and has asked for the others.
inside 'ln -s /usr/bin/env environment; ./environment true'
inside --allow-link-to "$bin" "ln -s $bin/tool allowed; ./allowed"
