# shellcheck shell=bash
# shellcheck disable=SC2016 # The quoted scripts are for another shell.
# The emulated node of tests/systems/kubernetes. Its argument is the directory with the kubelet and the images.
# The kubelet runs without a cluster, and takes its pods from the files in /srv/pods.
# shellcheck source=tests/mounts/support/prelude.sh
. tests/mounts/support/prelude.sh
shared=$1 example=$PWD/mount-examples/kubernetes/pod.yaml
export CONTAINERD_NAMESPACE=k8s.io

finish() {
  local code=$?
  if ((code != 0)); then tail -n 15 /srv/*.log /var/log/pods/*/*/*.log | cut -c -400 >&2; fi
  exit "$code"
}
trap finish EXIT

passed() { echo "kubernetes: $1 ... ok (after $SECONDS s)"; }

# patiently COMMAND...: like `eventually`, for an emulated machine.
patiently() {
  local deadline=$((SECONDS + 300))
  until ("$@") &>/dev/null || ((SECONDS > deadline)); do sleep 2; done
  "$@" >/dev/null
}

start_node() {
  mount --make-rshared /
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  hostname node
  mkdir /srv/pods
  cat >/srv/containerd.toml <<'END'
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/agent:test"
cni = { conf_dir = "/srv/networks" }
END
  containerd --config /srv/containerd.toml &>/srv/containerd.log &
  patiently ctr version
  ctr images import "$shared/images.tar" >/dev/null
  cat >/srv/kubelet.yaml <<'END'
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /srv/pods
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
authentication: { webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
makeIPTablesUtilChains: false
resolvConf: ""
END
  "$shared/kubelet" --config /srv/kubelet.yaml --hostname-override node &>/srv/kubelet.log &
}

# start_pod [COMMAND...]: starts the example, with this command for the agent if one is given. A node without a cluster
# has no registry, no claims and no pod network, so those three are replaced.
start_pod() {
  /usr/bin/python3 - "$example" "$@" >/srv/pod.json <<'END'
import json, sys, yaml
pod = yaml.safe_load(open(sys.argv[1]))
spec = pod["spec"]
for sidecar in spec["initContainers"]:
    sidecar["image"] = "localhost/rootbound:test"
[agent] = spec["containers"]
agent.update(image="localhost/agent:test", command=sys.argv[2:] or agent["command"])
[project] = [volume for volume in spec["volumes"] if volume.pop("persistentVolumeClaim", None)]
project["hostPath"] = {"path": "/srv/project"}
spec["hostNetwork"] = True
json.dump(pod, sys.stdout)
END
  mv /srv/pod.json /srv/pods/
}

# The kubelet removes a pod's directory last, once its containers have ended and its volumes are cleaned up.
delete_pod() {
  rm /srv/pods/pod.json
  patiently prints '' ls /var/lib/kubelet/pods
  fails findmnt --list --types fuse.rootbound
}

# running NAME: prints the id and the pid of the pod's container of that name.
running() {
  ctr tasks list | awk '$3 == "RUNNING" { print $1, $2 }' |
    grep -F "$(ctr containers list --quiet "labels.\"io.kubernetes.container.name\"==$1" | grep . || echo none)"
}

# in_agent SCRIPT: runs bash in the agent's container, as its user, with the prelude.
in_agent() {
  local id
  read -r id _ < <(running agent)
  ctr tasks exec --exec-id "test$RANDOM" "$id" bash -c "$(<tests/mounts/support/prelude.sh)"$'\n'"$1"
}

kill_daemon() {
  local pid
  read -r _ pid < <(running rootbound)
  kill -KILL "$pid"
}

git() { command git -C /srv/project -c safe.directory='*' -c user.name=Test -c user.email=test@example.com "$@"; }

mkdir /srv/project
put /srv/project/.env secret
put /srv/project/f 0
put /srv/project/.gitignore .env.local
put /srv/project/.env.local secret
touch -d yesterday /srv/project/.env
git init --quiet
git add --all
git commit --quiet --message first
chown -R 1234:1234 /srv/project
git status --porcelain
chown 1234:1234 /srv/project/.git/index

start_node
start_pod
patiently holds /srv/project/hello.txt hello
prints 1234 stat -c %u /srv/project/hello.txt
patiently fails running rootbound
delete_pod
passed 'the example runs to its end, and is deleted'

start_pod sleep infinity
patiently running agent
in_agent '
  rm hello.txt
  prints "" git status --porcelain
  fails cat .env
  absent .env.local
  put f 1
  git -c user.name=Test -c user.email=test@example.com commit --quiet --all --message second
  prints "" git status --porcelain
  refused EPERM ln -s /etc/passwd out
  refused EPERM put .git/hooks/pre-commit planted
  absent /srv/project
  # The pod shares its processes, which must give no way into the sidecar.
  daemon=$(grep --files-with-matches --line-regexp rootbound /proc/[0-9]*/comm | head -n 1)
  refused EACCES ls "${daemon%/comm}/root/srv/project"
  refused EPERM kill -0 "${daemon//[^0-9]/}"'
prints $'M\tf' git show --format= --name-status
passed 'the agent works, and git is clean beside a tracked hidden file'

first=$(running rootbound)
kill_daemon
patiently fails prints "$first" running rootbound
patiently in_agent 'holds f 1'
passed 'a restarted sidecar replaces the dead mount'

# After a second crash the kubelet waits before it starts the sidecar again, so the mount is dead when the pod goes.
kill_daemon
patiently refused ENOTCONN stat "$(echo /var/lib/kubelet/pods/*/volumes/*/shared)/workspace"
delete_pod
holds /srv/project/f 1
holds /srv/project/.env secret
passed 'a pod whose daemon was killed is deleted, and the project is whole'
