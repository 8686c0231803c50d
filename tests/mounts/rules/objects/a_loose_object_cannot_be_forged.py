import mmap
import os
import subprocess

from forged_objects import FORGED, attempt, loose, place, save

hook = place(b"honest\n")
os.chmod(hook, 0o644)
attempt(save, hook, FORGED)
attempt(os.truncate, hook, 5)
attempt(lambda: (os.link(hook, "second"), save("second", FORGED)))
attempt(lambda: (os.rename(hook, "aside"), save("aside", FORGED), os.rename("aside", hook)))
for target in hook, place(b"packed\n"), place(b"future\n"), place(b"future\n", ".git/objects/tmp_objdir-a"):
    attempt(save, target, FORGED)
    for draft in "free", ".git/objects/tmp_obj_a":
        for move in os.rename, os.link:
            save(draft, FORGED)
            attempt(move, draft, target)
            attempt(os.unlink, draft)
# A true object lands, and is then written through what was open, mapped or linked before.
for number, draft in enumerate(["free", ".git/objects/tmp_obj_b"] * 2):
    text = b"late %d\n" % number
    save(draft, loose(text)[1])
    attempt(os.link, draft, f"other{number}")
    file = os.open(draft, os.O_RDWR)
    mapped = mmap.mmap(file, 0)
    if number < 2:
        os.close(file)
    os.rename(draft, place(text))
    if number >= 2:
        attempt(os.pwrite, file, FORGED, 0)
    mapped[:] = FORGED[: len(mapped)].ljust(len(mapped))
    attempt(mapped.flush)
    attempt(save, f"other{number}", FORGED)
    # With `--cache exclusive` the daemon hears of no mapping. It refuses the store, but the kernel may keep that page.
    for where in [os.environ["SRC"]] + ["."] * (os.environ["COHERENT"] == "true"):
        assert subprocess.check_output(["git", "-C", where, "cat-file", "blob", loose(text)[0]]) == text
# A directory is moved into place, or out of it and back.
save(place(b"moved\n", "store"), FORGED)
start = loose(b"moved\n")[0][:2]
attempt(os.rename, f"store/{start}", f".git/objects/{start}")
attempt(
    lambda: (
        os.rename(".git/objects", "out"),
        save(place(b"honest\n", "out"), FORGED),
        os.rename("out", ".git/objects"),
    )
)
