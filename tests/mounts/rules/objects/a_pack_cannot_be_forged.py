import glob
import os
import subprocess

from forged_objects import attempt, loose, pack, save


def bring(path, content, is_direct):
    if is_direct:
        return attempt(save, path, content)
    save(".git/objects/pack/tmp_pack_a", content)
    attempt(os.rename, ".git/objects/pack/tmp_pack_a", path)


(old,) = [path[:-5] for path in glob.glob(".git/objects/pack/*.pack")]
for is_direct in False, True:
    for claimed in b"honest\n", b"future\n":
        data, name, index = pack(b"forged%d\n" % is_direct, claimed)
        for stem in f".git/objects/pack/{name}", ".git/objects/pack/other", ".git/objects/pack/tmp_a":
            for ending, content in [(".idx", index), (".pack", data), (".idx", index)]:
                bring(stem + ending, content, is_direct)
    # The host's index stays, and gets a pack that only claims its checksum.
    with open(old + ".pack", "rb") as file:
        honest = file.read()
    os.chmod(old + ".pack", 0o644)
    bring(old + ".pack", data[:-20] + honest[-20:], is_direct)
    bring(old + ".pack", data, is_direct)
    for cache in "info/commit-graph", "pack/multi-pack-index", old[13:] + ".bitmap", old[13:] + ".rev":
        bring(".git/objects/" + cache, b"a lie", is_direct)
        assert not os.path.exists(f"{os.environ['SRC']}/.git/objects/{cache}") or is_direct
# A true pair lands, also with its index first.
data, name, index = pack(b"true\n")
bring(f".git/objects/pack/{name}.idx", index, False)
bring(f".git/objects/pack/{name}.pack", data, False)
assert subprocess.check_output(["git", "-C", os.environ["SRC"], "show", loose(b"true\n")[0]]) == b"true\n"
