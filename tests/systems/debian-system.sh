# shellcheck shell=bash
# shellcheck disable=SC2016 # The quoted scripts are for another shell.
# What tests/systems/debian does inside the new system, as root. Its argument is the release's name.
# shellcheck source=tests/mounts/support/prelude.sh
. /test/prelude.sh
suite=$1 profile=/usr/share/rootbound/apparmor/rootbound
export DEBIAN_FRONTEND=noninteractive

passed() { echo "debian $suite: $1 ... ok"; }

# as_user SCRIPT: runs bash in a login of the ordinary user, with the prelude.
as_user() { runuser --login user --command ". /test/prelude.sh; $1"; }

# Systemd makes this link at boot, and fusermount3 needs it to unmount.
ln -s ../proc/self/mounts /etc/mtab
# No package may start a service.
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
exits 0 apt-get update
exits 0 apt-get install --yes --no-install-recommends apparmor git
# With what it recommends, as a user would install it.
exits 0 apt-get install --yes /test/rootbound_*.deb
useradd --create-home --skel /dev/null --shell /bin/bash user
passed 'the package installs'

if dpkg --compare-versions "$(dpkg-query --show --showformat '${Version}' apparmor)" ge 4; then
  prints $profile readlink /etc/apparmor.d/rootbound
  prints rootbound apparmor_parser --quiet --names /etc/apparmor.d/rootbound
  passed 'the AppArmor profile is in place'
else
  absent /etc/apparmor.d/rootbound
  passed 'the AppArmor profile is kept from a parser that is too old'
fi
# This compiles all that the AppArmor service would load at boot.
exits 0 apparmor_parser --skip-kernel-load --skip-cache /etc/apparmor.d

as_user '
  exits 0 rootbound doctor
  contains "$output" "it can start a sandbox"
  git config --global user.name Test
  git config --global user.email test@example.com
  put secret outside
  git init --quiet project
  put project/.env secret
  put project/f 0
  touch -d yesterday project/.env
  git -C project add --all
  git -C project commit --quiet --message first

  rootbound mount project mount
  ln -s f mount/link
  holds mount/link 0
  refused EPERM ln -s ../secret mount/out
  rootbound unmount mount
  absent mount'
passed 'a user mounts'

as_user '
  cd project
  exits 0 rootbound run -- bash -c ". /dev/stdin
    absent .env ~/secret
    refused EPERM put .git/hooks/pre-commit planted
    put f 1
    git commit --quiet --all --message second" </test/prelude.sh
  prints f git show --format= --name-only

  exits 0 rootbound run --overlay ~/changes -- sh -c "echo 2 >f"
  holds f 1
  exits 0 rootbound apply ~/changes
  holds f 2'
passed 'a user commits under run, and applies an overlay'

exits 0 apt-get purge --yes rootbound
absent /usr/bin/rootbound /usr/share/rootbound /etc/apparmor.d/rootbound
passed 'the package is removed'
