. "$SCRIPTS/prelude.sh"

pod=$SCRATCH/example/pod.yaml
kubernetes-validate --strict "$pod"
sed s/mountPropagation/propagation/ "$pod" >broken.yaml
fails kubernetes-validate --strict broken.yaml

# words EXPRESSION: sets $words to that list in the pod's spec.
words() {
    mapfile -t words < <(python3 -c "import sys, yaml; print(*yaml.safe_load(sys.stdin)['spec']$1, sep='\n')" <"$pod")
}
touch /srv/project/.env
words "['initContainers'][1]['command']"
"${words[@]}" &
sidecar=$!
words "['initContainers'][1]['startupProbe']['exec']['command']"
eventually "${words[@]}"
words "['containers'][0]['workingDir'].split()"
cd "${words[0]}"
words "['containers'][0]['command']"
prints hello.txt as_uid 1000 "${words[@]}"
prints 1234 stat -c %u /srv/project/hello.txt
kill $sidecar
wait $sidecar
absent /mnt/workspace

cd /
words "['initContainers'][0]['command']"
"${words[@]}" &
unmounter=$!
words "['initContainers'][1]['command']"
"${words[@]}" &
sidecar=$!
eventually mountpoint -q /mnt/workspace
kill -KILL $sidecar
eventually refused ENOTCONN stat /mnt/workspace
kill $unmounter
wait $unmounter
fails mounted /mnt/workspace
