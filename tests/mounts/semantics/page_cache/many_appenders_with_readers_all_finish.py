import os
import time
from concurrent.futures import ThreadPoolExecutor

from prelude import same, write


def append(name):
    with open(name, "ab", buffering=0) as file:
        for _ in range(40):
            appended[name] += file.write(b"x" * 100)


def follow(name):
    with open(name, "rb", buffering=0) as file:
        finished = 0
        while finished < 4000:
            finished = appended[name]
            content = os.pread(file.fileno(), 4000, 0)
            same(content[:finished], b"x" * finished)
            same(content.strip(b"x\0"), b"")
            time.sleep(0.001)


names = [f"log{number}" for number in range(30)]
appended = dict.fromkeys(names, 0)
for name in names:
    write(name)
with ThreadPoolExecutor(2 * len(names)) as pool:
    for job in [pool.submit(work, name) for name in names for work in (follow, append)]:
        job.result()
