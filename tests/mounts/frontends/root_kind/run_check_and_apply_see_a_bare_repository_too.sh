. "$SCRIPTS/prelude.sh"

git init -q --bare .; touch hooks/update
refused EPERM rootbound run -- touch hooks/post-receive
ln hooks/update twin; exits 1 rootbound check --preset agent .; contains "$output" hard-link-past-rule; rm twin

rootbound run --preset none --overlay ../over -- sh -ec '
    git symbolic-ref HEAD refs/heads/other; touch hooks/post-receive; git config core.fsmonitor planted'
exits 1 rootbound apply ../over --preset agent; contains "$output" "because of 2 refusals"
# The manifest does not say what kind of root it has, so the same holds for the recorded preset.
sed -i 's/"none"/"agent"/' ../over/overlay.json
exits 1 rootbound apply ../over; contains "$output" "refused: hooks/post-receive"; contains "$output" "refused: config"
contains "$output" "--protect '!/config'"; rootbound apply ../over --protect '!/config' config
rootbound apply ../over HEAD; holds HEAD "ref: refs/heads/other"
