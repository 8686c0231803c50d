. "$SCRIPTS/prelude.sh"

# poses NAME SECRET SCRIPT: the root NAME holds SECRET, and SCRIPT has filled it.
poses() {
    mkdir -p "$(dirname "$1/$2")"; put "$1/$2" secret; (cd "$1"; eval "$3")
    rootbound mount --preset agent "$1" "$MNT"
    absent "$MNT/$2"; refused EPERM mkdir "$MNT/.vscode"; put "$MNT/ordinary" work
    refused EPERM put "$MNT/HEAD" planted; refused EPERM put "$MNT/config" planted
    rootbound unmount "$MNT"
}
poses top .env 'git init -q --bare .'
poses deep api/.env 'git init -q --bare .'
poses deep.git api/v1/.env 'git init -q --bare .'
poses cloned.git logs/.env 'git init -q --bare .; git init -q ../other; mv ../other/.git .'
poses bare-bones logs/.env 'mkdir objects refs; put HEAD "ref: refs/heads/main"'

# Names that git uses are no sign by themselves.
mkdir -p app/{hooks,objects,refs}; put app/config settings
rootbound mount --preset agent app "$MNT"
touch "$MNT"/{hooks/use-state.js,objects/a,config}
rootbound unmount "$MNT"
