import os
import threading

from prelude import SRC, read, same

names = [f"f{number}" for number in range(300)]
for name in names:
    with open(f"{SRC}/{name}", "w") as file:
        file.write("old")
    # Reading drops the cached access time, so that every stat below becomes a request.
    with open(name, "r+") as file:
        file.read()
    answers = []
    threads = [threading.Thread(target=lambda: answers.append(os.stat(name))) for _ in range(4)]
    for thread in threads:
        thread.start()
    with open(f"{SRC}/{name}", "a") as file:
        file.write(" and new")
    for thread in threads:
        thread.join()
    same(len(answers), len(threads))
    same(read(name), b"old and new")
